"""The program finds what it would without JSI, and each call is counted however it reaches MPI."""
import subprocess
import sys

import pytest

from lab import BUILD, MPIS, PROGRAMS, ROOT, by, counted, job, line_of, tool

sys.path.insert(0, str(ROOT / "pmpi"))
from table import read_functions  # noqa: E402

SHARED = "-shared", "-fPIC"


def barriers(lab):
    return counted(lab.report("summary"))["MPI_Barrier"][0]


def test_the_preloaded_library_exports_no_mpi_name_and_no_library_links_an_mpi(lab):
    exported = lab.run(["nm", "-D", "--defined-only", BUILD / "lib/jsi/libjsi-preload.so"]).stdout
    assert "sigaction" in exported and "mpi" not in exported.lower()
    assert "[libmpi" not in lab.run(["readelf", "-d", *BUILD.glob("lib/jsi/*.so"), *BUILD.glob("bin/*")]).stdout


def test_a_serial_program_finds_no_mpi(lab):
    program = lab.build("reaching.c", "-DSERIAL", compiler="cc")
    assert lab.run(["jsirun", program]).stdout == lab.run([program]).stdout == "weak: 0 0\n" + 5 * "0\n"


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-fno-plt -Wl,-z,now,-z,relro", "-fno-pie -no-pie", "-pg",
                                   "-Wl,--hash-style=sysv"])
def test_lookups_are_unchanged_and_calls_through_pointers_count(lab, mpi, flags):
    program = lab.build("reaching.c", *flags.split(), mpi=mpi)
    plain = lab.run([*job(1, "", mpi=mpi)[:3], program]).stdout
    assert lab.profile(1, "", program, mpi=mpi).stdout == plain and barriers(lab) == 40


def test_a_program_built_for_gprof_may_load_mpi_late(lab, mpi):
    lab.run(["jsirun", lab.build("extension.c", "-pg", compiler="cc"),
             lab.build("extension.c", "-DREAL", *SHARED, mpi=mpi)])
    assert barriers(lab) == 10 and (lab.folder / "gmon.out").exists()


@pytest.mark.parametrize("order", ["$LD_PRELOAD:{}", "{}:$LD_PRELOAD"])
@pytest.mark.parametrize("flags", [[], ['-DBY_NAME="PMPI_"'], ['-DBY_NAME="MPI_"']])
def test_another_tool_and_jsi_both_see_the_calls_and_its_own_are_left_out(lab, mpi, order, flags):
    other = order.format(lab.build("other_tool.c", *flags, *SHARED, mpi=mpi))
    done = lab.profile(2, "", "sh", "-c", f"LD_PRELOAD={other} exec {lab.build('reaching.c', mpi=mpi)}", mpi=mpi)
    assert done.stdout.count("the tool saw 40\n") == 2 and barriers(lab) == 80 and lab.report("summary")["complete"]
    lines = [site["location"]["line"] for site in lab.report("comm")["sites"] if site["call"] == "MPI_Barrier"]
    assert len(lines) == 4 and line_of("reaching.c", "directly") in lines


def test_a_tool_that_is_linked_into_the_program_hides_no_call(lab):
    done = lab.profile(2, "", lab.build("reaching.c", str(PROGRAMS / "other_tool.c")))
    assert done.stdout.count("the tool saw 40\n") == 2 and barriers(lab) == 82


def test_a_preloaded_tool_hides_nothing_of_an_mpi_that_is_loaded_late(lab, mpi):
    other = lab.build("other_tool.c", *SHARED, mpi=mpi)
    lab.run(["jsirun", lab.build("extension.c", compiler="cc"),
             lab.build("extension.c", "-DREAL", *SHARED, mpi=mpi)],
            LD_PRELOAD=str(other))
    assert barriers(lab) == 10


