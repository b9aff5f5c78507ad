"""Jobs that are measured through the site's variables, and the store that they share."""
import os
import re
import shutil
import subprocess

import pytest

from lab import BUILD, MPIS, PYTHON, eventually, kill_job, needs, tool

OTHER = 61001


def mpirun(ranks, *program, mpi=MPIS[0]):
    return [tool("mpirun", mpi), "-np", ranks, *program]


def site(lab, *lines, store="store"):
    (lab.folder / "store").mkdir(exist_ok=True)
    (lab.folder / "store").chmod(0o1777)
    (lab.folder / "jsi.conf").write_text("\n".join([f"store = {lab.folder / store}", *lines]))
    printed = lab.run(["jsirun", "--site-env"], JSI_CONFIG="jsi.conf").stdout
    return dict(line.split("=", 1) for line in printed.splitlines())


def jobs(lab, *options):
    return lab.report("jobs", *options, of="store")["jobs"]


def test_a_job_is_measured_with_nothing_typed_and_nothing_printed(lab, mpi):
    variables = site(lab, "\ufeff # typed by hand\r", "  Keep_Arguments = 'off'  # no arguments\r", "", "--PERIOD=2 ms")
    done = lab.run(mpirun(2, lab.build("rounds.c", mpi=mpi), 20, "confidential", mpi=mpi), **variables,
                   SLURM_JOB_ID="4711", SLURM_JOB_PARTITION="short", HYDRA_BOOTSTRAP="fork", HYDRA_RMK="user",
                   OMPI_MCA_ras="^slurm", OMPI_MCA_plm="^slurm")
    assert (done.stdout, done.stderr) == ("2 ranks\n", "")
    job, = jobs(lab)
    assert (job["program"], job["job_id"], job["partition"], job["rank_count"]) == ("rounds", "4711", "short", 2)
    summary = lab.report("summary", "--job", "4711", of="store")
    assert summary["complete"] and summary["settings"]["period"] == "2 ms" and "confidential" not in summary["command"]
    assert (lab.folder / f"store/user-{os.getuid()}").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("line, variable", [("exclude = a.out, round*", {}), ("exclude = /*/rounds", {}),
                                            ("min-length = 1min", {}), ("disable = yes", {}),
                                            ("", {"JSI_DISABLE": "1"})])
def test_what_is_left_alone_leaves_nothing(lab, line, variable):
    assert lab.run(mpirun(2, lab.build("rounds.c"), 100), **site(lab, line), **variable).stdout == "2 ranks\n"
    assert not list((lab.folder / "store").iterdir())


def test_a_job_that_outlasts_the_least_length_is_whole(lab):
    lab.run(mpirun(2, lab.build("rounds.c"), 250), **site(lab, "min-length = 1.5s"))
    summary = lab.report("summary", of="store")
    assert summary["complete"] and {call["name"]: call["count"] for call in summary["calls"]}["MPI_Allreduce"] == 500


def test_wrong_settings_are_named_by_the_check_and_stop_no_job(lab):
    variables = site(lab, "period = soon", "colour = red", "just words")
    done = lab.run(mpirun(2, lab.build("rounds.c"), 5), **variables, JSI_SAMPLE_RANKS="0.5")
    assert not done.stderr and len(jobs(lab)) == 1
    assert re.findall(r"jsi.conf, line (\d)", lab.run(["jsirun", "--check"], **variables).stdout) == ["2", "3", "4"]
    assert lab.run(["jsirun", "true"], **variables).stderr.count("warning") == 1


def test_a_mistyped_wish_for_privacy_stores_no_arguments(lab):
    lab.run(mpirun(1, lab.build("rounds.c"), 5, "private"), **site(lab, "keep-arguments = nope"))
    assert "private" not in lab.report("summary", of="store")["command"]


def test_no_thread_of_ours_reserves_an_arena_of_64_mib(lab):
    command = mpirun(2, lab.build("resources.c"), "prints_address_space")
    plain, measured = (max(map(int, lab.run(command, **variables).stdout.split())) for variables in ({}, site(lab)))
    assert 0 < measured - plain < 48 << 10


