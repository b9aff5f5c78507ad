"""The monitor that reads the devices of a job without --gpu, against a stand-in for NVML."""
from pathlib import Path

import pytest

from lab import PYTHON, by, eventually, needs

USE_DEVICE = """import ctypes, os, signal, sys, time
signal.signal(signal.SIGCHLD, lambda *_: os._exit(9))
open("users2", "a").write(f"{os.getpid()} {40 << 30}\\n")
open("users0", "a").write(f"{os.getpid()} {500 << 20}\\n")
ctypes.CDLL("./libcuda.so.1")
while not os.path.exists("nvml_starts"):
    time.sleep(0.01)
def prepare_input(until):
    while time.monotonic() < until:
        pass
prepare_input(time.monotonic() + float(sys.argv[1]))
assert "libnvidia-ml" not in open("/proc/self/maps").read()
try:
    sys.exit(f"found the child {os.waitpid(-1, os.WNOHANG | 0x40000000)}")  # __WALL
except ChildProcessError:
    pass
"""


@pytest.fixture(autouse=True)
def driver(lab, nvml):
    (lab.folder / "libcuda.so.1").symlink_to(lab.build("gpu_runtime.c", "-shared", "-fPIC", compiler="cc"))


def monitors(lab):
    return (lab.folder / "nvml_starts").read_text().split()


def has_ended(pid):
    try:
        return not Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return True


def test_ranks_that_share_a_device_share_one_monitor_that_ends_with_them(lab):
    lab.profile(2, "", PYTHON, "-c", "from mpi4py import MPI\n" + USE_DEVICE, 4)
    report = lab.report("kernels")
    assert [row["rank"] for row in sorted(report["devices"], key=lambda row: row["rank"])] == [0, 1]
    for row in report["devices"]:
        assert row["name"] == "Fast 9000 (0000:B2:00.0, GPU-02122232-4252-6272-8292-a2b2c2d2e2f2)"
        assert (row["clock_mhz"], row["temperature_c"], row["power_w"], row["throttled_s"]) == (1800, 60, 300, 0)
        assert row["energy_j"] == pytest.approx(300 * (row["busy_s"] + row["idle_s"]), rel=0.1)
    assert (report["recorded"], report["estimated"], report["idle_share"]) == (False, True, pytest.approx(0.1))
    assert "idle_device" not in by("kind", lab.report("anomalies")["bottlenecks"])
    monitor, = monitors(lab)
    eventually(lambda: has_ended(monitor))


def test_a_device_that_idles_is_a_bottleneck_with_the_hosts_code(lab):
    (lab.folder / "idle2").touch()
    lab.run(["jsirun", PYTHON, "-c", USE_DEVICE, 6])
    assert by("kind", lab.report("anomalies")["bottlenecks"])["idle_device"]["function"] == "prepare_input"


@pytest.mark.parametrize("trouble", ["nvml_crashes", "nvml_hangs"])
def test_a_broken_driver_leaves_the_job_alone(lab, trouble):
    (lab.folder / trouble).touch()
    lab.run(["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh", "jsirun", PYTHON, "-c", USE_DEVICE, 1.5])
    (lab.folder / trouble).unlink()
    assert lab.report("summary")["complete"] and not lab.report("kernels")["devices"]
    assert len(monitors(lab)) <= 3 and not list(lab.folder.glob("core*"))
    eventually(lambda: all(map(has_ended, monitors(lab))))


def test_a_monitor_that_keeps_failing_is_reported(lab):
    (lab.folder / "nvml_crashes").touch()
    lab.start(["jsirun", PYTHON, "-c", USE_DEVICE, 100])
    eventually(lambda: any("were not read" in warning
                           for warning in (lab.report_so_far("summary") or {}).get("warnings", [])))


def test_a_launcher_that_adopts_orphans_gets_none(lab):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    needs(*container, "true")
    rank = "import ctypes, time; ctypes.CDLL('./libcuda.so.1'); time.sleep(1)"
    launcher = ("import os, sys\nos.environ.update(RANK='0', LOCAL_RANK='0', WORLD_SIZE='1')\n"
                f"os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, '-c', {rank!r}])\n"
                "os.wait()\ntry:\n    sys.exit(f'found {os.wait()}')\nexcept ChildProcessError:\n    pass")
    lab.run([*container, "jsirun", PYTHON, "-c", launcher])
    assert not (lab.folder / "nvml_starts").exists()


def test_a_program_under_threadsanitizer_can_still_start_threads(lab):
    program = lab.build("late_thread.c", "-fsanitize=thread", "-ldl", compiler="cc")
    needs(program)
    lab.run(["jsirun", program, "nvml_starts"], TSAN_OPTIONS="report_bugs=0")
