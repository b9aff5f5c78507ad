"""What `jsireport anomalies` and `variance` print, and the benchmarks that judge them."""
import os
import signal
import time
from pathlib import Path

from lab import BUILD, PYTHON, ROOT, by, descendants, eventually, job, needs


def text(lab, command):
    return lab.run(["jsireport", command, "measurement"]).stdout.splitlines()


def row(lines, rank):
    return next(line.split("|")[1] for line in lines if line.split()[:1] == [str(rank)] and "|" in line)


def test_the_finding_comes_first_then_evidence_picture_and_advice(lab):
    lab.synthesize("--ranks=8", "--length=12s", "--fault=contention:5-5:4-8:1")
    lines = text(lab, "anomalies")
    assert lines[0].startswith("rank 5 on node1 cost the job ") and lines[0].endswith("updatedb, took its core")
    headings = [line.split()[0] for line in lines[1:] if line and not line.startswith(" ")]
    assert headings == ["Evidence", "Ranks", "What", "What"]
    assert (row(lines, 5)[:18], row(lines, 5)[22:38], row(lines, 0)[22:38]) == ("." * 18, "#" * 16, "~" * 16)


def test_a_healthy_run_is_called_so_with_what_was_observed(lab):
    lab.synthesize()
    lines = text(lab, "anomalies")
    assert lines[0].startswith("No anomaly") and "What was observed" in lines
    lab.run(["jsireport", "anomalies", "--fail-on=0%", "measurement"])


def test_fail_on_compares_the_loss_with_the_wall_time(lab):
    """Steps take twice as long for 3 s of 10."""
    lab.synthesize("--fault=work:1-1:3-6:1")
    lab.run(["jsireport", "anomalies", "--fail-on=10%", "measurement"], status=3)
    lab.run(["jsireport", "anomalies", "--fail-on=20%", "measurement"])
    lab.run(["jsireport", "anomalies", "--fail-on=10%", "--from=7s", "measurement"])


def test_variance_draws_the_slow_rank(lab):
    lab.synthesize("--ranks=4", "--length=11s", "--jitter=0%", "--fault=work:2-2:3-7:0.8")
    lines = text(lab, "variance")
    assert lines[0].startswith("The slowest rank, 2 on node0")
    assert (set(row(lines, 2)[17:33]), set(row(lines, 1))) == ({"5"}, {"."})


def test_a_rank_that_was_not_selected_names_the_code_it_sleeps_in(lab):
    """A loaded machine may add findings of its own."""
    lab.profile(2, "--sample-ranks=0", lab.build("one_stall.c"))
    blamed = [(each["ranks"], each["cause"], each["function"]) for each in lab.report("anomalies")["anomalies"]]
    assert ([1], "blocked", "stall") in blamed


def test_a_rank_that_always_sleeps_longer_is_not_said_to_work_more(lab):
    (lab.folder / "nap.py").write_text("""import time
from mpi4py import MPI
for step in range(40):
    time.sleep(0.02 + 0.04 * MPI.COMM_WORLD.rank)
    MPI.COMM_WORLD.Barrier()
""")
    needs(PYTHON, "-c", "import mpi4py")
    lab.profile(2, "--full", PYTHON, "nap.py")
    found = by("cause", lab.report("anomalies")["anomalies"])["imbalance"]
    assert "slept longer" in found["headline"] and found["location"]["line"] == 4


def test_a_job_that_is_suspended_is_said_to_have_been_stopped(lab):
    launcher = lab.start(job(2, "", lab.build("odd_rank.c"), 2))
    eventually(lambda: len((lab.report_so_far("anomalies") or {"picture": {"rows": []}})["picture"]["rows"]) == 2)
    ranks = [pid for pid in descendants(launcher.pid) if Path(f"/proc/{pid}/comm").read_text() == "odd_rank\n"]
    for number in signal.SIGSTOP, signal.SIGCONT:
        for pid in ranks:
            os.kill(pid, number)
        time.sleep(1)
    assert launcher.wait(60) == 0
    assert any("stopped, as by SIGSTOP" in each["headline"] for each in lab.report("anomalies")["anomalies"])
    assert " halted" in lab.records(0) + lab.records(1)


def test_a_recorder_that_waits_for_a_crowded_core_marks_no_halt(lab):
    lab.profile(1, "", lab.build("starved.c"))
    assert " halted" not in lab.records(0)


def test_similar_traces_a_rank_that_is_like_no_selected_one(lab):
    """By stride, a quarter of four ranks is rank 0 with this seed."""
    lab.profile(4, "--sample-ranks=25% --select=similar --promote=off", lab.build("odd_rank.c"), 2)
    assert {0, 2} <= set(lab.report("summary")["selected_ranks"])


def test_thinning_a_full_run_leaves_estimates_near_the_truth(lab):
    lab.synthesize("--ranks=40", "--full")
    table = lab.run([ROOT / "bench/reconstruction/score.py", BUILD, "measurement", "--seeds=3"]).stdout
    cells = next(line for line in table.splitlines() if line.startswith("| ranks and time |")).split("|")
    assert float(cells[5]) < 3
