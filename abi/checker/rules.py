"""What must hold of any version, whatever came before it. Each function lists its faults."""

from .facts import Facts, size_of
from .headers import Headers
from .library import Exports
from .programs import CC, CXX, attempt

STRICT = ["-fsyntax-only", "-pedantic-errors", "-Wall", "-Wextra", "-Wundef", "-Werror"]
LANGUAGES = {
    "C99": [*CC, "-x", "c", "-std=c99", "-Wstrict-prototypes"],
    "C++11": [*CXX, "-x", "c++", "-std=c++11"],
    "C++20": [*CXX, "-x", "c++", "-std=c++20"],
}


def wrong_exports(headers: Headers, exports: Exports) -> list[str]:
    declared, exported = set(headers.functions), set(exports.versions)
    return [
        *(
            f"{name} is exported, and is not gov_*"
            for name in sorted(exported)
            if name[:4] != "gov_"
        ),
        *(f"{name} is exported, and no header declares it" for name in sorted(exported - declared)),
        *(f"{name} is declared, and is not exported" for name in sorted(declared - exported)),
        *(f"{name} has no symbol version" for name, v in exports.versions.items() if not v),
    ]


def headers_that_fail_alone(headers: Headers) -> list[str]:
    faults = []
    for name in headers.names:
        # Twice, to try its guard. ISO C has no empty translation unit.
        source = f"#include <{name}>\n#include <{name}>\ntypedef int not_empty;\n"
        for language, compiler in LANGUAGES.items():
            done = attempt(*compiler, *STRICT, "-I", headers.include, "-", stdin=source)
            if done.returncode != 0:
                faults.append(f"{name} does not compile alone as {language}:\n{done.stderr}")
    return faults


def implicit_padding(headers: Headers) -> list[str]:
    # Clang lays a struct out, and so warns, only when something needs its size.
    sizes = "".join(f"char size_of_{name}[sizeof({name})];\n" for name in headers.structs)
    options = ["-fsyntax-only", "-Werror=padded", "-I", str(headers.include), "-"]
    done = attempt(*LANGUAGES["C++20"], *options, stdin=headers.source + sizes)
    return [f"a struct has implicit padding:\n{done.stderr}"] if done.returncode != 0 else []


def wrong_struct_sizes(headers: Headers, facts: Facts) -> list[str]:
    """The library refuses a struct_size that is not a multiple of 8."""
    faults = []
    for name, fields in headers.structs.items():
        if "struct_size" not in fields:
            continue
        if next(iter(fields.items())) != ("struct_size", "uint32_t"):
            faults.append(f"{name}.struct_size must be a uint32_t, and come first")
        if size_of(facts[f"struct {name}"]) % 8 != 0:
            faults.append(f"{name} has a struct_size, so its size must be a multiple of 8")
    return faults
