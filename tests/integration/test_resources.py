"""JSI takes none of the program's descriptors and little of its address space, and speaks only where that is safe."""
import shutil

import pytest

from lab import MPIS, PROGRAMS, counted, eventually, job, json_lines


def program(lab, mpi=MPIS[0]):
    return lab.build("resources.c", mpi=mpi)


def test_a_pipe_that_captured_the_start_reaches_its_end(lab, mpi):
    lab.profile(2, "", program(lab, mpi), "captures_stderr", mpi=mpi)


def test_the_first_stderr_reaches_its_end_when_the_program_closes_it(lab):
    command = " ".join(map(str, job(1, "", "sh", "-c", f"'{program(lab)} closes_stderr 2>&1 >&- | (cat; touch end)'")))
    lab.run(["sh", "-c", command])


@pytest.fixture
def on_unknown_mpi(lab):
    """A program whose first MPI call draws a warning."""
    (lab.folder / "program.c").write_text("""
        #include <fcntl.h>
        #include <unistd.h>
        int MPI_Init(void *, void *);
        int main(int count, char **words) {
            if (count > 1) close(2), open(words[1], O_WRONLY | O_CREAT, 0666);
            return MPI_Init(0, 0) != 7;
        }""")
    lab.run(["cc", "-shared", "-fPIC", PROGRAMS / "other_mpi.c", "-o", "libother.so"])
    lab.run(["cc", "program.c", "./libother.so", "-o", "program"])


def test_a_warning_stays_out_of_a_file_that_has_taken_the_place_of_stderr(lab, on_unknown_mpi):
    lab.run(["jsirun", "./program", "data"])
    assert (lab.folder / "data").read_text() == ""


@pytest.mark.parametrize("stderr", ["os.close(reader)", "fill()", "limit_file()"])
def test_a_warning_neither_kills_nor_blocks(lab, on_unknown_mpi, stderr):
    lab.run(["python3", "-c", f"""if True:
        import fcntl, os, resource, signal
        reader, writer = os.pipe()
        os.set_inheritable(reader, True)
        os.dup2(writer, 2)
        def fill(): os.write(2, bytes(fcntl.fcntl(2, fcntl.F_GETPIPE_SZ)))
        def limit_file():
            os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT), 2)
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        {stderr}
        for number in signal.SIGPIPE, signal.SIGXFSZ: signal.signal(number, signal.SIG_DFL)
        os.execvp("jsirun", ["jsirun", "./program"])"""])


@pytest.mark.parametrize("options", ["", "--full --memory --critical-path"])
def test_no_thread_of_ours_reserves_an_arena(lab, mpi, options):
    """The C library's allocator would reserve 64 MiB for each."""
    launch, scene = job(2, "", mpi=mpi)[:3], [program(lab, mpi), "prints_address_space"]
    plain, measured = (max(map(int, lab.run(command).stdout.split()))
                       for command in ([*launch, *scene], job(2, options, *scene, mpi=mpi)))
    assert 0 < measured - plain < 48 << 10


def test_calls_fit_on_a_small_stack(lab):
    depths, = json_lines(lab.profile(1, "--full", program(lab), "prints_stack_depth").stdout)
    assert depths["least_bytes"] <= 512 and depths["most_bytes"] <= 2048


def test_a_stall_during_the_start_loses_no_rank(lab):
    stall = lab.build("stalled_disk.c", "-shared", "-fPIC", compiler="cc")
    running = lab.start(job(2, "", "env", f"LD_PRELOAD_TOO={stall}", "sh", "-c",
                            f"LD_PRELOAD=$LD_PRELOAD:$LD_PRELOAD_TOO exec {program(lab)} starts_when_told"))
    eventually(lambda: lab.report_so_far("summary"))
    for made, awaited in ("stalled", "held"), ("go", "started"):
        (lab.folder / made).touch()
        eventually((lab.folder / awaited).exists)
    (lab.folder / "stalled").unlink()
    (lab.folder / "end").touch()
    assert running.wait(60) == 0 and "warning" not in running.err.read_text()
    summary = lab.report("summary")
    assert summary["complete"] and counted(summary)["MPI_Barrier"][0] == 60 and len(lab.runs()) == 1


def test_a_deleted_output_folder_gets_one_warning(lab):
    (lab.folder / "go").touch()
    running = lab.start(job(3, "", program(lab), "starts_when_told"))
    eventually(lambda: counted(lab.report_so_far("summary") or {"calls": []}).get("MPI_Barrier", [0])[0] == 90)
    (lab.folder / "measurement").rename(lab.folder / "going")
    shutil.rmtree(lab.folder / "going")
    (lab.folder / "end").touch()
    assert running.wait(60) == 0
    assert ["has been deleted" in line for line in running.err.read_text().splitlines() if "warning" in line] == [True]


def test_a_program_that_is_replaced_before_it_starts_mpi_keeps_its_path(lab):
    for name in "program", "copy":
        shutil.copy(program(lab), lab.folder / name)
    lab.profile(1, "", "./program", "is_replaced_on_disk")
    assert "/proc/self/exe" not in lab.records(0)
    assert "start" in [site["function"] for site in lab.report("comm")["sites"]]


@pytest.mark.parametrize("typed, stored", [
    (["--password=sword fish", "-n", "3"], "--password=*** -n 3"),
    (["--API-Key", "swordfish", "--keyframes", "7", "--max-tokens=9"], "--API-Key *** --keyframes 7 --max-tokens=9"),
    (["--header=Authorization: Bearer swordfish", "x"], "--header=Authorization: *** x"),
    (["get -H 'X-Api-Key: sword fish' x"], "get -H 'X-Api-Key: ***' x"),
    (["HF_TOKEN=swordfish", "key"], "HF_TOKEN=*** key"),
    (["--db", "postgres://me:sword@fish@db/x"], "--db postgres://***@db/x"),
    (["-u", "me:swordfish", "--user=me:fish", "-u", "run.py"], "-u me:*** --user=me:*** -u run.py"),
    (["https://host/get?a=1&token=swordfish"], "https://host/get?a=1&token=***"),
    (["run --secret 'sword fish' AWS_SECRET_ACCESS_KEY=fish x"], "run --secret *** AWS_SECRET_ACCESS_KEY=*** x"),
    (['{"password": "sword fish", "n": 1}'], '{"password": ***, "n": 1}')])
def test_secrets_on_the_command_line_are_not_stored(lab, typed, stored):
    lab.run(["jsirun", "--", "true", *typed])
    assert lab.report("summary")["command"] == f"true {stored}" and "fish" not in lab.records(0)
