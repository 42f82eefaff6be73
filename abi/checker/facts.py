"""The frozen list: sizes, offsets, types, constants and symbols, as the compiler sees them."""

import re
from pathlib import Path

from .headers import Headers
from .library import Exports
from .programs import CXX, CheckError, run

# "kind name" to value.
Facts = dict[str, str]

PROBE = r"""
#include <stddef.h>
#include <stdio.h>

void show(const char *text) { printf("\"%s\"\n", text); }
void show(double number) { printf("%.17g\n", number); }
template <class T> void show(T integer) { printf("%.0Lf\n", (long double)integer); }
void show(float number) { show(double{number}); }

#define CONSTANT(name) printf("constant " #name " = "), show(name);
#define STRUCT(T) printf("struct " #T " = size %zu, align %zu\n", sizeof(T), alignof(T));
#define FIELD(T, name, type) printf("field " #T "." #name " = offset %zu, size %zu, %s\n", \
                                    offsetof(T, name), sizeof(T::name), type);
"""
RISING = ("constant GOV_ABI_MINOR", "constant GOV_ABI_VERSION")
RESERVED = re.compile(r"field \w+\.reserved\d*")


def parse_facts(text: str) -> Facts:
    facts = {}
    for line in text.splitlines():
        key, equals, value = line.partition(" = ")
        if not equals:
            raise CheckError(f"a line of the frozen list is not `kind name = value`: {line!r}")
        facts[key] = value
    return facts


def format_facts(facts: Facts) -> str:
    return "".join(f"{key} = {value}\n" for key, value in facts.items())


def measure(headers: Headers, exports: Exports, folder: Path) -> Facts:
    lines = [f"CONSTANT({name})" for name in headers.constants]
    for name, fields in headers.structs.items():
        lines.append(f"STRUCT({name})")
        lines += [f'FIELD({name}, {field}, "{kind}")' for field, kind in fields.items()]
    source = "\n".join([headers.source, PROBE, "int main() {", *lines, "}"])
    probe = folder / "probe"
    run(*CXX, "-std=c++20", "-I", headers.include, "-x", "c++", "-", "-o", probe, stdin=source)
    return {
        "library soname": exports.soname,
        **parse_facts(run(probe)),
        **{f"typedef {name}": kind for name, kind in headers.typedefs.items()},
        **{f"function {name}": function.type for name, function in headers.functions.items()},
        **{f"symbol {name}": version for name, version in exports.versions.items()},
        **{f"header {name}": "present" for name in headers.names},
    }


def exports_of(facts: Facts) -> Exports:
    symbols = {key.split()[1]: value for key, value in facts.items() if key.startswith("symbol ")}
    return Exports(facts["library soname"], symbols)


def version_of(facts: Facts) -> str:
    return f"{facts['constant GOV_ABI_MAJOR']}.{facts['constant GOV_ABI_MINOR']}"


def size_of(layout: str) -> int:
    return int(layout.removeprefix("size ").partition(",")[0])


def is_kept(key: str, old: Facts, new: Facts) -> bool:
    if key in RISING and key in new:
        return int(new[key]) >= int(old[key])
    return new.get(key) == old[key] or bool(RESERVED.fullmatch(key))


def appended_structs(old: Facts, new: Facts) -> list[str]:
    """Those that start with struct_size and have become larger, with each old field as it was."""
    return [
        name
        for name in (key.removeprefix("struct ") for key in old if key.startswith("struct "))
        if old.get(f"field {name}.struct_size", "").startswith("offset 0,")
        and size_of(new.get(f"struct {name}", "size 0")) > size_of(old[f"struct {name}"])
        and all(is_kept(key, old, new) for key in old if key.startswith(f"field {name}."))
    ]


def changed_facts(old: Facts, new: Facts) -> list[str]:
    appended = {f"struct {name}" for name in appended_structs(old, new)}
    return [
        f"{key} was `{old[key]}`, and is `{new[key]}`" if key in new else f"{key} is gone"
        for key in old
        if key not in appended and not is_kept(key, old, new)
    ]
