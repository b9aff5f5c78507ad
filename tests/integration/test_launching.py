"""Ways into a program, and jsirun's own command line."""
import os
import shutil
import stat

import pytest

from lab import BUILD, MPIS, PROGRAMS, ROOT, STACK, by, eventually, job, needs, tool

needs_open_mpi = pytest.mark.skipif("openmpi" not in MPIS, reason="it needs Open MPI")


def shape(lab, of="measurement"):
    summary = lab.report("summary", of=of)
    return len(lab.runs(of)), summary["rank_count"], summary["complete"]


def test_inside_a_launcher_there_is_one_line_and_no_output(lab, mpi):
    done = lab.profile(3, "--sample-ranks=1", lab.build("steps.c", mpi=mpi), mpi=mpi)
    assert done.stdout == "" and done.stderr == f"jsirun: tracing rank 1 of 3; the run is in {lab.runs()[0]}\n"


def test_around_a_launcher_the_launcher_leaves_no_trace(lab, mpi):
    done = lab.run(["jsirun", "--", tool("mpirun", mpi), "-np", 2, lab.build("steps.c", mpi=mpi)])
    assert shape(lab) == (1, 2, True) and done.stderr.count("jsirun:") == 1


def test_a_script_that_has_already_written_leaves_no_trace(lab, mpi):
    lab.profile(2, "", "sh", "-c", f"sleep 1.2; {lab.build('steps.c', mpi=mpi)}; sleep 0.1", mpi=mpi)
    assert shape(lab) == (1, 2, True)


def test_jsirun_around_and_inside_is_one_run(lab):
    lab.run(["jsirun", "--", *job(2, "", lab.build("steps.c"))])
    assert shape(lab) == (1, 2, True)


def test_a_serial_program_is_the_rank_and_keeps_its_status(lab):
    lab.run(["jsirun", "sh", "-c", "sleep 1.2; exec sh -c 'exit 7'"], status=7)
    assert shape(lab) == (1, 1, True)
    lab.run(["jsirun", "-o", "killed", "sh", "-c", "kill -TERM $$"], status=-15)
    assert lab.report("summary", of="killed")["per_rank"][0]["ended"] == "signalled"


@pytest.mark.parametrize("place", [
    "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3", "PMI_RANK=2 PMI_SIZE=3", "PMIX_RANK=2", "PALS_RANKID=2",
    "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3", "FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3"])
def test_each_launcher_names_a_serial_programs_rank_in_its_own_way(lab, place):
    lab.run(["env", *place.split(), "jsirun", "true"])
    assert [rank["ended"] for rank in lab.report("summary")["per_rank"]] == ["missing", "missing", "exited"]


def test_jobs_that_share_a_folder_get_a_run_each(lab, mpi):
    program = lab.build("steps.c", mpi=mpi)
    first = lab.start(job(2, "", program, 20, 5, mpi=mpi))
    lab.profile(3, "", program, mpi=mpi)
    assert first.wait(60) == 0
    assert sorted(lab.report("summary", of=run)["rank_count"] for run in lab.runs()) == [2, 3]


def folder_of_task(lab, out, **variables):
    lab.run(["jsirun", "-o", out, "true"], PMI_RANK="0", PMI_SIZE="2", **variables)
    return lab.runs(out)[0].name


