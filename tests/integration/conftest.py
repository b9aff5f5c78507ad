"""Fixtures for the tests that run the built programs. JSI_BUILD names the build folder; ctest sets it."""
import os

import pytest

from lab import BUILD, MPIS, Lab

pytest_plugins = ["browser"]


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.stop_jobs()


@pytest.fixture(params=MPIS)
def mpi(request):
    """Runs the test once for each MPI that is installed."""
    return request.param


@pytest.fixture
def opencl(lab):
    """tests/programs/opencl.c, where it has a device to run on."""
    if not (BUILD / "lib/jsi/libjsi-opencl.so").exists():
        pytest.skip("the OpenCL back end was not built")
    program = lab.build("opencl.c", "-lOpenCL")
    if lab.run([program, "nothing"], status=None).returncode == 77:
        pytest.skip("there is no OpenCL device")
    return program


@pytest.fixture
def nvml(lab):
    """Puts the stand-in for NVML into the lab's folder."""
    if not (headers := os.environ.get("JSI_TEST_NVML")):
        pytest.skip("JSI_TEST_NVML names no folder with nvml.h")
    library = lab.build("nvml.c", "-shared", "-fPIC", f"-I{headers}", compiler="cc")
    (lab.folder / "libnvidia-ml.so.1").symlink_to(library)
