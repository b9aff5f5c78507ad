"""The program's set-up and timing, however unusual, neither harm it nor spoil the counts."""
import shutil
import signal

import pytest

from lab import MPIS, PROGRAMS, by, tool


def program(lab, *flags, mpi=MPIS[0]):
    return lab.build("surroundings.c", "-lm", *flags, mpi=mpi)


def barriers(lab):
    return by("name", lab.report("summary")["calls"])["MPI_Barrier"]["count"]


def test_thread_local_variables_may_be_larger_than_a_stack(lab):
    lab.profile(1, "", program(lab, "-DLARGE_THREAD_STORAGE"), "plain")
    assert barriers(lab) == 20


def test_floating_point_traps_stay_the_programs_own(lab):
    lab.profile(1, "", program(lab), "arithmetic_traps")
    assert barriers(lab) == 20


@pytest.mark.parametrize("options", ["", "--critical-path"])
def test_starts_count_while_earlier_messages_are_still_buffered(lab, mpi, options):
    lab.profile(2, options, program(lab, mpi=mpi), "buffered_starts", mpi=mpi)
    assert [(pair["messages"], pair["bytes"]) for pair in lab.report("comm")["pairs"]] == [(100, 100 * 100000)]


def test_calls_and_forks_under_the_loaders_lock_go_on_and_what_is_missed_is_said(lab):
    lab.profile(1, "--full", program(lab), "calls_inside_the_loader")
    assert barriers(lab) == 40 or any("not counted" in each for each in lab.report("summary")["warnings"])


def test_a_signal_handler_may_fork_while_a_call_is_being_unwound(lab):
    lab.profile(1, "--full --backtrace", program(lab), "forks_in_a_handler")


def test_a_fatal_signal_ends_a_suspended_program(lab):
    lab.run(["jsirun", program(lab), "suspended"], status=-signal.SIGTERM)


def test_a_stand_in_for_mpi_may_come_before_the_real_one(lab, mpi):
    (lab.folder / "stub.c").write_text("int MPI_Init(void) { return 0; } int MPI_Comm_dup(void) { return 0; }")
    lab.run(["cc", "-shared", "-fPIC", "stub.c", "-o", "libstub.so"])
    lab.run([tool("mpicc", mpi), "-D_GNU_SOURCE", PROGRAMS / "surroundings.c", "./libstub.so", "-lm", "-o", "program"])
    lab.run(["jsirun", "./program", "stand_in"])
    assert lab.report("summary")["calls"] == []


def extensions(lab, mpi):
    """Libraries with a `step`, by the MPI that they bring."""
    shared = "-shared", "-fPIC"
    serial = lab.build("extension.c", "-DSTAND_IN", *shared, compiler="cc")
    return {"c": lab.build("extension.c", "-DREAL", *shared, mpi=mpi),
            "fortran": lab.build("extension.F90", *shared, mpi=mpi),
            "serial": lab.build("extension.c", "-DSERIAL", *shared, str(serial), compiler="cc")}


@pytest.mark.parametrize("order", ["serial c fortran", "fortran c serial"])
def test_libraries_in_scopes_of_their_own_keep_their_own_mpi(lab, mpi, order):
    command = [lab.build("extension.c", compiler="cc"), *map(extensions(lab, mpi).get, order.split())]
    if lab.run(command, status=None).returncode:
        pytest.skip("this MPI joins the global scope, where it displaces a later stand-in even without JSI")
    lab.run(["jsirun", *command])
    assert barriers(lab) == 20 and lab.report("summary")["per_rank"][0]["ended"] == "exited"


@pytest.mark.parametrize("ending, count", [("-UTAIL_CALL", 2), ("-DTAIL_CALL", 1)])
def test_constructors_keep_their_order_when_one_starts_mpi(lab, mpi, ending, count):
    library = lab.build("constructors.c", "-DFIRST", ending, "-shared", "-fPIC", mpi=mpi)
    for name in "-DSECOND", "-DOUTER":
        library = lab.build("constructors.c", name, "-shared", "-fPIC", "-Wl,--no-as-needed", str(library), mpi=mpi)
    lab.run(["jsirun", lab.build("extension.c", compiler="cc"), library])
    assert barriers(lab) == count


def test_a_constructor_may_wait_for_another_threads_first_call(lab):
    library = lab.build("constructors.c", "-DWAITING", "-shared", "-fPIC")
    lab.profile(1, "", lab.build("constructors.c", "-rdynamic"), library)
    assert barriers(lab) == 1


def test_the_first_call_may_race_with_a_constructors(lab, mpi):
    library = lab.build("constructors.c", "-DRACING", "-shared", "-fPIC", mpi=mpi)
    lab.profile(1, "", lab.build("constructors.c", "-DRACED", "-rdynamic", mpi=mpi), library, mpi=mpi)


def test_repeated_fortran_calls_in_a_scope_take_no_lock_of_the_loaders(lab, mpi):
    """A child would inherit it from a fork on another thread."""
    witness = lab.build("bystanders.c", "-shared", "-fPIC", compiler="cc")
    done = lab.run(["jsirun", lab.build("extension.c", compiler="cc"), extensions(lab, mpi)["fortran"]],
                   LD_PRELOAD=str(witness))
    early, late = done.stdout.partition("round 9")[0].split("round 1")
    assert "listed" in early and "listed" not in late and barriers(lab) == 10


def test_a_sample_that_is_cut_off_inside_mpi_is_not_computing(lab):
    component = shutil.copy(lab.build("bystanders.c", "-DCOMPONENT", "-shared", "-fPIC"), lab.folder / "mca_large.so")
    lab.run(["jsirun", "--full", lab.build("extension.c", compiler="cc"), component])
    samples = [line for line in lab.records(0).splitlines() if " sample " in line]
    assert sum("in_mpi" in line for line in samples) > len(samples) / 2


def test_functions_that_share_a_name_with_the_c_librarys_are_not_called(lab):
    lab.run(["jsirun", lab.build("namesakes.c", compiler="cc")])
    assert lab.report("summary")["complete"]


def test_a_file_that_has_taken_the_place_of_stderr_gets_no_byte(lab):
    lab.run(["jsirun", program(lab), "reused_stderr"])
    assert (lab.folder / "results").read_text() == "" and barriers(lab) == 20


def test_a_file_that_has_taken_the_place_of_a_counter_is_neither_read_nor_closed(lab):
    lab.profile(1, "--full --events=perf::PAGE-FAULTS", program(lab), "replaced_descriptors")
    assert barriers(lab) == 40
