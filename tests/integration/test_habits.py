"""The program is undisturbed, whichever way its stacks are sampled."""
import re
from pathlib import Path

import pytest

from lab import by, needs

OFTEN = ["jsirun", "--full", "--period=200us", "--"]


@pytest.fixture(params=["as_it_is", "no_perf"])
def host(request, lab):
    """The start of a command line."""
    return [] if request.param == "as_it_is" else [lab.build("confine.c", compiler="cc"), request.param]


def habits(lab):
    return lab.build("habits.c", compiler="cc")


def shares(lab):
    functions = lab.report("hotspots")["functions"]
    whole = sum(function["self_s"] for function in functions)
    return {function["name"]: function["total_s"] / whole for function in functions}


@pytest.mark.parametrize("habit", ["sleeps", "own_signals", "loader_and_threads", "own_unwinder", "descriptors",
                                   "children"])
def test_a_habit_goes_as_it_would_and_is_sampled(lab, host, habit):
    lab.run([*host, *OFTEN, habits(lab), habit])
    summary = lab.report("summary")
    assert len(lab.runs()) == 1 and summary["complete"] and summary["per_rank"][0]["samples"] > 0


def take_the_timers_signal(lab, scene, option, **variables):
    lab.run([lab.build("confine.c", compiler="cc"), "no_perf", "jsirun", option,
             lab.build("taken_signal.c", compiler="cc"), scene], **variables)


def test_a_handler_that_is_set_as_a_window_begins_gets_no_signal_of_ours(lab):
    slow_timer = lab.build("taken_signal.c", "-DSLOW_TIMER", "-shared", "-fPIC", compiler="cc")
    take_the_timers_signal(lab, "as_a_timer_starts", "--window=200ms/400ms", LD_PRELOAD=str(slow_timer))


@pytest.mark.parametrize("scene", ["while_pending", "in_iso_c"])
def test_a_handler_that_is_set_in_a_window_gets_no_signal_of_ours(lab, scene):
    take_the_timers_signal(lab, scene, "--full")


def test_sampling_goes_on_once_the_signal_is_free_again(lab):
    take_the_timers_signal(lab, "for_a_moment", "--full")
    seen_taken = any("used SIGURG" in warning for warning in lab.report("summary")["warnings"])
    assert seen_taken or {"afterwards", "compute"} <= shares(lab).keys()


def test_counting_events_leaves_papi_and_its_signals_to_the_program(lab):
    lab.run(["jsirun", "--full", "--events=perf::PAGE-FAULTS", habits(lab), "own_signals"])


def test_a_rank_may_have_children_too(lab, mpi):
    lab.profile(2, "--full", lab.build("habits.c", "-DWITH_MPI", mpi=mpi), "children", mpi=mpi)
    assert len(lab.runs()) == 1 and lab.report("summary")["complete"]


def test_exceptions_and_pthread_exit_run_their_destructors(lab, host):
    lab.run([*host, *OFTEN, lab.build("throwing.cc")])
    names = by("name", lab.report("hotspots")["functions"])
    assert any("solver::Grid<double>::sweep" in name for name in names)
    assert any("inlined_kernel" in name for name in names)


def test_generated_code_gives_partial_stacks_that_say_so(lab, host):
    lab.run([*host, *OFTEN, habits(lab), "generated_code"])
    assert len(re.findall("outer frames are missing", lab.records(0, "--backtrace"))) > 20


def test_stripped_code_without_frames_or_tables_keeps_its_samples(lab):
    bare = lab.build("habits.c", "-s", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-g0", compiler="cc")
    lab.run([*OFTEN, bare, "worker_thread"])
    assert shares(lab)["[habits]"] > 0.8 and "outer frames are missing" in lab.records(0, "--backtrace")


def test_signal_frames_and_realigned_stacks_unwind_to_main(lab, host):
    lab.run([*host, *OFTEN, habits(lab), "odd_frames"])
    functions = by("name", lab.report("hotspots")["functions"])
    assert functions["main"]["total_s"] >= functions["realigned"]["total_s"] >= functions["busy_handler"]["self_s"] > 0


def test_every_thread_is_sampled(lab, host):
    lab.run([*host, *OFTEN, habits(lab), "worker_thread"])
    assert {"worker", "compute"} <= shares(lab).keys()


def test_the_fallback_says_what_its_period_is(lab):
    lab.run([lab.build("confine.c", compiler="cc"), "no_perf", *OFTEN, habits(lab), "own_unwinder"])
    summary = lab.report("summary")
    assert summary["settings"]["period_s"] >= 0.001 and any("CPU-time timer" in each for each in summary["warnings"])


@pytest.mark.parametrize("confined", [False, True])
def test_time_in_the_kernel_goes_to_the_code_that_caused_it(lab, confined):
    if confined and Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    host = [lab.build("confine.c", compiler="cc"), "user_perf"] if confined else []
    lab.run([*host, "jsirun", "--full", habits(lab), "page_faults_for_long"])
    seen = shares(lab)
    assert seen["touch_memory"] > seen["compute"]


def test_the_process_ends_with_its_own_last_thread(lab):
    assert lab.run([*OFTEN, habits(lab), "main_thread_leaves"]).stdout == "the last thread ends\n"


def test_a_user_namespace_can_still_be_entered(lab):
    needs("unshare", "--user", "true")
    assert lab.run([*OFTEN, habits(lab), "user_namespace"]).stdout == "0\n"


def test_the_preloaded_library_brings_nothing_but_the_c_library(lab):
    library = lab.run(["jsirun", "printenv", "LD_PRELOAD"]).stdout.strip()
    assert re.findall(r"NEEDED\s+(\S+)", lab.run(["objdump", "-p", library]).stdout) == ["libc.so.6"]
    exported = [line.split()[-1] for line in lab.run(["nm", "-D", "--defined-only", library]).stdout.splitlines()]
    assert {name for name in exported if not name.lower().startswith(("mpi_", "jsi_"))} == {
        "__asan_default_options", "__gmon_start__", "_exit", "_Exit", "sigaction", "signal", "__sysv_signal", "unshare",
        "setns"}
