"""What only gov does, seen through the installed command."""

import json
from collections import Counter
from pathlib import Path

import pytest
from checks import check_passed, check_served, require
from launcher import HERE, Job, Launcher, Outcome

MIB, GIB = 1 << 20, 1 << 30
LIMITED = Job("alone/under_a_limit", limit="1GiB")


@pytest.mark.runs(LIMITED)
def test_mem_get_info_keeps_within_the_limit(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_served(launcher, outcomes[0])
    figures = json.loads((outcomes[0].folder / "figures.json").read_text())
    for name, used in ("at_first", 0), ("cuda", 256 * MIB), ("accelerator", 256 * MIB):
        free, total = figures[name]
        assert total == GIB, figures
        assert GIB - used - 16 * MIB <= free <= GIB - used, figures


@pytest.mark.runs(LIMITED)
def test_the_error_has_govs_explanation(outcomes: list[Outcome]) -> None:
    check_passed(*outcomes)
    error = json.loads((outcomes[0].folder / "figures.json").read_text())["error"]
    assert error.startswith("CUDA out of memory.")
    for words in f"{100 * MIB} bytes need", f"of {GIB} bytes are committed", "raise the limit":
        assert words in error


@pytest.mark.runs(Job("alone/pinned_size"))
def test_pinned_memory_takes_its_true_size(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_served(launcher, outcomes[0])
    figures = json.loads((outcomes[0].folder / "figures.json").read_text())
    assert figures["asked"] <= figures["counted"] <= 1.1 * figures["asked"], figures
    assert figures["resident"] <= 1.1 * figures["asked"], figures


@pytest.mark.runs(Job("alone/eight_at_once", compiler=str(HERE / "logging-compiler")))
def test_eight_processes_share_one_build(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_served(launcher, outcomes[0], processes=8)
    arguments = (outcomes[0].folder / "compiler.log").read_text().splitlines()
    compiled = Counter(Path(each).name for each in arguments if each.endswith(".cpp"))
    assert set(compiled.values()) == {1}, compiled


@pytest.mark.runs(Job("alone/one_tensor", compiler="/nonexistent"))
def test_with_no_compiler_there_is_one_warning(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_served(launcher, outcomes[0], remarks=1)
    for words in "/nonexistent", "statistics":
        require(words in outcomes[0].output, f"The warning lacks `{words}`.", *outcomes)


@pytest.mark.runs(Job("alone/no_framework", needs=()))
def test_gov_run_says_if_nothing_used_gov(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_served(launcher, outcomes[0], remarks=1)
    assert outcomes[0].traced_tags() == []


@pytest.mark.runs(*(Job("ordinary/snapshot_history", on_gov) for on_gov in (False, True)))
def test_a_snapshot_replays_and_renders(launcher: Launcher, outcomes: list[Outcome]) -> None:
    check_passed(*outcomes)
    for each in outcomes:
        snapshot, page = each.folder / "snapshot.pickle", each.folder / "snapshot.html"
        replayed = launcher.call(launcher.gov, "replay", snapshot, "--device", "host", "--json")
        # The weights and one scratch tensor are live together, with at most two tiny ones.
        assert json.loads(replayed)["peak_live_bytes"] // MIB == 96, replayed
        launcher.call(launcher.gov, "report", snapshot, "-o", page)
        assert "</html>" in page.read_text()
