"""--openmp, against the tallies and timers of tests/programs/teams.c."""
import csv
import json
import os
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from lab import BUILD, LIMIT_S, MPIS, PYTHON, by, eventually, job, json_lines, kill_job, line_of, needs, tool

pytestmark = pytest.mark.skipif(not (BUILD / "lib/jsi/libjsi-openmp.so").exists(), reason="built without OMPT")
MOVED = "running on LLVM's OpenMP runtime"
TWO_CORES = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def teams(lab, compiler="gcc", *flags):
    needs(compiler, "--version")
    return lab.build("teams.c", "-fopenmp", *flags, compiler=compiler)


def hybrid(lab):
    return lab.build("teams.c", "-fopenmp", "-DWITH_MPI")


def record(lab, mode, *options, compiler="gcc", **variables):
    return lab.run(["jsirun", "--openmp", *options, "--", teams(lab, compiler), mode], **variables)


def at(rows, kind, mark):
    line = line_of("teams.c", f"/* {mark} */")
    return [row for row in rows if row["kind"] == kind and row["location"]["line"] == line]


def count_of(rows, kind):
    return sum(row["count"] for row in rows if row["kind"] == kind)


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_every_construct_is_counted(lab, compiler):
    done = record(lab, "constructs", compiler=compiler)
    assert done.stdout == "20 20 55\n"
    assert (MOVED in done.stderr) == (compiler == "gcc")
    report = lab.report("regions")
    # fibonacci(10) makes 88 calls that recurse.
    for kind, mark, count in [("parallel", "parallel", 10), ("critical", "critical", 20), ("lock", "lock", 20),
                              ("barrier", "barrier", 10), ("task", "recursive task", 880),
                              ("taskwait", "taskwait", 880)]:
        assert [row["count"] for row in at(report["regions"], kind, mark)] == [count], kind
    assert count_of(report["per_thread"], "loop") == count_of(report["per_thread"], "single") == 20
    assert at(report["regions"], "critical", "critical")[0]["function"] == "constructs"
    table = list(csv.DictReader(lab.run(["jsireport", "regions", "--format=csv", "measurement"]).stdout.splitlines()))
    row = by("kind", table)["parallel"]
    assert (row["location.line"], row["count"]) == (str(line_of("teams.c", "/* parallel */")), "10")


def test_gfortran_runs_on_llvms_runtime(lab):
    needs("gfortran", "--version")
    done = lab.run(["jsirun", "--openmp", "--", lab.build("teams.F90", "-fopenmp", compiler="gfortran")])
    assert done.stdout == "50500\n" and MOVED in done.stderr
    assert count_of(lab.report("regions")["regions"], "parallel") == 10


def test_a_moved_programs_threads_keep_their_large_stacks(lab):
    limit = ["prlimit", f"--stack={128 << 20}:"]
    needs(*limit, "true")
    assert MOVED in lab.run([*limit, "jsirun", "--openmp", "--", teams(lab), "deep"]).stderr


def test_a_moved_program_gets_right_what_llvms_runtime_gets_wrong(lab):
    done = record(lab, "awkward")
    assert done.stdout == "5050 100097094 7\n" and MOVED in done.stderr


def test_untied_tasks_do_not_hang_a_moved_program(lab):
    assert record(lab, "untied").stdout == "6765\n"
    assert [row["count"] for row in lab.report("regions")["regions"] if row["kind"] == "task"] == [10945, 10945]


def test_nested_regions_have_threads_of_their_own(lab):
    record(lab, "nested", compiler="clang")
    report = lab.report("regions")
    assert [row["count"] for row in at(report["regions"], "parallel", "inner")] == [20]
    assert sum(row["count"] for row in at(report["per_thread"], "parallel", "inner")) == 40


def test_times_and_factors_agree_with_the_programs_own(lab):
    own, = json_lines(record(lab, "uneven", OMP_WAIT_POLICY="passive").stdout)
    report = lab.report("regions")
    region, = report["regions"]
    assert region["time_s"] == pytest.approx(own["region_s"], rel=0.15)
    assert len(report["per_thread"]) == 2
    for thread in report["per_thread"]:
        assert thread["work_s"] == pytest.approx(own["work_s"][thread["thread"]], rel=0.15)
        assert thread["work_s"] + thread["wait_s"] == pytest.approx(region["time_s"], rel=0.05)
    useful = [own["work_s"][0] + own["serial_s"], own["work_s"][1]]
    factors = lab.report("efficiency")
    assert factors["openmp"]["load_balance"] == pytest.approx(sum(useful) / 2 / max(useful), abs=0.07)
    assert factors["mpi"]["parallel"] == pytest.approx(1)
    assert factors["openmp"]["serialisation"] is None


