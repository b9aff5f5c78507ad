"""Jobs that are slow throughout or stand still. Each fault takes most of its job's time, so that load on the machine
cannot hide it, and only what it is and where it lies are checked."""
import os
import signal

import pytest
from lab import MPIS, eventually, job, kill_job, needs, tool


def findings(lab, of="measurement"):
    report = lab.report("anomalies", of=of)
    return {each.get("kind") or each["cause"]: each for each in report["anomalies"] + report["bottlenecks"]}


def test_ranks_on_one_core_are_told_how_to_bind_them(lab):
    # Where it can be seen, another test's process on that core may rightly get the blame.
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    needs(*container, "true")
    core = min(os.sched_getaffinity(0))
    lab.run([*container, tool("mpirun", MPIS[0]), "-np", 2, "taskset", "-c", core, "jsirun", "--",
             lab.build("slow_ways.c"), "none", 3])
    found = findings(lab)["shared_cpus"]
    assert found["ranks"] == [0, 1] and ("bind-to core" in found["advice"] or os.cpu_count() == 1)
    assert [rank["cpus"] for rank in lab.report("summary")["per_rank"]] == [[core], [core]]
    assert "taken core" in lab.run(["jsireport", "efficiency", "measurement"]).stdout
    lab.run(["jsireport", "anomalies", "--fail-on=5%", "measurement"], status=3)


def test_small_writes_are_counted_and_their_file_is_named(lab):
    lab.profile(2, "", lab.build("slow_ways.c"), "writes", 1)
    steps = next(call["count"] for call in lab.report("summary")["calls"] if call["name"] == "MPI_Allreduce") // 2
    files = {os.path.basename(file["path"]): file for file in lab.report("io")["files"]}
    assert [(files[name]["ranks"], files[name]["writes"], files[name]["bytes_written"])
            for name in ("values.0", "values.1")] == [([rank], 5000 * steps, 20000 * steps) for rank in (0, 1)]


@pytest.fixture(name="standstills")
def start_standstills(lab):
    ways = "all_sleep", "endless_loop", "child", "reader", "skip"
    program = lab.build("slow_ways.c")
    return {way: lab.start(job(2, f"-o {way}", program, way, 1000)) for way in ways}


def test_only_waits_that_cannot_end_are_a_hang_and_all_reports_count_them(lab, standstills):
    def after_ten_seconds(way):
        def find():
            status = lab.report_so_far("status", of=way)
            return status and all((rank["for_s"] or 0) > 10 for rank in status["per_rank"]) and status
        return eventually(find, 120)

    def when_stalled(way):
        return eventually(lambda: (now := after_ten_seconds(way))["state"] != "running" and now)

    assert after_ten_seconds("all_sleep")["state"] == "running"
    for way in "endless_loop", "child", "reader":
        status = when_stalled(way)
        assert (status["state"], status["suspects"]) == ("stalled", [1]) and "hang" not in findings(lab, way)
    assert when_stalled("endless_loop")["per_rank"][1]["function"] == "never_converges"
    skip = after_ten_seconds("skip")
    assert (skip["state"], skip["suspicion"], skip["ahead"]) == ("hung", "mismatched_collectives", [0])
    for process in standstills.values():
        kill_job(process)

    summary, hotspots = lab.report("summary", of="endless_loop"), lab.report("hotspots", of="endless_loop")
    mpi_s, wall_s = (sum(rank[key] for rank in summary["per_rank"]) for key in ("mpi_s", "wall_s"))
    assert sum(filter(None, summary["time"].values())) == pytest.approx(wall_s / 2)
    assert sum(call["time_s"] or 0 for call in summary["calls"]) == pytest.approx(hotspots["mpi_s"])
    assert lab.report("comm", of="endless_loop")["mpi_share"] * wall_s == pytest.approx(hotspots["mpi_s"])
    assert hotspots["mpi_s"] == pytest.approx(mpi_s, abs=0.1 * wall_s)
    wait = lab.report("waits", of="endless_loop")["waits"][0]
    assert (wait["rank"], wait["caused_by"]) == (0, 1) and wait["time_s"] > 10


def test_report_prints_this_jobs_summary_and_keeps_the_exit_status(lab):
    lab.run(["jsirun", "--", "sleep", "0.01"])
    done = lab.run(["jsirun", "--report", "--", tool("mpirun", MPIS[0]), "-np", 2, lab.build("slow_ways.c"), "none", 0])
    assert done.stderr.count("2 ranks on 1 host") == 1 and "sleep" not in done.stderr.replace("asleep", "")
    assert not done.stdout and all(run.name.startswith("run-") for run in lab.runs())
    assert "1 rank on 1 host" in lab.run(["jsirun", "--report", "sh", "-c", "exit 7"], status=7).stderr


def test_report_passes_a_signal_on_and_ends_by_it(lab):
    process = lab.start(["jsirun", "--report", "sh", "-c", "echo ready; exec sleep 100"])
    eventually(process.out.read_text)
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM


def test_report_inside_a_launcher_warns_once(lab):
    assert lab.profile(2, "--report", lab.build("slow_ways.c"), "none", 0).stderr.count("--report does nothing") == 1
