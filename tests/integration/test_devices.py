"""jsirun --gpu and its reports: OpenCL on whichever device is there, and CUDA against a stand-in for CUPTI."""
import json
import re
from xml.etree import ElementTree

import pytest

from lab import BUILD, by, eventually, json_lines, needs

STEPS, BUFFER_BYTES = 20, 4096 * 4
DEVICE = "Fast 9000 (0000:b3:00.0, GPU-03132333-4353-6373-8393-a3b3c3d3e3f3)"


@pytest.fixture
def cuda(lab):
    """The program, and the variable that makes it find the stand-in."""
    if not (BUILD / "lib/jsi/libjsi-cuda.so").exists():
        pytest.skip("the CUDA back end was not built")
    folders = re.findall(r"^(?:CUPTI|CUDA)_INCLUDE_DIR:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    flags = [f"-I{folder}" for folder in folders]
    library = lab.build("cupti.c", "-shared", "-fPIC", "-DLIBRARY", *flags, compiler="cc")
    for major in range(12, 20):
        (lab.folder / f"libcupti.so.{major}").symlink_to(library)
    (lab.folder / "libcuda.so.1").symlink_to(lab.build("gpu_runtime.c", "-shared", "-fPIC", compiler="cc"))
    return lab.build("cupti.c", "-ldl", *flags, compiler="cc"), {"LD_LIBRARY_PATH": str(lab.folder)}


def device_events(lab, rank=0):
    """Begin, end and launch."""
    return [tuple(map(float, times))
            for times in re.findall(r"device_event (\S+) (\S+) launched=(\S+)", lab.records(rank))]


def test_every_rank_sums_and_only_selected_ones_trace(lab, opencl):
    lab.profile(2, "--gpu --sample-ranks=0 --promote=off --window=all --budget=off", opencl, "count")
    report = lab.report("kernels")
    kernels, transfers = by("name", report["kernels"]), by("direction", report["transfers"])
    assert {name: row["count"] for name, row in kernels.items()} == {"relax": 2 * STEPS, "shift": 4 * STEPS}
    assert {row["shape"] for row in kernels["shift"]["shapes"]} == {"4096 in 64", "2048 in 64"}
    assert kernels["relax"]["function"] == "launch"
    assert {name: row["bytes"] for name, row in transfers.items()} == {
        "to_device": 2 * STEPS * BUFFER_BYTES, "on_device": 2 * STEPS * 1000, "from_device": 2 * STEPS * 16 * 4 * 2}
    assert {row["call"]: row["count"] for row in report["waits"]} == {"clEnqueueReadBufferRect": 2 * STEPS,
                                                                      "clFinish": 2}
    assert sum(row["busy_s"] for row in report["devices"]) == pytest.approx(report["kernel_s"] + report["transfer_s"],
                                                                            rel=0.05)
    events = device_events(lab)
    assert len(events) == 7 * STEPS + 1 and not device_events(lab, 1)
    assert all(launched <= begin <= end for begin, end, launched in events)
    assert "takes the most device time" in lab.run(["jsireport", "kernels", "measurement"]).stdout


def test_stopped_time_is_not_idle_time(lab, opencl):
    lab.profile(1, "--gpu --start-stopped", opencl, "stop")
    (device,), (rank,) = lab.report("kernels")["devices"], lab.report("summary")["per_rank"]
    assert device["busy_s"] + device["idle_s"] == pytest.approx(rank["wall_s"], rel=0.05)


def test_exports_have_device_rows_and_arrows_from_launches(lab, opencl):
    lab.profile(2, "--gpu --full", opencl, "count")
    launches = 2 * 6 * STEPS
    lab.run(["jsireport", "export", "--format=perfetto", "-o", "trace.json", "measurement"])
    events = json.loads((lab.folder / "trace.json").read_text())["traceEvents"]
    rows = {event["tid"]: event["args"]["name"] for event in events if event.get("name") == "thread_name"}
    tails, heads = (by("id", [event for event in events if event.get("cat") == "launch" and event["ph"] == phase])
                    for phase in "sf")
    assert len(tails) == launches and tails.keys() == heads.keys()
    for key, tail in tails.items():
        assert rows[tail["tid"]].startswith("device calls") and rows[heads[key]["tid"]].startswith("device 0")
        assert tail["ts"] <= heads[key]["ts"]

    lab.run(["jsireport", "export", "--format=graphml", "--slice=1h", "-o", "graph.xml", "measurement"])
    edges = [{data.get("key"): data.text for data in edge}
             for edge in ElementTree.parse(lab.folder / "graph.xml").iterfind(".//{*}edge")]
    assert sum(int(edge["count"]) for edge in edges if edge["kind"] == "launch") == launches

    needs("otf2-print", "--version")
    lab.run(["jsireport", "export", "--format=otf2", "-o", "otf2", "measurement"])
    listing = lab.run(["otf2-print", "-A", "--warnings-as-errors", "otf2/traces.otf2"]).stdout
    assert "ACCELERATOR_STREAM" in listing and "INVALID" not in listing
    assert [listing.count(f"THREAD_TASK_{step} ") for step in ("CREATE", "SWITCH", "COMPLETE")] == [launches] * 3


def test_the_program_gets_the_same_answers_and_no_added_wait(lab, opencl):
    assert lab.run(["jsirun", "--gpu", opencl, "ask"]).stdout == lab.run([opencl, "ask"]).stdout
    assert by("name", lab.report("kernels")["kernels"])["shift"]["count"] == 201


def test_a_kernels_time_is_the_one_that_the_program_reads(lab, opencl):
    own, = json_lines(lab.run(["jsirun", "--gpu", opencl, "time"]).stderr)
    assert lab.report("kernels")["kernels"][0]["time_s"] == pytest.approx(own["relax_s"], abs=1e-8)


def test_a_planted_slowdown_is_blamed_on_the_device(lab, opencl):
    lab.profile(2, "--gpu", opencl, "slow", POCL_MAX_PTHREAD_COUNT="1")
    found = [row for row in lab.report("anomalies")["anomalies"] if 1 in row["ranks"]]
    assert ("device", "relax") in [(row["cause"], row.get("kernel")) for row in found], found
    slowest = by("rank", lab.report("variance")["devices"])[1]
    assert slowest["kernel"] == "relax" and min(filter(None, slowest["speed"])) < 0.5


def test_waiting_for_a_device_is_not_time_in_mpi(lab, opencl):
    lab.profile(1, "--gpu --full", opencl, "slow", POCL_MAX_PTHREAD_COUNT="1")
    lab.run(["jsireport", "export", "--format=folded", "-o", "stacks", "measurement"])
    assert any("slow_down" in line and "pocl" in line for line in (lab.folder / "stacks").read_text().splitlines())


def test_without_a_device_it_warns_and_runs_on(lab):
    done = lab.run(["jsirun", "--gpu", "sh", "-c", "exit 3"], status=3, OCL_ICD_VENDORS=str(lab.folder / "none"))
    assert "--gpu saw no device work" in done.stderr
    report = lab.report("kernels")
    assert report["kernels"] == [] and report["wait_s"] is None


def test_mstoolkits_flag_points_at_ours(lab):
    assert "--gpu" in lab.run(["jsirun", "--accl", "true"], status=125).stderr


def test_cuptis_records_are_translated(lab, cuda):
    program, variables = cuda
    lab.run(["jsirun", "--gpu", "--full", program], **variables)
    report = lab.report("kernels")
    kernel, = report["kernels"]
    assert (kernel["name"], kernel["count"], kernel["function"]) == ("saxpy(float, float*)", 2, "pretend_call")
    assert kernel["shapes"][0]["shape"] == "320x8 in 32x4" and kernel["mean_s"] == pytest.approx(0.003)
    transfers = by("direction", report["transfers"])
    assert {name: row["bytes"] for name, row in transfers.items()} == {"to_device": 4000000, "from_device": 500,
                                                                       "on_device": 67}
    assert transfers["to_device"]["bytes_per_s"] == pytest.approx(2e9)
    device, = report["devices"]
    assert device["name"] == DEVICE and device["busy_s"] == pytest.approx(0.0047)
    wait, = report["waits"]
    assert (wait["call"], wait["count"]) == ("cudaDeviceSynchronize", 1) and wait["time_s"] >= 0.02
    (begin, _, launched), = [event for event in device_events(lab) if abs(event[1] - event[0] - 0.003) < 1e-6]
    assert begin - launched > 0.004
    assert any("not timed" in warning for warning in report["warnings"])


@pytest.mark.parametrize("trouble, words", [("CUPTI_IS_TAKEN", "cannot record CUDA: taken"),
                                            ("CUPTI_DROPS", "dropped some records")])
def test_cuptis_troubles_are_reported(lab, cuda, trouble, words):
    program, variables = cuda
    lab.run(["jsirun", "--gpu", program], **variables, **{trouble: "1"})
    assert any(words in warning for warning in lab.report("kernels")["warnings"])


def test_a_graphs_kernels_are_counted_and_long_names_told_apart(lab, cuda):
    program, variables = cuda
    namespaces = "11a_namespace" * 30
    names = [f"_Z8for_eachIN{namespaces}{last}EEvv" for last in ("4plus", "5minus", "5minus")]
    endless = ["x" * 5000 + last for last in "ab"]
    lab.run(["jsirun", "--gpu", program, "graph", *names, *endless], **variables)
    counts = {kernel["name"]: kernel["count"] for kernel in lab.report("kernels")["kernels"]}
    assert len(counts) == 4 and counts["void for_each<" + "a_namespace::" * 30 + "minus>()"] == 2
    text = lab.run(["jsireport", "kernels", "measurement"]).stdout
    assert "with plus" in text and "with minus" in text


def test_many_launches_are_estimated_from_windows_unless_the_budget_is_off(lab, cuda):
    program, variables = cuda
    for options, length_s, error in (["--budget=off"], 3, 0), (["--budget=4%"], 12, 0.2):
        own, = json_lines(lab.run(["jsirun", "--gpu", *options, program, "many", length_s], **variables).stdout)
        report = lab.report("kernels")
        kernel, = report["kernels"]
        assert report["estimated"] == bool(error) and sum(row["count"] for row in report["waits"]) == own["waits"]
        assert kernel["count"] == pytest.approx(own["launches"], rel=error) and kernel["mean_s"] == pytest.approx(5e-6)
    assert any("recorded in windows" in warning for warning in lab.report("anomalies")["warnings"])
    span = lab.report("kernels", "--from=6s", "--until=9s")
    assert span["kernels"][0]["count"] == pytest.approx(3 * 60000, rel=0.5)


def test_a_hung_rank_gives_up_its_last_kernels(lab, cuda):
    program, variables = cuda
    lab.start(["jsirun", "--gpu", program, "hang"], **variables)
    kernels = eventually(lambda: (report := lab.report_so_far("kernels")) and report["kernels"])
    assert kernels[0]["count"] == 2


def test_the_programs_own_profiler_gets_cupti(lab, cuda):
    program, variables = cuda
    lab.run(["jsirun", "--gpu", program, "profiler"], **variables)
    report = lab.report("kernels")
    assert report["kernels"][0]["count"] == 1 and any("took CUPTI over" in each for each in report["warnings"])
    assert not lab.report("anomalies")["bottlenecks"]


@pytest.mark.usefixtures("nvml")
def test_a_slow_device_is_named_with_its_reason(lab, cuda):
    program, variables = cuda
    lab.run(["jsirun", "--gpu", program, "overheat"], **variables)
    worst = lab.report("anomalies")["anomalies"][0]
    assert (worst["cause"], worst["device"], worst["throttle_reasons"]) == ("device", DEVICE, ["too_hot"])
    assert "held down by its heat" in worst["headline"]
    device, = lab.report("kernels")["devices"]
    assert (device["temperature_c"], device["highest_clock_mhz"], device["energy_j"]) == (91, 1800, None)
    assert device["power_w"] == pytest.approx(300) and 600 < device["clock_mhz"] < 1800
