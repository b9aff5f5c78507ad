"""Regions that a program names: through jsi.h, Fortran, Python, NVTX and Kokkos."""
import os
from pathlib import Path

import pytest

from lab import BUILD, FORTRAN, MPIS, PROGRAMS, PYTHON, by, needs, tool

HEADERS = BUILD / "include"
TRILINOS = Path("/usr/include/trilinos")


def program(lab, *flags):
    return lab.build("named.c", f"-I{HEADERS}", *flags)


def regions(lab):
    return by("name", [row for row in lab.report("regions")["regions"] if row["kind"] == "named"])


def counts(lab):
    return {name: row["count"] for name, row in regions(lab).items()}


def test_one_site_is_shared_out_between_its_regions(lab):
    lab.profile(2, "--full", program(lab), "phases")
    found = regions(lab)
    assert counts(lab) == {"all": 2, "solve": 40, "Check": 40} and not lab.report("regions")["warnings"]
    solve, check = found["solve"], found["Check"]
    barrier = by("name", lab.report("summary")["calls"])["MPI_Barrier"]
    assert solve["mpi_s"] + check["mpi_s"] == pytest.approx(barrier["time_s"], rel=0.02)
    assert solve["time_s"] - solve["mpi_s"] >= 1.19 and check["time_s"] - check["mpi_s"] >= 0.39
    assert found["all"]["time_s"] >= solve["time_s"] + check["time_s"]

    narrow = lab.report("hotspots", "--region", " check ")
    functions = by("name", narrow["functions"])
    assert narrow["time_s"] == pytest.approx(check["time_s"], rel=0.02)
    assert functions["check"]["total_s"] > 10 * functions.get("relax", {"total_s": 0})["total_s"]
    sites = lab.report("comm", "--region=solve")["sites"]
    assert [(site["call"], site["count"]) for site in sites] == [("MPI_Barrier", 40)]
    mean_s = (solve["time_s"] - solve["mpi_s"]) / 2
    efficiency = lab.report("efficiency", "--region=solve")
    assert efficiency["waiting_for_cpu_s"] is None
    assert efficiency["load_balance"] == pytest.approx(mean_s / (mean_s + solve["imbalance_s"]), rel=0.01)
    assert "Did you mean 'solve'" in lab.run(["jsireport", "comm", "--region=slove", "measurement"], status=1).stderr
    assert "efficiency" in lab.run(["jsireport", "waits", "--region=solve", "measurement"], status=2).stderr


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_it_needs_no_library_and_recursion_counts_once(lab, flags):
    lab.run([tool("mpirun", MPIS[0]), "-np", 1, program(lab, *flags), "recursion"])
    lab.run(["jsirun", tool("mpirun", MPIS[0]), "-np", 1, program(lab, *flags), "recursion"])
    found = regions(lab)
    assert counts(lab) == {"all": 1, "deep": 4, "between": 2}
    assert 0.2 <= found["between"]["time_s"] <= found["deep"]["time_s"] <= found["all"]["time_s"]


def test_endless_names_are_folded_with_a_warning(lab):
    lab.profile(1, "", program(lab), "endless_names")
    found = counts(lab)
    assert len(found) <= 512 and sum(found.values()) == 100001 and found["step #"] > 99000
    assert any("too many names" in warning for warning in lab.report("regions")["warnings"])


def test_regions_without_room_stay_inside_their_parent(lab):
    lab.profile(1, "--full", program(lab), "endless_words")
    assert counts(lab)["(other regions)"] > 1400
    assert [site["count"] for site in lab.report("comm", "--region=outer")["sites"]] == [2000]


@pytest.mark.parametrize("scene", ["never_ended", "never_begun", "crossed"])
def test_unbalanced_regions_get_a_warning(lab, scene):
    lab.profile(1, "", program(lab), scene)
    assert any("in pairs" in warning for warning in lab.report("regions")["warnings"])


def test_threads_come_and_go(lab):
    lab.profile(1, "", program(lab), "threads")
    assert counts(lab)["thread"] == 200 and not lab.report("regions")["warnings"]
    assert lab.report("efficiency", "--region=thread")["runtime_s"] > 0


def test_a_finding_says_in_which_region_it_lies(lab):
    lab.profile(2, "--full", program(lab), "fault")
    found = next(each for each in lab.report("anomalies")["anomalies"] if each["function"] == "doze")
    assert found["named_region"] == "repair" and "'repair'" in found["headline"]


def test_fortran(lab):
    needs(FORTRAN, "--version")
    lab.run([FORTRAN, "-std=f2008", HEADERS / "jsi.f90", PROGRAMS / "named.F90", "-o", "named", "-ldl"])
    lab.run(["./named"])
    lab.run(["jsirun", "./named"])
    assert counts(lab) == {"padded": 7}


def test_python(lab):
    script = "import jsi\nwith jsi.region('é'):\n    for _ in range(5): jsi.region('called')(print)()"
    for launcher in [], ["jsirun"]:
        lab.run([*launcher, PYTHON, "-B", "-c", script], PYTHONPATH=str(BUILD / "lib/jsi/python"))
    assert counts(lab) == {"é": 1, "called": 5}


def test_nvtx(lab):
    headers = list(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).glob("targets/*/include/nvtx3"))
    if not headers:
        pytest.skip("NVTX's headers are not installed")
    ranges = lab.build("cuda_ranges.c", f"-I{headers[0].parent}", "-ldl", compiler="cc")
    assert lab.run(["jsirun", ranges]).stdout == lab.run([ranges]).stdout
    assert counts(lab) == {"plain": 1, "wide": 3, "registered": 3}


@pytest.mark.skipif(not (TRILINOS / "Kokkos_Core.hpp").exists(), reason="Debian's Kokkos is not installed")
def test_kokkos_unless_the_user_has_a_tool_of_their_own(lab):
    kernels = lab.build("kokkos.cc", f"-I{TRILINOS}", "-ltrilinos_kokkoscore", compiler="c++")
    assert lab.run(["jsirun", kernels]).stdout == lab.run([kernels]).stdout == "499500\n"
    assert counts(lab) == {"steps": 1, "add up": 3}
    for command in [kernels, "--kokkos-tools-library=libm.so.6"], ["env", "KOKKOS_PROFILE_LIBRARY=libm.so.6", kernels]:
        assert lab.run(["jsirun", *command]).stdout == "499500\n"
        assert counts(lab) == {}
