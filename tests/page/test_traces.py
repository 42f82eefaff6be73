"""`gov report` on traces."""

import gzip
import json
import unittest

from pages import FIXTURES, HEADER, MARKUP, MIB, Case


def log(*rows: str) -> str:
    """The rows have Action to Tag, and come a second apart."""
    return HEADER + "".join(f"1,00:00:{i:02}.000000,{row}\n" for i, row in enumerate(rows))


class Traces(Case):
    def test_the_trace_of_release_1_0_opens(self) -> None:
        page = self.page(FIXTURES / "trace-1.0.csv")
        self.assertIn(["weights", "320.00 MiB", "8", "320.00 MiB"], page.table("tags"))
        self.assertIn("replay on gov's host device", page.text["head"])
        self.assertIn("A log does not say why", page.text["logged"])
        self.assertEqual(self.errors, "")

    def test_gzip_changes_nothing(self) -> None:
        plain = (FIXTURES / "trace-1.0.csv").read_bytes()
        self.assertEqual(self.page(gzip.compress(plain)).rows, self.page(plain).rows)

    def test_shares_are_of_the_peak_and_of_the_allocating_stream(self) -> None:
        page = self.page(
            log(
                "allocate,0x1,300,0xa,early",
                "free,0x1,300,0xb,",
                "allocate,0x1,100,0xa,",
                "allocate,0x2,250,0xb,late",
                "free,0x2,250,0xa,late",
            )
        )
        tags = [["late", "250 B", "1", "250 B"], ["untagged", "100 B", "1", "100 B"]]
        self.assertEqual(page.table("tags"), [*tags, ["early", "0 B", "0", "300 B"]])
        streams = [["0xb", "250 B", "1", "250 B"], ["0xa", "100 B", "1", "300 B"]]
        self.assertEqual(page.table("streams"), streams)
        self.assertRegex(page.text["map"], r"250 B at 0x\w+: late")

    def test_the_peaks_are_those_of_a_replay(self) -> None:
        given = log(f"allocate,0x1,{9 * MIB},0,", f"allocate,0x2,{70 * MIB + 1},0,", "free,0x1,,0,")
        replay = json.loads(
            self.gov("replay", "-", "--device=host", "--json", given=given.encode())
        )
        peaks = [replay["peak_live_bytes"], replay["peak_committed_bytes"]]
        self.assertEqual(self.page(given).figures(), peaks)

    def test_time_places_the_rows_also_over_midnight(self) -> None:
        rows = "1,23:59:59:500000,allocate,0x1,2097152,0,\n1,00:00:00:500000,free,0x1,,0,\n"
        page = self.page(HEADER + rows + "1,00:00:03:500000,allocate,0x1,1048576,0,\n")
        most = page.curve("area swing")
        self.assertEqual((len(most), most[239], most[241], most[958]), (960, 1, 0, 0))
        self.assertEqual(most[959], 0.5)

    def test_rows_are_counted_where_times_are_of_no_use(self) -> None:
        for time in ("", "noon", "00:00.5", "00:00:01"):
            given = f"{HEADER}1,00:00:09,allocate,0x1,8,0,\n1,{time},free,0x1,8,0,\n"
            self.assertIn("the time on line 3 is missing", self.page(given).text["history"])

    def test_a_long_log_keeps_a_brief_peak_and_every_block_in_a_small_page(self) -> None:
        rows = [f"allocate,{i + 1:x},256,t{i % 5000}" for i in range(40_000)]
        rows[39_000:39_000] = [f"allocate,fffff,{1024 * MIB},spike", "free,fffff,,"]
        page = self.page("Action,Pointer,Size,Tag\n" + "\n".join(rows))
        self.assertEqual(sum(height > 0.9 for height in page.curve("area swing")), 1)
        self.assertLess(max(page.curve("area live")), 0.1)
        self.assertIn("4,981 more had", page.text["tags"])
        self.assertRegex(page.text["map"], r"1.00 GiB at 0x\w+: spike")
        self.assertLess(len(page.source), 100_000)

    def test_a_limit_explains_the_refusal_in_the_log(self) -> None:
        trace, _ = self.scene("strand")
        page = self.page(trace, "--limit", "64MiB", status=1)
        self.assertIn("8.00 MiB for blocks on stream", page.text["refusal"])
        self.assertIn("32.00 MiB was free, but in gaps", page.text["refusal"])
        self.assertIn("refused there too", page.text["logged"])
        self.assertIn("trace.csv:386: ", self.errors)
        self.assertIn("to 75,497,472 bytes", page.text["refusal"])
        self.assertIn("had room for it", self.page(trace, "--limit", "75497472").text["logged"])

    def test_the_replay_ends_after_many_refusals_and_the_log_goes_on(self) -> None:
        rows = "".join(f"allocate,{i + 1:x},{4 * MIB}\n" for i in range(300))
        page = self.page("Action,Pointer,Size\n" + rows, "--limit", "8MiB", status=1)
        self.assertIn("stopped after 100 refusals, at line 103", page.text["history"])
        self.assertEqual(page.figures(), [1200 * MIB, 8 * MIB, 8 * MIB])
        self.assertEqual(page.table("tags"), [["untagged", "8.00 MiB", "2", "1.17 GiB"]])

    def test_a_size_that_no_device_has_is_a_refusal(self) -> None:
        for size in (1 << 50, (1 << 64) - 1):
            page = self.page(log(f"allocate,0x1,{size},0,"), status=1)
            self.assertIn("Ask for less", page.text["refusal"])

    def test_names_stay_text(self) -> None:
        page = self.page(self.scene("serve", MARKUP)[0])
        self.assertIn(MARKUP, [row[0] for row in page.table("tags")])
        self.assertFalse(page.tags_used() & {"script", "img"})
        odd = log("allocate,0x1,2,0,'a'").encode() + b"1,,allocate,0x2,1,0,\xff\x1b\xe2\x80\xae\n"
        names = [row[0] for row in self.page(odd).table("tags")]
        self.assertEqual(names, ["'a'", r"\xff\x1b\xe2\x80\xae"])

    def test_an_empty_log_gives_a_page_that_says_so(self) -> None:
        self.assertIn("The log has no allocations", self.page(HEADER).source)

    def test_the_page_says_what_it_leaves_out(self) -> None:
        rows = "Action,Pointer,Size,GPU\nallocate,0x1,8,0\nstep 1\nallocate,0x2,8,1\nallocate,0x"
        page = self.page(rows)
        self.assertEqual(page.figures()[0], 16)
        for line, words in (
            (3, "skipped a line that is not part of the log"),
            (4, 'the column "GPU" is ignored'),
            (5, "the log is cut short here"),
        ):
            self.assertIn(f"Line {line}: {words}", page.text["head"])
            self.assertIn(f"standard input:{line}: {words}", self.errors)

    def test_a_log_after_output_in_json_is_not_taken_for_a_report(self) -> None:
        for output in ('{\n  "batch": 8\n}\n', '{"level": "info"}\n' * 5000):
            page = self.page(output + log("allocate,0x1,300,0xa,"))
            self.assertEqual(page.figures()[0], 300)

    def test_bad_input_leaves_an_earlier_page_alone(self) -> None:
        self.output.write_text("earlier")
        self.gov(
            "report", "-", "-o", self.output, given=log("allocate,0x1,many,0,").encode(), status=2
        )
        self.assertIn('standard input:2: Size "many"', self.errors)
        self.assertEqual(self.output.read_text(), "earlier")
        self.assertIn("--limit", self.refusal(HEADER, "--limit", "lots"))

    def test_an_output_that_cannot_be_written_is_named(self) -> None:
        trace, _ = self.scene("lease")
        for path, status, words in (
            (trace, 2, "is the input file"),
            (self.folder / "no" / "page.html", 2, "cannot open"),
            ("/dev/full", 3, "cannot write"),
        ):
            self.gov("report", trace, "-o", path, status=status)
            self.assertIn(words, self.errors)
        self.assertTrue(trace.read_text().startswith(HEADER))


if __name__ == "__main__":
    unittest.main(verbosity=2)
