"""Measurements of format version 1, which every later version must open whole. They were recorded from the programs
in tests/programs, and the figures here are worked out from those. Never record them again: add new ones beside them."""
import re

import pytest

from lab import ROOT, by, counted

STORED = ROOT / "tests/measurements/v1"


@pytest.mark.parametrize("run", sorted(path.name for path in STORED.iterdir()))
def test_every_report_reads_it_without_damage(lab, run):
    assert lab.report("summary", of=STORED / run)["complete"] == (run != "killed")
    for command in "anomalies variance hotspots comm structure status waits efficiency regions memory kernels".split():
        warnings = lab.report(command, of=STORED / run)["warnings"]
        assert not [each for each in warnings if re.search("damage|decoded|version", each)]


def test_the_ring(lab):
    """steps 30 10, on two ranks, with --full --critical-path --memory --events=perf::PAGE-FAULTS."""
    summary = lab.report("summary", of=STORED / "ring")
    assert counted(summary) == {"MPI_Init": (2, 0), "MPI_Sendrecv": (60, 48000), "MPI_Allreduce": (60, 240),
                                "MPI_Finalize": (2, 0)}
    for rank in summary["per_rank"]:
        assert rank["host"] == "node0" and rank["compute_s"] >= 0.3 and rank["samples"] >= 5 and rank["events"] >= 60
        assert rank["counters"]["perf::PAGE-FAULTS"] > 0
    assert len(re.findall(r"received peer=0 tag=0 bytes=800", lab.records(1, of=STORED / "ring"))) == 30


def test_persistent_requests(lab):
    pairs = lab.report("comm", of=STORED / "persistent")["pairs"]
    assert {(pair["src"], pair["dst"], pair["messages"], pair["bytes"]) for pair in pairs} == {
        (0, 1, 5, 500), (1, 2, 5, 500), (2, 0, 5, 500)}


def test_python_lines(lab):
    receives = by("call", lab.report("comm", of=STORED / "python")["sites"])["MPI_Mrecv"]
    assert (receives["count"], receives["location"]["line"]) == (10, 9)


def test_openmp_regions(lab):
    assert by("kind", lab.report("regions", of=STORED / "openmp")["regions"])["parallel"]["count"] == 50


def test_opencl_kernels(lab):
    kernels = by("name", lab.report("kernels", of=STORED / "opencl")["kernels"])
    assert kernels["shift"]["count"] == 2 * kernels["relax"]["count"] > 0


def test_a_hang_that_ended_in_a_kill(lab):
    assert counted(lab.report("summary", of=STORED / "killed"))["MPI_Barrier"] == (60, 0)
    status = lab.report("status", of=STORED / "killed")
    assert (status["state"], status["suspects"]) == ("hung", [1])


@pytest.mark.parametrize("command", [["html"], ["export", "--format=folded"]])
def test_no_output_replaces_a_measurements_own_file(lab, command):
    lab.run(["jsirun", "true"])
    log, = lab.runs()[0].iterdir()
    before = log.read_bytes()
    (lab.folder / "link").symlink_to(log)
    for path in log, "link":
        assert "measurement's own" in lab.run(["jsireport", *command, "-o", path, "measurement"], status=1).stderr
    assert log.read_bytes() == before
