"""jsirun --memory and jsireport memory, against amounts that stand in the programs' sources."""
import ctypes.util
import sys

import pytest

from lab import by, eventually, job, kill_job

MIB = 1 << 20
JEMALLOC = ctypes.util.find_library("jemalloc")
ALLOCATORS = [pytest.param({}, id="libc"),
              pytest.param({"LD_PRELOAD": JEMALLOC}, id="jemalloc",
                           marks=pytest.mark.skipif(not JEMALLOC, reason="jemalloc is not installed"))]
CXX_AMOUNTS = {"kept_array": (12345, 12345), "kept_wide": (512, 512), "kept_nothrow": (777, 777),
               "freed_vector": (8000, 0)}


def amounts(report, names):
    sites = by("function", report["sites"])
    return {name: (sites[name]["allocated_bytes"], sites[name]["live_at_end_bytes"]) for name in names}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_full_is_exact_for_each_function(lab, allocator):
    lab.profile(1, "--memory --full", lab.build("allocations.c", "-fno-builtin"), "each", **allocator)
    report = lab.report("memory")
    expected = {"kept_by_malloc": (1001, 1001), "kept_by_calloc": (2100, 2100), "kept_by_aligned_alloc": (3072, 3072),
                "kept_by_memalign": (4003, 4003), "kept_by_posix_memalign": (5005, 5005), "before_realloc": (600, 0),
                "kept_by_realloc": (7007, 7007), "kept_by_failed_realloc": (808, 808),
                "freed_after_the_peak": (50 * MIB, 0), "mapped_with_a_hole": (8 * MIB, 5 * MIB)}
    assert amounts(report, expected) == expected
    sites = by("function", report["sites"])
    assert [sites[name]["live_at_peak_bytes"] for name in ("freed_after_the_peak", "kept_by_malloc", "before_realloc",
                                                           "mapped_with_a_hole")] == [50 * MIB, 1001, 0, 0]
    assert sites["kept_by_malloc"]["allocated_low_bytes"] == sites["kept_by_malloc"]["allocated_high_bytes"]
    assert "mapped blocks=1" in lab.records(0)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_cxx_counts_once_and_still_throws(lab, allocator):
    lab.run(["jsirun", "--memory", "--full", lab.build("allocations.cc", compiler="c++")], **allocator)
    assert amounts(lab.report("memory"), CXX_AMOUNTS) == CXX_AMOUNTS


def test_a_containers_blocks_go_to_its_user_without_debug_information(lab):
    lab.run(["jsirun", "--memory", "--full", lab.build("allocations.cc", "-O0", "-g0", compiler="c++")])
    assert amounts(lab.report("memory"), CXX_AMOUNTS) == CXX_AMOUNTS


def test_cxx_in_local_scope_keeps_its_operators(lab):
    library = lab.build("allocations.cc", "-shared", "-fPIC", compiler="c++")
    script = f"import ctypes; raise SystemExit(ctypes.CDLL('{library}').allocate())"
    lab.run(["jsirun", "--memory", sys.executable, "-c", script])


def test_samples_find_a_leak_among_churn_on_threads(lab):
    lab.profile(2, "--collect_memory --budget=off", lab.build("allocations.c", "-fno-builtin"), "leak")
    sites = by("function", lab.report("memory")["sites"])
    leak, churn = sites["leak"], sites["churn"]
    assert leak["live_at_end_bytes"] == pytest.approx(2 * 4 * 2000 * 20000, rel=0.2)
    assert leak["live_at_end_low_bytes"] < leak["live_at_end_bytes"] < leak["live_at_end_high_bytes"]
    assert churn["allocated_bytes"] == pytest.approx(2 * 4 * 20000 * 3000, rel=0.2)
    assert churn["live_at_end_bytes"] == 0
    assert "allocations.c:" in lab.run(["jsireport", "memory", "measurement"]).stdout


def test_allocating_under_the_c_librarys_locks_does_not_hang(lab):
    lab.profile(1, "--memory --full", lab.build("allocations.c", "-fno-builtin"), "locks")
    assert lab.report("summary")["per_rank"][0]["ended"] == "finalized"


def test_a_malloc_inside_the_program_runs_and_gets_a_warning(lab):
    done = lab.run(["jsirun", "--memory", "--full", lab.build("own_malloc.c", "-fno-builtin", compiler="cc")])
    assert "malloc linked into it" in done.stderr
    assert lab.report("memory")["per_rank"][0]["peak_rss_bytes"] > 0


def test_without_the_flag_nothing_is_intercepted(lab):
    assert "libjsi-malloc" not in lab.run(["jsirun", "cat", "/proc/self/maps"]).stdout
    assert "libjsi-malloc" in lab.run(["jsirun", "--memory", "cat", "/proc/self/maps"]).stdout


def test_a_short_peak_is_seen_without_the_flag(lab):
    lab.profile(1, "", lab.build("allocations.c", "-fno-builtin"), "spike")
    report = lab.report("memory")
    assert report["per_rank"][0]["peak_rss_bytes"] > 100 * MIB
    assert report["sites"] == [] and report["allocations"] is None


def test_growth_and_its_site_outlive_a_kill(lab):
    running = lab.start(job(1, "--memory", lab.build("allocations.c", "-fno-builtin"), "grow"))
    eventually(lambda: (lab.report_so_far("memory") or {}).get("growing_ranks"))
    kill_job(running)
    report = lab.report("memory")
    assert report["per_rank"][0]["ended"] == "unknown"
    assert report["sites"][0]["function"] in ("touch", "main")
    assert report["sites"][0]["live_at_end_bytes"] > MIB