def prototypes(lab, mpi):
    """The parameters' types of each function in the real mpi.h, as gcc reads them."""
    (lab.folder / "header.c").write_text("#include <mpi.h>\n")
    lab.run([tool("mpicc", mpi), "-fsyntax-only", "-aux-info", "prototypes", "header.c"])
    found = {}
    for line in (lab.folder / "prototypes").read_text().splitlines():
        if "int MPI_" in line:
            name, _, listed = line.split("int MPI_", 1)[1].partition(" (")
            listed = listed.rpartition(")")[0].replace("(*)", "*").replace("MPIO_Request", "MPI_Request")
            found[name] = [each.strip() for each in listed.split(",") if each.strip() not in ("void", "...")]
    return found


def test_the_table_of_functions_agrees_with_the_real_header(lab, mpi):
    real = prototypes(lab, mpi)
    functions = by("name", ({"name": each.name, "types": each.types} for each in read_functions()))
    shared = functions.keys() & real.keys()
    assert len(shared) > 180
    for name in shared:
        assert len(functions[name]["types"]) == len(real[name]), name
        for ours, theirs in zip(functions[name]["types"], real[name]):
            assert ours.strip() in ("uintptr_t", theirs, theirs.removeprefix("const ")), name
            assert theirs not in ("float", "double"), name
    assert [name for name in real if name.endswith("_c") and name[:-2] in functions and name not in functions] == []


def test_the_description_of_the_abi_agrees_with_the_real_header(lab, mpi):
    """The same source prints every constant, once built on each."""
    description = (ROOT / f"abi/{mpi}.h").read_text().replace("(", " ").split()
    names = sorted({word for before, word, after in zip(description, description[1:], description[2:])
                    if word.startswith("MPI_") and (before == "#define" or after == "=")})
    values = [*names, "MPI_UNDEFINED", "MPI_STATUSES_IGNORE", "sizeof(MPI_Status)", "sizeof(MPI_Request)",
              "sizeof(MPI_Count)", "offsetof(MPI_Status, MPI_SOURCE)", "offsetof(MPI_Status, MPI_TAG)"]
    lines = "".join(f'show("{value}", (intptr_t)({value}));' for value in values)
    (lab.folder / "constants.c").write_text(
        "#include HEADER\n#include <dlfcn.h>\n#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n"
        "static void show(const char *name, intptr_t value) { Dl_info object;"
        'if (dladdr((void *)value, &object)) printf("%s %s\\n", name, object.dli_sname);'
        'else printf("%s %ld\\n", name, (long)value); }'
        f"int main(void) {{ {lines} }}")
    shown = []
    for header in "<mpi.h>", '"abi/mpi.h"':
        lab.run([tool("mpicc", mpi), "-D_GNU_SOURCE", f"-DHEADER={header}", f'-DJSI_ABI_HEADER="abi/{mpi}.h"',
                 "-iquote", ROOT, "-fPIC", "-Wl,--no-as-needed", "constants.c", "-o", "constants"])
        shown.append(lab.run(["./constants"]).stdout)
    assert len(names) > 25 and shown[0] == shown[1]


@pytest.mark.skipif(len(MPIS) < 2, reason="it needs two MPIs")
def test_an_mpi_is_known_by_what_it_is_and_not_by_its_name(lab):
    library = subprocess.check_output(["cc", "-print-file-name=libmpich.so"], text=True).strip()
    renamed = (lab.folder / "libmpi_gn.so.1")
    renamed.write_bytes(open(library, "rb").read().replace(b"libmpich.so.12\0", b"libmpi_gn.so.1\0"))
    includes = [word for word in lab.run([tool("mpicc", "mpich"), "-show"]).stdout.split() if word.startswith("-I")]
    lab.run(["cc", "-D_GNU_SOURCE", *includes, PROGRAMS / "reaching.c", renamed, "-Wl,-rpath,$ORIGIN", "-o", "program"])
    lab.profile(2, "", "./program", mpi="mpich")
    assert barriers(lab) == 80