@pytest.mark.parametrize("around", [False, True])
def test_hybrid_factors_multiply_up(lab, mpi, around):
    if around and mpi != MPIS[0]:
        pytest.skip("one launcher shows it")
    program = lab.build("teams.c", "-fopenmp", "-DWITH_MPI", mpi=mpi)
    command = (["jsirun", "--openmp", "--", tool("mpirun", mpi), "-np", 2, program, "uneven"] if around else
               job(2, "--openmp", program, "uneven", mpi=mpi))
    done = lab.run(command, OMP_WAIT_POLICY="passive")
    assert done.stderr.count(MOVED) == 1
    # The region before MPI_Init is not part of the run.
    assert [(row["count"], row["ranks"]) for row in lab.report("regions")["regions"]] == [(100, 2)]
    assert not any("omp" in call["name"] for call in lab.report("summary")["calls"])
    assert all(call["time_s"] is None or call["time_s"] < LIMIT_S for call in lab.report("summary")["calls"])
    longest = [max(own["work_s"][0] + own["serial_s"], own["work_s"][1]) for own in json_lines(done.stdout)]
    factors = lab.report("efficiency")
    assert factors["mpi"]["load_balance"] == pytest.approx(sum(longest) / 2 / max(longest), abs=0.1)
    for name in "parallel", "load_balance", "communication":
        assert factors[name] == pytest.approx(factors["mpi"][name] * factors["openmp"][name])


@pytest.mark.parametrize("ranks", [0, 2])
def test_the_critical_path_goes_through_barriers_and_locks(lab, ranks):
    done = (lab.profile(ranks, "--openmp --critical-path", hybrid(lab), "turns", OMP_WAIT_POLICY="passive") if ranks
            else record(lab, "turns", "--critical-path", OMP_WAIT_POLICY="passive"))
    factors = lab.report("efficiency")
    # Nothing overlaps within a rank, so the path holds all of its work, and each thread has half.
    assert factors["openmp"]["serialisation"] == pytest.approx(0.5, abs=0.12)
    assert factors["critical_path_s"] >= 0.9 * max(own["work_s"] for own in json_lines(done.stdout))
    for name in "parallel", "serialisation", "transfer":
        assert factors[name] == pytest.approx(factors["mpi"][name] * factors["openmp"][name])


def test_a_graph_folds_repeats_and_can_be_drawn(lab):
    record(lab, "two_loops", "--full", compiler="clang", OMP_WAIT_POLICY="passive")
    lab.run(["jsireport", "export", "--format=graphml", "-o", "graph.graphml", "measurement"])
    nodes = [{data.get("key"): data.text for data in node}
             for node in ElementTree.parse(lab.folder / "graph.graphml").findall(".//{*}node")]
    assert len(nodes) < 10
    assert [node["calls"] for node in nodes if node["name"] == "omp loop"] == ["10000", "10000"]
    needs("dot", "-V")
    assert "<svg" in lab.run(["sh", "-c", "graphml2gv graph.graphml | dot -Tsvg"]).stdout


