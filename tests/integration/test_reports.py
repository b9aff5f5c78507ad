"""jsireport and jsiread on real runs, and under a launcher."""
import csv
import io
import json
import shutil

import pytest

from lab import BUILD, ROOT, by, eventually, job, kill_job, line_of, tool

STEPS = 200
REPORTS = ["summary", "anomalies", "variance", "hotspots", "comm", "structure", "status"]


def test_a_real_run_has_its_functions_messages_and_loop(lab):
    lab.profile(2, "--full", lab.build("two_kernels.c"), STEPS)
    functions = by("name", lab.report("hotspots")["functions"])
    assert functions["heavy_kernel"]["self_s"] > functions["light_kernel"]["self_s"] > 0
    assert functions["light_kernel"]["inlined_into"] == "main"
    assert functions["heavy_kernel"]["lines"][0]["location"]["line"] == line_of("two_kernels.c", "3 * UNIT")

    comm = lab.report("comm")
    assert comm["pairs"] == [{"src": src, "dst": 1 - src, "messages": STEPS, "bytes": 800 * STEPS} for src in (0, 1)]
    assert by("call", comm["sites"])["MPI_Allreduce"]["location"]["line"] == line_of("two_kernels.c", "MPI_Allreduce")

    [entry] = lab.report("structure")["trees"]
    [loop] = [node for node in entry["tree"]["children"] if node["kind"] == "loop"]
    assert (entry["ranks"], loop["count"]) == ([0, 1], STEPS)
    assert [node["name"] for node in loop["children"]] == ["MPI_Sendrecv", "MPI_Allreduce"]

    records = lab.records(1, "--backtrace", "-f")
    assert sum(line.startswith("  call") and "MPI_Sendrecv" in line for line in records.splitlines()) == STEPS
    assert f"two_kernels.c:{line_of('two_kernels.c', 'MPI_Sendrecv')}" in records
    assert lab.report("status")["state"] == "finished"


def test_diff_matches_functions_across_a_rebuild_and_needs_the_old_build(lab):
    program = lab.folder / "program"
    shutil.copy(lab.build("two_kernels.c"), program)
    lab.profile(1, "--full --no-keep-symbols -o before", program, STEPS)
    (lab.folder / "old").mkdir()
    shutil.move(program, lab.folder / "old/program")
    shutil.copy(lab.build("two_kernels.c", "-DEXTRA"), program)
    lab.profile(1, "--full -o after", program, STEPS)

    stale = lab.report("hotspots", of="before")
    assert any("has changed since the run" in warning for warning in stale["warnings"])
    assert not any("kernel" in row["name"] and row["module"] == "program" for row in stale["functions"])
    changes = lab.report("diff", "--binaries=old", "before", of="after")["changes"]
    assert (changes[0]["name"], changes[0]["before_s"]) == ("extra_kernel", 0)
    assert by("name", changes)["heavy_kernel"]["before_s"] > 0


def status_when(lab, holds):
    return eventually(lambda: (status := lab.report_so_far("status")) and holds(status) and status, limit_s=120)


def test_a_cycle_is_explained_while_it_hangs_and_after_the_kill(lab):
    launcher = lab.start(job(3, "", lab.build("deadlock.c"), "cycle"))
    status_when(lab, lambda status: status["state"] == "hung" and status["suspects"] == [1, 2])
    kill_job(launcher)
    status = lab.report("status")
    assert (status["state"], status["suspects"], status["suspicion"]) == ("hung", [1, 2], "cycle")
    rank = status["per_rank"][1]
    assert (rank["in_call"], rank["peer"], rank["tag"]) == ("MPI_Recv", 2, 7)
    assert rank["location"]["line"] == line_of("deadlock.c", "the receive")
    assert "cycle of waits through ranks 1-2" in lab.run(["jsireport", "status", "measurement"]).stdout


def test_a_rank_asleep_outside_mpi_is_the_suspect_after_the_launcher_ends_the_job(lab):
    launcher = lab.start(job(3, "", lab.build("deadlock.c"), "asleep"))
    status_when(lab, lambda status: status["state"] == "hung")
    launcher.terminate()
    launcher.wait(60)
    status = lab.report("status")
    assert (status["state"], status["suspects"]) == ("hung", [1])
    assert status["per_rank"][1]["activity"] == "asleep"


def test_a_long_computation_is_no_hang(lab):
    lab.start(job(2, "", lab.build("deadlock.c"), "healthy"))
    status = status_when(lab, lambda status: all((rank["for_s"] or 0) > 12 for rank in status["per_rank"]))
    assert status["state"] != "hung" and status["suspects"] == []


def test_processes_under_a_launcher_print_one_copy_of_the_same_report(lab, mpi):
    lab.synthesize("--ranks=24", "--length=6s", "--skew=1s", "--fault=work:5-5:2-4:0.5", "--fault=work:9-9:0-6:0.3",
                   "--fault=pages:20-23:0-6:0.4", "--sample-ranks=50%")
    for command in REPORTS:
        words = ["jsireport", command, "--format=json", "measurement"]
        assert lab.run([tool("mpirun", mpi), "-np", 3, *words, "--mpi"]).stdout == lab.run(words).stdout, command
    refused = lab.run([tool("mpirun", mpi), "-np", 3, "jsireport", "summary", "--mpi", "absent"], status=None)
    assert refused.returncode != 0 and refused.stderr.count("cannot open the measurement") == 1


