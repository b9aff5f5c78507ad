"""--start-stopped and MPI_Pcontrol."""
import pytest

from lab import PYTHON, by, eventually, job, json_lines, needs


def counts(summary):
    return {call["name"]: call["count"] for call in summary["calls"]}


@pytest.mark.parametrize("regions, milliseconds", [(3, 120), (100, 2)])
def test_only_the_regions_are_measured(lab, regions, milliseconds):
    done = lab.profile(2, "--start-stopped --full", lab.build("pcontrol.c"), regions, milliseconds)
    summary = lab.report("summary")
    assert counts(summary) == {"MPI_Pcontrol": 4 * regions, "MPI_Sendrecv_replace": 2 * regions}
    assert any("measuring was stopped" in warning for warning in summary["warnings"])
    for rank, own in by("rank", json_lines(done.stdout)).items():
        assert summary["per_rank"][rank]["wall_s"] == pytest.approx(own["inside_s"], rel=0.2)
        assert summary["per_rank"][rank]["events"] == 3 * regions
    assert [(pair["messages"], pair["bytes"]) for pair in lab.report("comm")["pairs"]] == [(regions, 4 * regions)] * 2
    functions = by("name", lab.report("hotspots")["functions"])
    assert "wanted" in functions and "unwanted" not in functions
    assert sum(part["time_s"] for part in lab.report("waits")["critical_ranks"]) <= 1.1 * max(
        rank["wall_s"] for rank in summary["per_rank"])


def test_without_the_flag_measuring_runs_until_the_first_stop(lab, mpi):
    lab.profile(2, "", lab.build("pcontrol.c", mpi=mpi), 3, 1, mpi=mpi)
    assert counts(lab.report("summary")) == {"MPI_Init": 2, "MPI_Barrier": 2, "MPI_Pcontrol": 12,
                                             "MPI_Sendrecv_replace": 8}


@pytest.mark.parametrize("flags", [(), ("-DF08",)])
def test_fortran_starts_and_stops(lab, mpi, flags):
    lab.profile(1, "--start-stopped", lab.build("pcontrol.F90", *flags, mpi=mpi), mpi=mpi)
    assert counts(lab.report("summary"))["MPI_Barrier"] == 2


def test_python_starts_and_stops(lab):
    needs(PYTHON, "-c", "import mpi4py")
    script = "from mpi4py import MPI\nfor level in 0, 1, 2, 0, 2, 1: MPI.Pcontrol(level); MPI.COMM_WORLD.Barrier()"
    lab.profile(1, "--start-stopped", PYTHON, "-c", script)
    assert counts(lab.report("summary"))["MPI_Barrier"] == 3


def test_a_run_that_never_starts_says_so(lab):
    done = lab.profile(2, "--start-stopped", lab.build("pcontrol.c"), 0, 1)
    assert done.stderr.count("nothing was measured") == 1
    summary = lab.report("summary")
    assert summary["calls"] == [] and summary["per_rank"][0]["wall_s"] is None
    assert lab.report("anomalies")["anomalies"] == []


def test_stopped_time_has_no_speed_and_is_no_anomaly(lab):
    lab.profile(2, "--start-stopped", lab.build("pcontrol.c"), 1, 600)
    assert lab.report("anomalies", "--until=0.5s")["anomalies"] == []
    assert all(set(rank["speed"]) == {None} for rank in lab.report("variance", "--until=0.5s")["per_rank"])


def test_status_knows_nothing_of_a_stopped_rank(lab):
    lab.start(job(2, "--start-stopped", lab.build("pcontrol.c"), 1, 1, "stall"))

    def late_status():
        status = lab.report_so_far("status")
        return status and status["time_s"] > 1 and status

    for rank in eventually(late_status)["per_rank"]:
        assert (rank["activity"], rank["in_call"], rank["for_s"]) == ("not_measured", None, None)