def test_exports_have_a_track_for_each_thread(lab):
    record(lab, "constructs", "--full")
    lab.run(["jsireport", "export", "--format=perfetto", "-o", "trace.json", "measurement"])
    events = json.loads((lab.folder / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event.get("name") == "thread_name"}
    assert Counter(tracks[event["tid"]] for event in events if event.get("name") == "omp parallel") == {
        "OpenMP thread 0": 10, "OpenMP thread 1": 10}
    needs("otf2-print", "--version")
    lab.run(["jsireport", "export", "--format=otf2", "-o", "trace", "measurement"])
    done = lab.run(["otf2-print", "-A", "trace/traces.otf2"])
    assert not done.stderr and '"OpenMP thread 1"' in done.stdout
    assert len(re.findall(r'^ENTER .*"omp parallel"', done.stdout, re.MULTILINE)) == 20


def test_workers_samples_hang_under_the_caller_and_spinning_is_idle(lab):
    # A thread that yields its core to the one it waits for has next to no CPU time, and so next to no samples.
    record(lab, "callers", "--full", OMP_WAIT_POLICY="active", KMP_USE_YIELD="0")
    functions = by("name", lab.report("hotspots", "--runtime")["functions"])
    worked = functions["worker_part"]["total_s"]
    assert functions["callers"]["total_s"] >= worked + 0.9 * functions["[OpenMP idle]"]["self_s"] > worked
    assert functions["long_caller"]["total_s"] > functions["short_caller"]["total_s"] > 0.05 * worked
    lab.run(["jsireport", "export", "--format=folded", "-o", "stacks", "measurement"])
    stacks = [line.rsplit(" ", 1) for line in (lab.folder / "stacks").read_text().splitlines()]
    # worker_part reads the runtime's clock.
    in_runtime_s = sum(int(us) for stack, us in stacks if "libomp" in stack and "worker_part" not in stack) / 1e6
    assert in_runtime_s < 0.1 * functions["[OpenMP idle]"]["self_s"]


def test_windows_hold_each_event(lab):
    record(lab, "constructs", "--full")
    events = re.findall(r"construct \S+ \S+ (\w+) site=\d+ thread=(\d)\n", lab.records(0))
    assert events.count(("parallel", "0")) == events.count(("parallel", "1")) == 10
    assert events.count(("critical", "0")) == events.count(("critical", "1")) == 10


def test_unselected_ranks_keep_summaries_only(lab):
    record(lab, "uneven", "--sample-ranks=none", "--no-promote")
    assert "construct " not in lab.records(0)
    assert count_of(lab.report("regions")["regions"], "parallel") == 50


def test_counters_go_to_the_thread_that_caused_them(lab):
    record(lab, "faults", "--events=perf::PAGE-FAULTS")
    if lab.report("summary")["per_rank"][0]["counters"]["perf::PAGE-FAULTS"] is None:
        pytest.skip("this machine counts no events")
    faults = {row["thread"]: row["counters"]["perf::PAGE-FAULTS"]
              for row in at(lab.report("regions")["per_thread"], "parallel", "faults")}
    assert faults[0] < 100 and 1900 < faults[1] < 2100  # 2,000 pages; counts are scaled up from the metered time.


def test_a_killed_region_keeps_its_time(lab):
    process = lab.start(["jsirun", "--openmp", "--", teams(lab), "endless"])
    eventually(lambda: (lab.report_so_far("regions") or {}).get("regions"))
    kill_job(process)
    region, = lab.report("regions")["regions"]
    assert region["count"] == 1 and 0 < region["time_s"] <= lab.report("summary")["wall_s"] * 1.05


def test_omp_control_tool_marks_what_is_measured(lab):
    done = record(lab, "controlled", "--start-stopped", compiler="clang")
    assert done.stdout == "0 0 0 0 1 "
    region, = lab.report("regions")["regions"]
    assert region["count"] == 1 + 4
    assert 0.05 <= region["time_s"] <= lab.report("summary")["per_rank"][0]["wall_s"] * 1.05


@pytest.mark.parametrize("flag, function", [("-DWITH_ALLOCATOR", "omp_"), ("-DWITH_SCAN", "GOMP_loop_start")])
def test_a_program_that_llvms_runtime_cannot_run_stays_on_gccs(lab, flag, function):
    program = teams(lab, "gcc", flag)
    done = lab.run(["jsirun", "--openmp", "--", program, "constructs"])
    assert done.stdout == lab.run([program, "constructs"]).stdout
    if MOVED in done.stderr and flag == "-DWITH_ALLOCATOR":
        pytest.skip("this libomp has gcc's allocator functions")
    assert re.search(f"warning: .*stays on gcc's .* {function}", done.stderr)
    report = lab.report("regions")
    assert not report["regions"] and "no OpenMP construct was seen" in " ".join(report["warnings"])


@pytest.mark.parametrize("flags, total, said", [([], 5050, MOVED), (["-DWITH_TASKLOOP"], 10100, "GOMP_taskloop")])
def test_a_library_that_a_moved_program_loads_later_computes_the_same(lab, flags, total, said):
    def build(*more):
        return lab.build("plugin.c", "-fopenmp", *more, compiler="gcc")
    plugin, loader = build("-DPLUGIN", "-shared", "-fPIC", *flags), build("-DLOADER", "-shared", "-fPIC")
    done = lab.run(["jsirun", "--openmp", build("-DPROGRAM", str(loader)), plugin])
    assert done.stdout == f"2 {total}\n" and MOVED in done.stderr and said in done.stderr
    done = lab.run(["jsirun", "--openmp", build("-DPROGRAM", "-DLOADER"), plugin])
    assert done.stdout == f"2 {total}\n" and "stays on gcc's" in done.stderr


def test_a_runtime_that_is_loaded_late_gets_a_warning(lab):
    done = lab.run(["jsirun", "--openmp", "--", PYTHON, "-c", "import ctypes; ctypes.CDLL('libgomp.so.1')"])
    assert "loaded gcc's OpenMP runtime after it had started" in done.stderr


@TWO_CORES
def test_the_move_leaves_name_children_and_binding_alone(lab):
    seen, = json_lines(record(lab, "surroundings", OMP_PROC_BIND="true", OMP_PLACES="threads").stdout)
    assert seen["name"] == "teams" and "libomp" not in seen["preload"]
    assert seen["cores"][0] != seen["cores"][1]
    assert not any("share" in warning for warning in lab.report("regions")["warnings"])


def test_a_forked_child_may_use_openmp(lab):
    assert record(lab, "forks", "--full", compiler="clang").stdout == "20 20 55\n"
    assert count_of(lab.report("regions")["regions"], "parallel") == 10


def test_threads_bound_to_one_core_get_a_warning(lab):
    needs("taskset", "--version")
    done = lab.run(["taskset", "-c", min(os.sched_getaffinity(0)), "jsirun", "--openmp", "--", teams(lab), "uneven"])
    assert "2 OpenMP threads share 1 core" in done.stderr
    assert "2 OpenMP threads share 1 core" in " ".join(lab.report("regions")["warnings"])


def test_without_the_flag_nothing_changes(lab):
    done = lab.run(["jsirun", "--", teams(lab), "surroundings"])
    assert "libjsi-openmp" not in json_lines(done.stdout)[0]["preload"] and MOVED not in done.stderr
    assert "run jsirun with --openmp" in " ".join(lab.report("regions")["warnings"])
    assert lab.report("efficiency")["openmp"]["parallel"] is None