def test_a_missing_store_is_not_made(lab):
    done = lab.run(mpirun(2, lab.build("rounds.c"), 5), **site(lab, store="unmounted"))
    assert (done.stdout, done.stderr) == ("2 ranks\n", "") and not (lab.folder / "unmounted").exists()


def test_other_processes_have_no_thread_and_behave_as_before(lab):
    variables = site(lab)
    (lab.folder / "asan.c").write_text("int main(void) { return 7; }")
    script = ("cc -fsanitize=address asan.c -o asan; ASAN_OPTIONS=detect_leaks=0 ./asan; echo $?; "
              f"ls /proc/self/task | wc -l; {PYTHON} -c 'import os; print(len(os.listdir(\"/proc/self/task\")))'")
    done = lab.run(["sh", "-c", script], **variables)
    assert (done.stdout, done.stderr) == ("7\n1\n1\n", "") and not list((lab.folder / "store").iterdir())


def test_jsirun_keeps_its_own_folder_and_takes_the_files_settings(lab):
    lab.profile(2, "--seed=5", lab.build("rounds.c"), 5, **site(lab, "seed = 3", "period = 2ms", "min-length = 1h"))
    settings = lab.report("summary")["settings"]
    assert (settings["seed"], settings["period"]) == ("5", "2ms") and not jobs(lab)


def test_a_relative_folder_stays_where_it_was_when_the_program_moves(lab):
    (lab.folder / "case").mkdir()
    library = lab.build("wandering.c", "-DLIBRARY", "-shared", "-fPIC")
    lab.run(mpirun(2, lab.build("wandering.c"), library, "case"), **site(lab), JSI_MEASUREMENT_DIR="measurement")
    assert lab.report("summary")["complete"] and not list((lab.folder / "case").iterdir())