def test_processes_match_a_full_trace_as_threads_do(lab, mpi):
    lab.synthesize("--ranks=24", "--length=10s", "--calls", "--full", "--fault=work:5-5:2-4:0.5")
    for command in "waits", "efficiency":
        words = ["jsireport", command, "--format=json", "measurement"]
        assert lab.run([tool("mpirun", mpi), "-np", 3, *words, "--mpi"]).stdout == lab.run(words).stdout, command


def test_processes_send_a_large_bucket_part_by_part(lab, mpi):
    """No trace that is quick to make has such a bucket. In the unit test's shuffle each rank gives one row to each of
    100 of 1,000 keys, and 100 to one more key: 5 MB from each process, which sends 2.8 MB at a time."""
    lab.synthesize("--ranks=600", "--ranks-per-host=50", "--length=0.2s")
    (lab.folder / "bin").mkdir()
    (lab.folder / "lib").symlink_to(BUILD / "lib")
    program = shutil.copy(BUILD / "tests/unit/test_engine", lab.folder / "bin")
    result = json.loads(lab.run([tool("mpirun", mpi), "-np", 3, program, "--mpi", "measurement"]).stdout)
    assert sorted((row["key"], row["sum"]) for row in result["sums"]) == [*((key, 60) for key in range(1000)),
                                                                          (1000, 60000)]


def test_jsireport_works_without_mpi_and_says_what_the_option_lacks(lab):
    lab.synthesize("--length=1s")
    (lab.folder / "bin").mkdir()
    alone = shutil.copy(BUILD / "bin/jsireport", lab.folder / "bin")
    assert "libmpi" not in lab.run(["ldd", alone]).stdout
    assert "16 ranks" in lab.run([alone, "summary", "measurement"]).stdout
    assert "--mpi cannot load" in lab.run([alone, "summary", "--mpi", "measurement"], status=1).stderr


@pytest.mark.parametrize("command", REPORTS)
def test_text_stays_short_for_thousands_of_ranks(lab, command):
    lab.synthesize("--ranks=3000", "--ranks-per-host=10", "--length=2s")
    assert len(lab.run(["jsireport", command, "measurement"]).stdout.splitlines()) < 100


def test_csv_shows_the_chosen_list(lab):
    lab.synthesize("--length=1s")
    words = ["jsireport", "summary", "--format=csv", "measurement"]
    rows = list(csv.DictReader(io.StringIO(lab.run([*words, "--ranks", "2, 5"]).stdout)))
    assert [(row["rank"], row["host"]) for row in rows] == [("2", "node0"), ("5", "node1")]
    assert lab.run([*words, "--list=calls"]).stdout.startswith("name,count,bytes_sent,time_s\n")
    assert "per_rank" in lab.run([*words, "--list=nothing"], status=2).stderr


def test_status_of_a_past_moment_says_when_no_state_was_kept(lab):
    ring = ROOT / "tests/measurements/v1/ring"
    assert any("no state was kept" in warning for warning in lab.report("status", "--until=0.5s", of=ring)["warnings"])
    assert lab.report("status", of=ring)["warnings"] == []


def test_a_narrow_report_agrees_with_the_whole_on_hosts_with_skewed_clocks(lab):
    lab.synthesize("--ranks=24", "--length=6s", "--skew=1s")
    whole, narrow = lab.report("summary"), lab.report("summary", "--ranks=13")
    assert narrow["per_rank"] == whole["per_rank"][13:14]
    assert all(narrow[key] == whole[key] for key in ("start_unix_s", "wall_s", "host_count", "complete"))


def test_processes_write_an_index_that_serves_them_and_threads(lab, mpi):
    lab.synthesize("--ranks=600", "--ranks-per-host=50", "--length=60s", "--skew=1s")
    index = lab.folder / "measurement/jsi.index"
    words = ["jsireport", "summary", "--ranks=90-210", "--from=20s", "--format=json", "measurement"]
    expected = lab.run(words).stdout
    index.unlink()
    lab.run(["jsiread", "-i", "measurement", "-o", "readable", "--ranks=0"])
    lab.run(["jsireport", "export", "--format=folded", "-o", "stacks", "--ranks=0", "measurement"])
    assert not index.exists()
    for _ in "writing the index", "reading it":
        assert lab.run([tool("mpirun", mpi), "-np", 3, *words, "--mpi"]).stdout == expected
    written = index.stat().st_ino
    assert lab.run(words).stdout == expected
    assert index.stat().st_ino == written


def test_exit_statuses_tell_wrong_usage_from_unreadable_data(lab):
    (lab.folder / "empty").mkdir()
    assert "empty" in lab.run(["jsireport", "summary", "empty"], status=1).stderr
    assert "empty" in lab.run(["jsiread", "-i", "empty", "-o", "out"], status=1).stderr
    assert "--output" in lab.run(["jsiread", "-i", "empty"], status=2).stderr
    lab.run(["jsireport"], status=2)
    lab.synthesize("--length=1s")
    assert "cannot write" in lab.run(["sh", "-c", "jsireport summary measurement >/dev/full"], status=1).stderr
    for program in "jsireport", "jsiread":
        assert lab.run([program, "--version"]).stdout.startswith(program)
        assert "--ranks" in lab.run([program, "--help"]).stdout


def test_jsiread_does_not_write_through_a_link(lab):
    lab.synthesize("--ranks=1", "--length=1s")
    (lab.folder / "out").mkdir()
    (lab.folder / "precious").write_text("kept")
    (lab.folder / "out/rank-0.txt").symlink_to(lab.folder / "precious")
    lab.run(["jsiread", "-i", "measurement", "-o", "out"])
    assert (lab.folder / "precious").read_text() == "kept"
    assert "rank 0 of 1" in (lab.folder / "out/rank-0.txt").read_text()
