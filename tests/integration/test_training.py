"""Ranks without MPI: torchrun's workers, Gloo in the PyTorch that JSI_TEST_TORCH names, and a stand-in for NCCL."""
import os

import pytest

from lab import PROGRAMS, PYTHON, by, counted, eventually, line_of, needs

TORCH = os.environ.get("JSI_TEST_TORCH")
WORKERS = """for rank in 0 1; do
    RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=29500 "$@" &
done; wait"""


def workers(*command):
    """A launcher that does what torchrun does."""
    return ["sh", "-c", WORKERS, "launcher", *command]


@pytest.fixture
def training(lab):
    runtime = lab.build("gpu_runtime.c", "-shared", "-fPIC", compiler="cc")
    (lab.folder / "libcudart.so.13").symlink_to(runtime)
    (lab.folder / "libcuda.so.1").symlink_to(lab.build("gpu_runtime.c", "-shared", "-fPIC", "-O1", compiler="cc"))
    nccl = lab.build("nccl.c", "-shared", "-fPIC", "-L.", "-l:libcudart.so.13", "-ldl", compiler="cc")
    return ["env", f"LD_LIBRARY_PATH={lab.folder}", PYTHON, PROGRAMS / "gpu_training.py", nccl]


@pytest.mark.parametrize("around", ["launcher", "worker"])
def test_workers_are_one_run_and_their_children_no_ranks(lab, around):
    worker = [PYTHON, "-c",
              "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import time; time.sleep(1)'])"]
    lab.run(["jsirun", *workers(*worker)] if around == "launcher" else workers("jsirun", *worker))
    summary = lab.report("summary")
    assert (len(lab.runs()), summary["rank_count"], summary["complete"]) == (1, 2, True)
    assert "subprocess" in summary["command"]


def test_a_second_job_at_the_same_port_is_a_second_run(lab):
    for _ in range(2):
        lab.run(["jsirun", *workers(PYTHON, "-c", "pass")])
    assert [lab.report("summary", of=run)["ranks_read"] for run in lab.runs()] == [2, 2]


def test_a_host_that_replaces_another_joins_the_new_attempt(lab):
    needs("unshare", "--uts", "true")
    for hosts in "ab", "ac", "da":
        for place, host in enumerate(hosts):
            on_host = ["unshare", "--uts", "sh", "-c", f'hostname {host}; exec "$@"', "sh"]
            lab.run([*on_host, "jsirun", PYTHON, "-c", "pass"],
                    RANK=str(place), GROUP_RANK=str(place), LOCAL_RANK="0", WORLD_SIZE="2", GROUP_WORLD_SIZE="2",
                    MASTER_ADDR="localhost", MASTER_PORT="29500", TORCHELASTIC_RUN_ID="none")
    assert sorted("".join(rank["host"] for rank in lab.report("summary", of=run)["per_rank"])
                  for run in lab.runs()) == ["ab", "ac", "da"]


def test_a_site_gives_workers_the_nccl_plugin(lab, training):
    (lab.folder / "store").mkdir()
    (lab.folder / "jsi.conf").write_text(f"store = {lab.folder}/store")
    variables = lab.run(["jsirun", "--site-env"], JSI_CONFIG="jsi.conf").stdout.splitlines()
    lab.run(["env", *variables, *workers(*training, "none", 5)])
    job, = lab.report("jobs", of="store")["jobs"]
    assert counted(lab.report("summary", of=job["run"]))["ncclAllReduce"] == (10, 10 * 2000)


def test_a_worker_that_fails_is_named_with_its_status(lab):
    lab.run(["jsirun", *workers(PYTHON, "-c", "import os, sys; sys.exit(3 * int(os.environ['RANK']))")])
    assert [rank["code"] for rank in lab.report("status")["per_rank"]] == [None, 3]
    lead = lab.run(["jsireport", "status", "measurement"]).stdout.splitlines()[0]
    assert "The job failed" in lead and "rank 1" in lead and "exit status 3" in lead
    summary = lab.report("summary")
    assert summary["complete"] and any("status other than 0" in warning for warning in summary["warnings"])


def test_a_worker_may_start_mpi_too(lab):
    lab.run(["jsirun", *workers(PYTHON, "-c", "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()")])
    assert len(lab.runs()) == 1 and counted(lab.report("summary"))["MPI_Barrier"] == (2, 0)


def test_it_says_so_where_the_children_are_not_measured(lab):
    busy = "import time\nwhile time.process_time() < 0.8: pass"
    assert "only sh itself was measured" in lab.run(["jsirun", "sh", "-c", f"{PYTHON} -c '{busy}'; true"]).stderr
    assert any("only sh itself" in warning for warning in lab.report("summary")["warnings"])


@pytest.mark.parametrize("options", ["", "--gpu --full"])
def test_nccls_operations_are_counted_on_every_rank(lab, training, options):
    lab.run(["jsirun", *options.split(), *workers(*training, "none", 50)])
    summary = lab.report("summary")
    calls = counted(summary)
    assert {name: calls[name] for name in calls if name.startswith("nccl")} == {
        "ncclAllReduce": (100, 100 * 2000), "ncclReduceScatter": (100, 100 * 80), "ncclBroadcast": (2, 100),
        "ncclSend": (1, 50), "ncclRecv": (1, 0)}
    assert (by("name", summary["calls"])["ncclAllReduce"]["time_s"] is None) == (not options)
    comm = lab.report("comm")
    assert [(pair["src"], pair["dst"], pair["bytes"]) for pair in comm["pairs"]] == [(0, 1, 50)]
    if options:
        assert by("call", comm["sites"])["ncclAllReduce"]["location"]["line"] == line_of("gpu_training.py", "AllReduce")
    else:
        assert calls["waiting for CUDA"] == (102, None) and summary["time"]["waiting_for_device_s"] > 0


