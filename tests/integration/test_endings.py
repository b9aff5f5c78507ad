"""What was measured survives however the job ends, and a hang is explained."""
import signal

import pytest

from lab import by, counted, eventually, job, json_lines, kill_job, line_of, needs


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def sums_so_far(lab, rank):
    summary = lab.report_so_far("summary", f"--ranks={rank}") or {"calls": []}
    return counted(summary).get("MPI_Allreduce", (0, 0))[0]


@pytest.mark.parametrize("scene, ending", [("aborts", "aborted"), ("crashes", "signalled"), ("exits", "exited"),
                                           ("is_terminated", "signalled")])
def test_the_rank_that_ends_the_job_says_how(lab, mpi, scene, ending):
    plain = lab.run([*job(2, "", mpi=mpi)[:3], lab.build("endings.c", mpi=mpi), scene], status=None).returncode
    done = lab.profile(2, "", lab.build("endings.c", mpi=mpi), scene, mpi=mpi, status=None)
    summary = lab.report("summary", "--ranks=1")
    assert summary["per_rank"][0]["ended"] == ending and by("name", summary["calls"])["MPI_Barrier"]["count"] == 30
    assert not lab.report("summary")["complete"] and (done.returncode == plain or mpi == "mpich")


def test_a_fatal_mpi_error_is_named_with_its_rank_and_call(lab, mpi):
    done = lab.profile(2, "", lab.build("endings.c", mpi=mpi), "sends_to_nobody", mpi=mpi, status=None)
    failed = by("rank", lab.report("status")["per_rank"])[1]
    assert done.returncode != 0 and (failed["ended"], failed["in_call"]) == ("aborted", "MPI_Send")
    assert "invalid rank" in failed["error"].lower()
    assert "invalid rank" in lab.run(["jsireport", "status", "measurement"]).stdout.splitlines()[0].lower()


def test_a_killed_job_keeps_all_that_could_be_read_while_it_ran(lab, mpi):
    running = lab.start(job(2, "", lab.build("steps.c", mpi=mpi), 0, 2, mpi=mpi))
    seen = eventually(lambda: (count := sums_so_far(lab, 1)) > 300 and count)
    assert lab.report("status")["state"] == "running"
    kill_job(running)
    assert seen <= sums_so_far(lab, 1) <= json_lines(running.out.read_text())[-1]["step"] + 1
    assert [rank["ended"] for rank in lab.report("summary")["per_rank"]] == ["unknown"] * 2


def test_another_rank_takes_over_from_a_writer_that_is_killed(lab):
    """Serial programs as the ranks of a launcher that lets the others live."""
    variables = {"SLURM_JOB_ID": "1", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    first = lab.start(["jsirun", "sleep", 100], SLURM_PROCID="0", **variables)
    eventually(lambda: lab.report_so_far("summary"))
    second = lab.start(["jsirun", "sleep", 100], SLURM_PROCID="1", **variables)
    eventually(lambda: lab.report("summary")["per_rank"][1]["wall_s"])
    kill_job(first)
    before = [rank["wall_s"] for rank in lab.report("summary")["per_rank"]]
    eventually(lambda: lab.report("summary")["per_rank"][1]["wall_s"] > before[1] + 2)
    second.send_signal(signal.SIGTERM)
    second.wait(60)
    ranks = lab.report("summary")["per_rank"]
    assert ranks[0]["wall_s"] == before[0] and [rank["ended"] for rank in ranks] == ["unknown", "signalled"]


def test_many_ranks_leave_one_file(lab):
    lab.profile(8, "", lab.build("steps.c"), 5)
    assert len(list(lab.runs()[0].iterdir())) == 1 and lab.report("summary")["complete"]


def test_a_file_size_limit_gives_one_warning_and_what_fitted_opens(lab):
    program = lab.build("habits.c", compiler="cc")
    done = lab.run(["sh", "-c", f"ulimit -f 4; exec jsirun --full --period=100us {program} page_faults"])
    assert done.stderr.count("warning") == 1 and not lab.report("summary")["complete"]


def test_the_warning_reaches_a_file_that_the_program_closes_as_it_exits(lab):
    done = lab.run(["sh", "-c", "ulimit -f 1; exec jsirun --full --period=100us awk 'BEGIN { while (i < 1e8) i++ }'"])
    assert done.stderr.count("warning: cannot write") == 1


def test_a_full_disk_does_not_end_the_job(lab):
    needs("unshare", "--mount", "mount", "-t", "tmpfs", "none", "/tmp")
    command = " ".join(map(str, job(2, "--full -o small", lab.build("steps.c"), 200000)))
    done = lab.run(["unshare", "--mount", "sh", "-c",
                    f"mkdir small && mount -t tmpfs -o size=64k none small && {command} && cp -r small measurement"])
    assert "No space left" in done.stderr and not lab.report("summary")["complete"]


def test_a_stalled_disk_does_not_hold_the_job(lab):
    stall = lab.build("stalled_disk.c", "-shared", "-fPIC", compiler="cc")
    done = lab.run(["jsirun", "--full", "sh", "-c",
                    f"touch stalled; LD_PRELOAD=$LD_PRELOAD:{stall} exec {lab.build('steps.c')} 200000"])
    assert "could not be written" in done.stderr


def test_max_size_stops_detail_and_keeps_counts(lab):
    lab.profile(2, "--full --max-size=40KB", lab.build("steps.c"), 40000)
    summary = lab.report("summary")
    assert by("name", summary["calls"])["MPI_Allreduce"]["count"] == 80000 and size_of(lab.runs()[0]) <= 80000
    assert any("--max-size" in warning for warning in summary["warnings"])


def test_hangs_are_explained_and_an_endless_computation_is_a_stall(lab):
    """Three jobs at once, as each must stand still for ten seconds."""
    scenes = {"sleeps_in_turn": 3, "waits_for_input": 3, "computes_for_long": 2}
    jobs = [lab.start(job(ranks, f"-o {scene}", lab.build("endings.c"), scene)) for scene, ranks in scenes.items()]

    def when_hung(scene):
        return eventually(lambda: (now := lab.report_so_far("status", of=scene)) and now["state"] == "hung" and now)

    chain, outside = when_hung("sleeps_in_turn"), when_hung("waits_for_input")
    assert [(rank["in_call"], rank["peer"], rank["tag"]) for rank in chain["per_rank"]] == [
        (None, None, None), ("MPI_Wait", 0, 17), ("MPI_Test", 1, 17)]
    assert chain["suspects"] == [0] and chain["per_rank"][1]["location"]["line"] == line_of("endings.c", "the wait")
    assert outside["suspects"] == [1] and outside["per_rank"][1]["function"] == "waits_for_input"
    eventually(lambda: lab.report("summary", of="computes_for_long")["wall_s"] > 11)
    assert lab.report("status", of="computes_for_long")["state"] == "stalled"
    for each in jobs:
        kill_job(each)
    assert lab.report("anomalies", of="waits_for_input")["anomalies"][0]["cause"] == "hang"


def test_a_rebuilt_program_gets_a_warning_and_no_wrong_names(lab):
    program = lab.folder / "program"
    program.write_bytes(lab.build("steps.c").read_bytes())
    program.chmod(0o755)
    lab.run(["jsirun", "--no-keep-symbols", program, 50, 4])
    assert "heavy" in by("name", lab.report("hotspots")["functions"])
    program.write_bytes(lab.build("endings.c").read_bytes())
    report = lab.report("hotspots")
    assert not {"heavy", "main", "aborts"} & by("name", report["functions"]).keys()
    assert any("program" in warning for warning in report["warnings"])