def test_another_thread_may_be_loading_a_library_as_the_measurement_begins(lab, mpi):
    library = lab.build("slow_loading.c", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-z,now,-z,relro", compiler="cc")
    lab.run(mpirun(1, lab.build("slow_loading.c", "-rdynamic", mpi=mpi), library, mpi=mpi), **site(lab))
    assert len(jobs(lab)) == 1


def test_the_module_file_sets_what_jsirun_prints(lab):
    needs("modulecmd", "sh", "--version")
    site(lab)
    script = f'eval "$(modulecmd sh load {BUILD}/share/jsi/modulefiles/jsi)"; exec "$@"'
    lab.run(["sh", "-c", script, "sh", *mpirun(2, lab.build("rounds.c"), 5)], JSI_CONFIG=str(lab.folder / "jsi.conf"))
    assert len(jobs(lab)) == 1


@pytest.mark.parametrize("through", ["site", "jsirun"])
def test_more_ranks_on_a_host_make_no_more_folders(lab, through):
    needs("strace", "true")
    program = [lab.build("rounds.c"), 20]
    lab.run(["strace", "-f", "-o", "calls", "-e", "trace=mkdir,rmdir", "env",
             *(f"{name}={value}" for name, value in site(lab).items() if through == "site"),
             *mpirun(6, *(["jsirun", "-o", "store"] if through == "jsirun" else []), *program)])
    assert len(re.findall(r'dir\("[^"]*/store', (lab.folder / "calls").read_text())) <= 8
    assert lab.report("summary", of="store")["complete"]


@pytest.mark.skipif(os.getuid() != 0, reason="it makes files of other users")
def test_no_user_can_block_or_forge_anothers_runs(lab):
    variables, store = site(lab), lab.folder / "store"
    (store / "user-0").mkdir(mode=0o777)
    os.chown(store / "user-0", OTHER, OTHER)
    lab.run(mpirun(1, lab.build("rounds.c"), 5), **variables)
    own, = jobs(lab)
    assert "/user-0.2/" in own["run"] and own["user"] == "root"
    log, = (lab.folder / own["run"]).glob("*.jsi")
    for name, make in {"run-link": lambda path: path.symlink_to(log), "run-pipe": os.mkfifo,
                       "run-hard": lambda path: os.link(log, path)}.items():
        (store / "user-0" / name).mkdir()
        make(store / "user-0" / name / "host.jsi")
        os.chown(store / "user-0" / name, OTHER, OTHER)
    (store / "user-0/run-elsewhere").symlink_to(log.parent)
    report = lab.report("jobs", of="store")
    assert [job["run"] for job in report["jobs"]] == [own["run"]]
    assert "3 runs could not be read" in report["warnings"][0]


def test_pruning_keeps_rows_and_running_jobs(lab):
    variables, program = site(lab), lab.build("rounds.c")
    lab.run(mpirun(2, program, 5), **variables)
    running = lab.start(mpirun(1, program, 100000), **variables)
    before = eventually(lambda: len(found := jobs(lab)) == 2 and found)
    rehearsal = lab.report("prune", "--max-size=0B", "--dry-run", of="store")
    assert lab.report("summary", of=before[1]["run"])["complete"]
    done = lab.report("prune", "--max-size=0B", of="store")
    assert [[row["run"] for row in done[key]] for key in ("running", "pruned")] == [[job["run"]] for job in before]
    assert rehearsal["pruned"] == done["pruned"] and os.listdir(lab.folder / before[1]["run"]) == ["job.row"]
    assert not lab.report("prune", "--older-than=1d", of="store")["running"]
    kill_job(running)
    shutil.rmtree(lab.folder / "cache")
    assert jobs(lab)[1] == before[1]
    assert "pruned" in lab.run(["jsireport", "summary", before[1]["run"]], status=1).stderr


def test_a_running_job_traces_on_demand_and_can_be_watched(lab):
    job = lab.start(mpirun(2, lab.build("rounds.c"), 100000), **site(lab, "sample-ranks = none", "promote = off"))
    eventually(lambda: (report := lab.report_so_far("summary", of="store")) and report["ranks_read"] == 2)
    watcher = lab.start(["jsireport", "status", "--watch", "store"])
    lab.run(["jsireport", "trace", "--ranks=1", "--for=1s", "store"])
    events = eventually(lambda: (rows := [row["events"]
                                          for row in lab.report("summary", of="store")["per_rank"]])[1] and rows)
    assert events[0] == 0
    kill_job(job)
    assert watcher.wait(60) == 0
    assert re.fullmatch(r"(?s)The job is running.*The job was cut short.*", watcher.out.read_text())
    assert "not running" in lab.run(["jsireport", "trace", "--ranks=1", "store"], status=1).stderr


def test_a_job_is_held_against_earlier_runs_of_the_same_work_alone(lab):
    program = lab.build("rounds.c")
    for _ in range(3):
        lab.profile(1, "", program, 30)
    lab.profile(1, "", program, 30, PAUSE_MS="80")
    past = lab.report("anomalies")["past"]
    assert (past["runs"], past["is_slower"], past["part"]) == (3, True, "asleep")
    assert "slower than 3 earlier ones" in lab.run(["jsireport", "summary", "measurement"]).stdout
    lab.profile(1, "", program, 31, PAUSE_MS="80")
    assert lab.report("anomalies")["past"] is None


def test_the_bad_hosts_of_a_month_are_found(lab):
    bad = set(lab.run([BUILD / "bench/month", "store", 10000, 200, 1]).stdout.split())
    suspects = lab.run(["jsireport", "hosts", "--format=slurm", "store"]).stdout.strip().split(",")
    assert bad <= set(suspects) and len(suspects) <= len(bad) + 1
    hosts = {host["host"]: host for host in lab.report("hosts", of="store")["hosts"]}
    assert [(hosts[name]["causes"][0], hosts[name]["trend"]) for name in ("node0130", "node0150")] == [
        ("memory", "rising"), ("network", "falling")]
    assert all(job["program"] == "program10" for job in jobs(lab, "--program=PROGRAM10", "--host= node0007 "))
    assert len(jobs(lab, "--since=3d")) + len(jobs(lab, "--before=3d")) == pytest.approx(10000, abs=20)
    metrics = lab.run(["jsireport", "hosts", "--format=prometheus", "store"]).stdout
    assert 'jsi_host_suspect{host="node0010"} 1\n' in metrics
    needs("promtool", "--version")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