@pytest.mark.parametrize("job_variables, changed", [
    ({"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}, {"SLURM_RESTART_COUNT": "1"}),
    ({"PMIX_NAMESPACE": "slurm.pmix.7.0"}, {"SLURM_RESTART_COUNT": "1"}),
    ({"FLUX_JOB_ID": "ƒA", "FLUX_JOB_ID_PATH": "/ƒB/ƒA"}, {"FLUX_JOB_ID_PATH": "/ƒC/ƒA"}),
    ({"I_MPI_HYDRA_UUID": "4e250000-910a"}, {"I_MPI_HYDRA_UUID": "4e250000-910b"}),
    ({"PMIX_NAMESPACE": "same", "JSI_JOB_NAME": "first"}, {"JSI_JOB_NAME": "second"})])
def test_jobs_that_a_launcher_calls_alike_get_different_folders(lab, job_variables, changed):
    first, again = (folder_of_task(lab, out, **job_variables) for out in ("first", "again"))
    assert first == again != folder_of_task(lab, "other", **{**job_variables, **changed})


def test_the_users_name_for_a_job_beats_the_launchers(lab):
    assert len({folder_of_task(lab, name, JSI_JOB_NAME="one", PMIX_NAMESPACE=name) for name in ("a", "b")}) == 1


@pytest.mark.skipif("mpich" not in MPIS, reason="it needs Hydra")
def test_a_rank_in_a_pid_namespace_stays_in_its_hydra_job(lab):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    needs(*container, "true")
    # Only TCP crosses the namespace, and over it MPICH 4.0 now and then hangs in MPI_Finalize. So the job never ends.
    rank = ["jsirun", "--", lab.build("steps.c", mpi="mpich"), 0, 10]
    lab.start([tool("mpirun", "mpich"), "-np", 1, *rank, ":", "-np", 1, *container, *rank], UCX_TLS="tcp,self",
              MPIR_CVAR_NOLOCAL="1")

    def both_ranks_ran():
        summary = lab.report_so_far("summary")
        return summary and [bool(rank["wall_s"]) for rank in summary["per_rank"]] == [True, True]

    eventually(both_ranks_ran)
    assert len(lab.runs()) == 1


def test_ranks_without_the_tool_are_missing_and_the_job_runs(lab, mpi):
    program = lab.build("steps.c", mpi=mpi)
    lab.run([tool("mpirun", mpi), "-np", 1, program, ":", "-np", 1, "jsirun", program])
    assert [rank["ended"] for rank in lab.report("summary")["per_rank"]] == ["missing", "finalized"]


@pytest.mark.parametrize("flags, warned, runs", [([], True, 0), (["-DSTUB"], False, 1)])
def test_another_mpi_runs_unharmed(lab, flags, warned, runs):
    lab.run(["cc", "-shared", "-fPIC", *flags, PROGRAMS / "other_mpi.c", "-o", "libother.so"])
    lab.run(["cc", "-DPROGRAM", PROGRAMS / "other_mpi.c", "./libother.so", "-o", "program"])
    done = lab.run(["jsirun", "./program"])
    assert ("none of the ABIs" in done.stderr, len(lab.runs())) == (warned, runs)


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_gets_a_warning(lab, flag):
    done = lab.run(["jsirun", lab.build("habits.c", flag, "-w", compiler="cc"), "sleeps"])
    assert "statically linked" in done.stderr and lab.runs() == []


@pytest.fixture
def remote_shell(lab):
    """Stands in for ssh: a fresh environment, on a host of another name."""
    needs("unshare", "--uts", "true")
    script = lab.folder / "remote"
    script.write_text('#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nhost=$1\nshift\n'
                      'exec env -i HOME="$HOME" PATH="$PATH" unshare --uts sh -c "hostname $host; $*"\n')
    script.chmod(0o755)
    return script


def test_around_a_launcher_ranks_on_other_hosts_are_measured(lab, mpi, remote_shell):
    loopback = [] if STACK else ["--mca", "oob_tcp_if_include", "lo"]  # Open MPI 5 refuses it
    options = {"openmpi": ["--mca", "plm_rsh_agent", remote_shell, "--mca", "btl", "self,tcp", "--mca",
                           "btl_tcp_if_include", "lo", *loopback, "-x", "HOME", "--map-by", "node", "--host"],
               "mpich": ["-launcher", "ssh", "-launcher-exec", remote_shell, "-localhost", "127.0.0.1", "-hosts"]}[mpi]
    lab.run(["jsirun", "--period=2ms", "--", tool("mpirun", mpi), *options, "left,right", "-np", 2,
             lab.build("steps.c", mpi=mpi)], UCX_TLS="sm,self")
    summary = lab.report("summary")
    assert shape(lab) == (1, 2, True) and summary["settings"]["period_s"] == 0.002
    assert [rank["host"] for rank in summary["per_rank"]] == ["left", "right"]
    assert sorted(file.name for file in lab.runs()[0].iterdir()) == ["left.jsi", "right.jsi"]


@needs_open_mpi
def test_hosts_whose_clocks_differ_are_aligned(lab):
    needs("unshare", "--uts", "--time", "--monotonic=1000", "true")
    shifted = lab.build("shifted_clock.c", "-shared", "-fPIC", compiler="cc")
    rank = f"jsirun --full -- {lab.build('steps.c')} 100 4"
    other_host = f"hostname ahead; CLOCK_AHEAD_S=300 LD_PRELOAD={shifted} exec {rank}"
    lab.run([tool("mpirun", "openmpi"), "-np", 1, *rank.split(), ":",
             "-np", 1, "unshare", "--uts", "--time", "--monotonic=1000", "sh", "-c", other_host])
    summary = lab.report("summary")
    assert summary["wall_s"] < max(rank["wall_s"] for rank in summary["per_rank"]) + 1
    first_half = "--until", f"{summary['wall_s'] / 2}s", "--ranks=1"
    early = lab.report("summary", *first_half)
    assert 0 < by("name", early["calls"])["MPI_Allreduce"]["count"] <= 100
    assert "heavy" in by("name", lab.report("hotspots", *first_half)["functions"])


def test_a_moved_installation_and_its_output_may_have_any_path(lab):
    home = lab.folder / "my tools: café"
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, home / part)
    lab.run([tool("mpirun", MPIS[0]), "-np", 2, home / "bin/jsirun", "-o", "größe: a b", lab.build("steps.c")])
    assert shape(lab, "größe: a b") == (1, 2, True)


def test_files_respect_the_umask_and_hold_no_environment(lab):
    lab.run(["sh", "-c", "umask 027; exec jsirun true"], SECRET_TOKEN="swordfish")
    modes = [stat.S_IMODE(os.stat(path).st_mode) for path in (lab.runs()[0], *lab.runs()[0].iterdir())]
    assert modes == [0o750, 0o640] and "swordfish" not in lab.records(0)


def settings(lab, *options, **variables):
    lab.run(["jsirun", *options, "--", "true"], **variables)
    return lab.report("summary")["settings"]


def test_a_flag_beats_its_variable_and_an_empty_variable_is_unset(lab):
    assert settings(lab, "--period", "5 MS", JSI_SAMPLE_PERIOD="9ms")["period_s"] == 0.005
    assert settings(lab, JSI_SAMPLE_PERIOD=" 9000µs\r")["period_s"] == 0.009
    assert settings(lab, JSI_SAMPLE_RANKS=" 0, 3\r")["sample_ranks"] == "0, 3"
    assert settings(lab, JSI_SAMPLE_PERIOD="")["period_s"] == 0.001
    assert settings(lab, "--no-backtrace", JSI_SAMPLE_BACKTRACE="yes")["backtrace"] is False
    assert settings(lab, "--promote", "off")["promote"] is False


def test_mstoolkits_spellings_work_or_name_ours(lab):
    given = settings(lab, "--enable_sample", "--samp_interval", "0.01", "-samp_ratio", "50", JSI_ENABLE_BACKTRACE="1")
    assert (given["period_s"], given["backtrace"]) == (0.01, True)
    assert "--window" in lab.run(["jsirun", "--window_enable", "3", "true"], status=125).stderr


@pytest.mark.parametrize("option", [["--pmu=off"], ["--pmu", "off"], ["--no-pmu"], ["--pmu=0"]])
def test_pmu_can_be_turned_off(lab, option):
    lab.run(["jsirun", *option, "--", "true"], JSI_COLLECT_PMU_EVENT="perf::PAGE-FAULTS")
    assert lab.report("summary")["per_rank"][0]["counters"] == {}


@pytest.mark.parametrize("option, loaded", [("--gpu", True), ("--no-gpu", False)])
def test_the_device_library_is_loaded_only_when_asked_for(lab, option, loaded):
    assert ("libjsi-devices" in lab.run(["jsirun", option, "cat", "/proc/self/maps"]).stdout) == loaded


@pytest.mark.parametrize("option, hint", [
    ("--period=1", "--period=1ms"), ("--sample-ranks=0.05", "--sample-ranks=5%"), ("--window=2s/1s", "--window="),
    ("--max-size=10", "--max-size="), ("--peroid=1ms", "--period"), ("--events=NO_SUCH_EVENT", "--events="),
    ("--trigger=perf::PAGE-FAULTS", "--trigger="), ("--out=/proc/nowhere", "--out"), ("--full=maybe", "--full=")])
def test_wrong_options_are_refused_with_an_example_before_the_program_starts(lab, option, hint):
    done = lab.run(["jsirun", option, "--", "touch", "started"], status=125)
    assert hint in done.stderr and not (lab.folder / "started").exists()


def test_programs_that_cannot_start_have_their_own_statuses(lab):
    lab.run(["jsirun", "./absent"], status=127)
    lab.run(["jsirun", "/etc/passwd"], status=126)
    lab.run(["jsirun"], status=125)
    assert lab.runs() == []


def test_misspelt_variables_and_absent_ranks_get_a_warning(lab):
    done = lab.profile(2, "--sample-ranks=1,5-6", lab.build("steps.c"), JSI_SAMPLE_PEROID="1ms")
    assert done.stderr.count("Did you mean JSI_SAMPLE_PERIOD?") == 1 and "lists 5-6" in done.stderr


def test_the_manual_lists_every_option_and_variable_in_the_help(lab):
    manual = (ROOT / "docs/options.md").read_text()
    rows = [line.split() for line in lab.run(["jsirun", "--help"]).stdout.splitlines() if "; default" in line]
    names = [word.strip("(;") for row in rows for word in row if word.startswith(("--", "(JSI_"))]
    assert len(names) > 20 and [name for name in names if f"`{name}" not in manual] == []
