"""Fixtures for the tests that run the built programs. JSI_BUILD names the build folder; ctest sets it."""
import pytest

from lab import MPIS, Lab


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.stop_jobs()


@pytest.fixture(params=MPIS)
def mpi(request):
    """Runs the test once for each MPI that was built for."""
    return request.param
