"""--critical-path, on a program that knows its own path."""
import re

import pytest

from lab import job, json_lines

FOLLOW = "--sample-ranks=none --critical-path"


def clocks(lab, ranks):
    """Each rank's last reading."""
    lines = [re.findall(r"^path_clock .*", lab.records(rank), re.M)[-1] for rank in range(ranks)]
    return [{name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", line)} for line in lines]


def work(done):
    return [rank["worked_s"] for rank in json_lines(done.stdout)]


def test_the_path_holds_all_work_that_is_done_in_turns(lab, mpi):
    done = lab.profile(2, FOLLOW, lab.build("relay.c", mpi=mpi), 4, 15, "all", mpi=mpi)
    readings = clocks(lab, 2)
    path_s = max(each["useful_s"] for each in readings)
    # A way that is not followed loses a twenty-sixth. On a busy machine the time between calls only adds to the path.
    assert 0.975 * sum(work(done)) < path_s <= 1e-5 + sum(each["own_useful_s"] for each in readings)
    assert [each["missed"] for each in readings] == [0, 0]
    assert len(done.stdout.splitlines()) == 2 and len(done.stderr.splitlines()) == 1
    assert not list(lab.runs()[0].glob("roll"))


def test_work_at_the_same_time_counts_once(lab):
    done = lab.profile(2, FOLLOW, lab.build("relay.c"), 4, 100, "barrier", "apart")
    assert max(work(done)) <= lab.report("efficiency")["critical_path_s"] * 1.02 < 0.75 * sum(work(done))


def test_three_ranks_with_threads_get_what_was_sent(lab, mpi):
    lab.profile(3, FOLLOW, lab.build("relay.c", mpi=mpi), 1, 0, "all", "threads", mpi=mpi)
    assert [each["missed"] for each in clocks(lab, 3)] == [0, 0, 0]


def test_more_ranks_than_answer_to_one_all_take_part(lab):
    done = lab.profile(11, FOLLOW, lab.build("relay.c"), 1, 0, "barrier")
    assert "not followed" not in done.stderr
    assert lab.report("efficiency")["basis"] == "on_the_fly"
    assert not list(lab.runs()[0].glob("roll"))


def test_it_agrees_with_the_trace_of_the_same_run(lab):
    lab.profile(2, "--full --critical-path", lab.build("relay.c"), 4, 15, "all")
    report = lab.report("efficiency")
    assert report["basis"] == "trace"
    path_s = max(each["useful_s"] for each in clocks(lab, 2))
    assert path_s / report["runtime_s"] == pytest.approx(report["transfer"], abs=0.03)


def test_stopped_time_is_not_on_the_path(lab):
    done = lab.profile(2, f"{FOLLOW} --start-stopped", lab.build("pcontrol.c"), 2, 100)
    inside_s = max(rank["inside_s"] for rank in json_lines(done.stdout))
    assert 0.2 <= max(each["useful_s"] for each in clocks(lab, 2)) < 1.4 * inside_s


def test_a_job_with_other_ranks_runs_without_it(lab):
    """Both jobs wait out the handshake at the same time."""
    program = [lab.build("relay.c"), 1, 0, "all"]
    followed = ["jsirun", "--critical-path", "--", *program]
    jobs = [lab.start([*job(1, "-o first --critical-path", *program), ":", "-np", 1, *program]),
            lab.start([*job(1, "", *program), ":", "-np", 1, *followed])]
    assert [each.wait(120) for each in jobs] == [0, 0]
    assert "the critical path was not followed" in jobs[0].err.read_text()
    report = lab.report("efficiency")
    assert report["serialisation"] is None
    assert any("the critical path was not followed" in warning for warning in report["warnings"])
