"""The checks that need a real GPU. tests/gpu runs them. Costs are printed, and never asserted."""
import os
import shutil
import subprocess

import pytest

from lab import PROGRAMS, by, eventually, json_lines, kill_job

TORCH = os.environ.get("JSI_TEST_TORCH")
needs_torch = pytest.mark.skipif(not TORCH, reason="JSI_TEST_TORCH names no Python with PyTorch for CUDA")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("gpu") / "real_gpu"
    subprocess.run([shutil.which("nvcc"), "-O2", "-g", "-arch=native", PROGRAMS / "real_gpu.cu", "-o", path],
                   check=True)
    return path


def training(ranks, mode):
    """From 2.30 on, NCCL lets two ranks share a device."""
    return ["env", "NCCL_MULTI_RANK_GPU_ENABLE=1", TORCH, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}",
            "--master-addr=127.0.0.1", PROGRAMS / "real_training.py", mode]


def compare(lab, command, key):
    for prefix in ([], ["jsirun", "--sample-ranks=none"], ["jsirun", "--gpu", "--sample-ranks=none"],
                   ["jsirun", "--gpu"]):
        print(f"\n{key} {json_lines(lab.run([*prefix, *command]).stdout)[0][key]:.4g}: {' '.join(prefix) or 'plain'}")
    assert lab.report("kernels")["kernels"]


def test_counts_and_times_are_those_of_cudas_events(lab, program):
    own, = json_lines(lab.run(["jsirun", "--gpu", program, "time"]).stdout)
    report = lab.report("kernels")
    spin = by("name", report["kernels"])["spin(long long)"]
    assert spin["count"] == 100 and spin["time_s"] == pytest.approx(own["spin_s"], rel=0.05)
    uuid = report["devices"][0]["name"].split()[-1].rstrip(")")
    assert uuid in lab.run(["nvidia-smi", "-L"]).stdout


def test_a_graphs_kernels_are_counted(lab, program):
    lab.run(["jsirun", "--gpu", program, "graph"])
    assert lab.report("kernels")["kernels"][0]["count"] == 100


def test_the_cost_of_a_launch(lab, program):
    compare(lab, [program, "cost"], "launch_us")


def test_many_launches_are_estimated_from_windows(lab, program):
    own, = json_lines(lab.run(["jsirun", "--gpu", program, "many", 20]).stdout)
    report = lab.report("kernels")
    assert report["estimated"] and report["kernels"][0]["count"] == pytest.approx(own["launches"], rel=0.15)


def test_the_device_is_read_by_default(lab, program):
    lab.run(["jsirun", program, "many", 6])
    device, = lab.report("kernels")["devices"]
    assert device["name"].split()[-1].rstrip(")") in lab.run(["nvidia-smi", "-L"]).stdout
    assert device["clock_mhz"] > 0 and device["power_w"] > 0 and device["idle_share"] < 0.5


def test_a_planted_slow_kernel(lab, program):
    lab.run(["jsirun", "--gpu", program, "slow"])
    worst = lab.report("anomalies")["anomalies"][0]
    assert (worst["cause"], worst["kernel"]) == ("device", "spin(long long)")
    assert lab.report("kernels")["devices"][0]["clock_mhz"] > 0


def test_a_killed_job_keeps_its_kernels(lab, program):
    job = lab.start(["jsirun", "--gpu", program, "hang"])
    eventually(lambda: sum(row["count"] for row in (lab.report_so_far("kernels") or {}).get("kernels", [])) >= 10)
    kill_job(job)
    assert lab.report("kernels")["kernels"][0]["count"] >= 10


@needs_torch
def test_the_cost_of_a_training_step(lab):
    compare(lab, training(1, "none"), "step_s")


@needs_torch
def test_torchs_profiler_works_under_it(lab):
    assert json_lines(lab.run(["jsirun", "--gpu", *training(1, "profiler")]).stdout)[0]["profiled_kernels"] > 0


@needs_torch
@pytest.mark.parametrize("options", [[], ["--gpu"]])
def test_an_nccl_straggler(lab, options):
    lab.run(["jsirun", *options, *training(2, "slow")])
    assert any(each["ranks"] == [1] and "augment" in (each["function"] or "")
               for each in lab.report("anomalies")["anomalies"])


@needs_torch
def test_an_nccl_hang(lab):
    lab.start(["jsirun", *training(2, "hang")])
    status = eventually(lambda: (report := lab.report_so_far("status")) and report["unentered"] and report)
    assert status["suspects"] == [1] and status["per_rank"][1]["function"] == "lose_the_way"
