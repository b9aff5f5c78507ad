"""Which ranks are sampled, on what, and what comes of it, on LAMMPS too."""
import re
from pathlib import Path

import pytest

from lab import MPIS, by, needs, tool

MELT = Path("/usr/share/lammps/examples/melt/in.melt")


def sampled(summary):
    return [rank["rank"] for rank in summary["per_rank"] if rank["samples"]]


def test_only_selected_ranks_are_sampled(lab):
    lab.profile(4, "--sample-ranks=50% --promote=off", lab.build("steps.c"), 20, 5)
    summary = lab.report("summary")
    assert len(summary["selected_ranks"]) == 2 and sampled(summary) == summary["selected_ranks"]


def test_rotation_reaches_every_rank(lab):
    options = "--sample-ranks=50% --select=rotate --window=150ms/200ms --promote=off"
    lab.profile(2, options, lab.build("steps.c"), 200, 5)
    summary = lab.report("summary")
    assert sampled(summary) == summary["selected_ranks"] == [0, 1]


def test_hotspots_find_the_three_to_one_split(lab):
    lab.profile(1, "--full", lab.build("steps.c"), 100, 8)
    functions = by("name", lab.report("hotspots")["functions"])
    assert 2.4 < functions["heavy"]["total_s"] / functions["light"]["total_s"] < 3.8


def test_a_tight_budget_thins_and_says_so(lab):
    lab.profile(1, "--window=all --budget=0.05%", lab.build("steps.c"), 100, 8)
    summary = lab.report("summary")
    assert summary["per_rank"][0]["samples"] < 700 and any("thinned" in each for each in summary["warnings"])


def count_faults(lab, *options):
    needs("test", "-e", lab.run(["jsirun", "printenv", "LD_PRELOAD"]).stdout.strip().replace("preload", "papi"))
    lab.run(["jsirun", *options, lab.build("habits.c", compiler="cc"), "page_faults"])
    summary = lab.report("summary")
    if any("cannot" in warning and "PAGE-FAULTS" in warning for warning in summary["warnings"]):
        pytest.skip("perf events are not allowed here")
    return summary


def test_events_count_on_every_rank(lab):
    counters = count_faults(lab, "--sample-ranks=none", "--events=perf::PAGE-FAULTS")["per_rank"][0]["counters"]
    assert 204800 <= counters["perf::PAGE-FAULTS"] < 206000


def test_an_event_that_cannot_be_counted_is_null(lab):
    confine = lab.build("confine.c", compiler="cc")
    done = lab.run([confine, "no_perf", "jsirun", "--events=PAPI_TOT_INS", lab.build("steps.c")])
    assert "cannot count PAPI_TOT_INS" in done.stderr
    assert lab.report("summary")["per_rank"][0]["counters"] == {"PAPI_TOT_INS": None}


def test_a_trigger_samples_where_the_event_happens(lab):
    summary = count_faults(lab, "--full", "--trigger=perf::PAGE-FAULTS@2000")
    assert 90 <= summary["per_rank"][0]["samples"] <= 103
    assert "compute" not in by("name", lab.report("hotspots")["functions"])


def test_events_are_read_per_edge_in_windows(lab):
    count_faults(lab, "--sample-ranks=none", "--events=perf::PAGE-FAULTS")
    lab.profile(1, "--full --events=perf::TASK-CLOCK", lab.build("steps.c"), 50, 4)
    counted_ns = [int(each) for each in re.findall(r"counters \d+>.*counter.0=(\d+)", lab.records(0))]
    assert sum(counted_ns) >= 0.9 * 49 * 4e6


@pytest.mark.skipif(not MELT.exists() or "openmpi" not in MPIS, reason="Debian's LAMMPS is not installed")
def test_lammps_gives_the_same_results_and_its_known_hotspot(lab):
    (lab.folder / "in.melt").write_text(re.sub(r"(?m)^run\s+\d+", "run 500", MELT.read_text()))
    melt = ["lmp", "-in", "in.melt", "-log", "none"]

    def thermo(output):
        return re.search(r"(?s)\n\s*Step .*?\nLoop time", output)[0]

    plain = lab.run([tool("mpirun", "openmpi"), "-np", 2, *melt]).stdout
    assert thermo(lab.profile(2, "--sample-ranks=5% --period=1ms", *melt).stdout) == thermo(plain)
    computing = [each["name"] for each in lab.report("hotspots")["functions"] if not each["name"].startswith("MPI_")]
    assert "PairLJCut::compute" in computing[0]
    assert lab.report("summary")["complete"] and "anomalies" in lab.report("anomalies")