@pytest.mark.parametrize("options", ["", "--gpu"])
def test_the_rank_that_the_others_wait_for_is_named(lab, training, options):
    lab.run(["jsirun", "--sample-ranks=all", "--window=all", *options.split(), *workers(*training, "slow", 400)])
    found = [(each["ranks"], each["function"]) for each in lab.report("anomalies")["anomalies"]]
    assert ([1], "augment") in found
    if options:
        worst = lab.report("waits")["waits"][0]
        assert (worst["pattern"], worst["rank"], worst["caused_by"]) == ("wait_at_nxn", 0, 1)


@pytest.mark.parametrize("options", ["", "--gpu"])
def test_a_hang_names_the_collective_and_who_has_not_entered_it(lab, training, options):
    lab.start(["jsirun", *options.split(), *workers(*training, "hang", 50)])
    status = eventually(lambda: (report := lab.report_so_far("status")) and report["state"] == "hung" and report)
    assert status["unentered"] == [{"ranks": [1], "call": "ncclAllReduce", "number": 1 + 2 * 7 + 1,
                                    "communicator": 0xd5667788, "size": 2, "entered_ranks": [0]}]
    assert status["suspects"] == [1] and status["per_rank"][1]["function"] == "lose_the_way"


@pytest.mark.usefixtures("nvml")
def test_the_hot_device_is_named_though_all_ranks_wait_alike(lab, training):
    lab.run(["jsirun", *workers(*training, "hot", 600)])
    worst = next(each for each in lab.report("anomalies")["anomalies"] if each.get("device"))
    assert (worst["ranks"], worst["cause"], worst["throttle_reasons"]) == ([1], "device", ["too_hot"])
    assert "0000:B3:00.0, GPU-0313" in worst["device"] and "held down by its heat" in worst["headline"]
    assert sorted((row["rank"], row["name"].split("GPU-")[1][:2]) for row in lab.report("kernels")["devices"]) == [
        (0, "00"), (1, "03")]
    assert len((lab.folder / "nvml_starts").read_text().split()) == 1


def test_the_users_own_plugin_stays(lab):
    show = ["jsirun", "sh", "-c", "echo ${NCCL_PROFILER_PLUGIN-unset}"]
    assert lab.run(show, NCCL_PROFILER_PLUGIN="inspector").stdout == "inspector\n"
    (lab.folder / ".nccl.conf").write_text("NCCL_PROFILER_PLUGIN=inspector\n")
    assert lab.run(show, HOME=str(lab.folder)).stdout == "unset\n"


def test_an_mpi_ranks_waiting_for_its_device_is_not_computing(lab, training):
    script = ("import ctypes, sys, threading\nfrom mpi4py import MPI\nlibrary = ctypes.CDLL(sys.argv[1])\n"
              "pending = ctypes.c_int.in_dll(library, 'pretend_pending')\npending.value = 1\n"
              "threading.Timer(1, setattr, (pending, 'value', 0)).start()\nlibrary.pretend_wait(None)")
    lab.profile(1, "", *training[:3], "-c", script, training[-1])
    time = lab.report("summary")["time"]
    assert time["waiting_for_device_s"] + time["waiting_for_cpu_s"] > 0.8
    assert time["waiting_for_device_s"] > time["running_s"]


@pytest.mark.skipif(not TORCH, reason="JSI_TEST_TORCH names no Python with PyTorch")
def test_gloo_under_torchrun_with_a_restart(lab):
    lab.run(["jsirun", TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1",
             "--max-restarts=1", PROGRAMS / "gloo_training.py", "fails once"], GLOO_SOCKET_IFNAME="lo")
    assert [lab.report("summary", of=run)["ranks_read"] for run in lab.runs()] == [2, 2]
    calls = counted(lab.report("summary"))
    assert calls["DistributedDataParallel.backward"] == calls["torch.distributed.all_reduce"] == (40, None)
    site = by("call", lab.report("comm")["sites"])["DistributedDataParallel.backward"]
    assert site["location"]["line"] == line_of("gloo_training.py", "backward")


@pytest.mark.skipif(not TORCH, reason="JSI_TEST_TORCH names no Python with PyTorch")
def test_gloo_with_a_straggler_a_timeout_and_a_failure(lab):
    lab.run(["jsirun", "--full", TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1",
             PROGRAMS / "gloo_straggler.py"], status=1, GLOO_SOCKET_IFNAME="lo")
    waits = [wait for wait in lab.report("waits")["waits"] if wait["call"].endswith("all_reduce")]
    assert (waits[0]["rank"], waits[0]["caused_by"], waits[0]["basis"]) == (0, 1, "estimated")
    assert waits[0]["time_s"] > 1.5
    assert by("name", lab.report("summary")["calls"])["torch.distributed.broadcast"]["time_s"] < 3 + 6 - 1
    assert "idle_threads" not in by("kind", lab.report("anomalies")["bottlenecks"])
    assert "rank 0" in lab.run(["jsireport", "status", "measurement"]).stdout.splitlines()[0]
