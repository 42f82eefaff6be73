"""Each rule for headers and exports fails when it is broken."""

from checker import rules
from checker.facts import changed_facts, measure
from checker.headers import Headers
from checker.library import Exports, build_library, read_exports
from planting import Planting


class Rules(Planting):
    def header(self, text: str) -> Headers:
        include = self.new_folder()
        (include / "gov").mkdir()
        (include / "gov/new.h").write_text(f"#pragma once\n#include <stdint.h>\n{text}\n")
        return Headers(include)

    def test_exports_are_the_declared_gov_functions_and_no_more(self) -> None:
        headers = self.header("void gov_kept(void); void gov_missing(void);")
        names = ["gov_kept", "gov_secret", "helper"]
        source = "".join(f'extern "C" void {name}() {{}}' for name in names)
        exports = Exports("libgov.so.1", dict.fromkeys(names, "GOV_1.0"))
        library = build_library(source, headers.include, exports, self.new_folder() / "lib")
        self.assertEqual(
            rules.wrong_exports(headers, read_exports(library)),
            [
                "helper is exported, and is not gov_*",
                "gov_secret is exported, and no header declares it",
                "helper is exported, and no header declares it",
                "gov_missing is declared, and is not exported",
            ],
        )

    def test_a_header_must_compile_alone_in_each_language(self) -> None:
        for text, language in [("struct a { int b[0]; };", "C99"), ("void f(int class);", "C++")]:
            faults = "".join(rules.headers_that_fail_alone(self.header(text)))
            self.assertIn(f"gov/new.h does not compile alone as {language}", faults)

    def test_a_header_may_not_lean_on_one_before_it(self) -> None:
        include = self.header("").include
        (include / "gov/newer.h").write_text("#pragma once\nuint32_t gov_count(void);\n")
        faults = "".join(rules.headers_that_fail_alone(Headers(include)))
        self.assertIn("gov/newer.h does not compile alone", faults)
        self.assertNotIn("gov/new.h", faults)

    def test_padding_is_found_between_fields_and_at_the_end(self) -> None:
        for fields in ["uint32_t a; uint64_t b;", "uint64_t a; uint32_t b;"]:
            headers = self.header(f"typedef struct gov_padded {{ {fields} }} gov_padded;")
            self.assertIn("gov_padded", "".join(rules.implicit_padding(headers)))

    def test_a_struct_size_must_be_one_that_the_library_takes(self) -> None:
        headers = self.header("struct gov_odd { uint32_t a, struct_size, b; };")
        facts = measure(headers, Exports("", {}), self.new_folder())
        self.assertEqual(len(rules.wrong_struct_sizes(headers, facts)), 2)

    def test_constructs_that_hosts_cannot_bind_are_refused(self) -> None:
        for construct, text in {
            "a union": "struct a { union { int b; } c; };",
            "a bit-field": "struct a { uint32_t b : 3; };",
            "an enum type": "typedef enum { GOV_A } a;",
            "variadic arguments": "void f(int a, ...);",
            "a struct passed by value": "typedef struct a { int b; } a; void f(a c);",
        }.items():
            self.assertEqual(self.header(text).broken_rules(), [f"new.h:3 uses {construct}"])

    def test_constants_of_every_kind_are_found(self) -> None:
        headers = self.header(
            '#define GOV_A (-1)\n#define GOV_B "b = c"\n#define GOV_C 0.5\nenum { GOV_D = 4 };'
        )
        facts = measure(headers, Exports("", {}), self.new_folder())
        values = [facts[f"constant GOV_{name}"] for name in "ABCD"]
        self.assertEqual(values, ["-1", '"b = c"', "0.5", "4"])

    def test_the_minor_version_may_rise_but_not_fall(self) -> None:
        earlier, later = {"constant GOV_ABI_MINOR": "9"}, {"constant GOV_ABI_MINOR": "10"}
        self.assertEqual(changed_facts(earlier, later), [])
        self.assertEqual(len(changed_facts(later, earlier)), 1)
