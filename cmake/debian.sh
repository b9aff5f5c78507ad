# Sourced by examples/run, tests/run and .ci/run: the Debian 12 packages that they need, and how to install them.
# shellcheck shell=sh disable=SC2034

BUILD_PACKAGES="gcc libc6-dev cmake ninja-build pkg-config python3 openmpi-bin libopenmpi-dev libunwind-dev libzstd-dev
    libdw-dev libxxhash-dev libjansson-dev libsqlite3-dev libpapi-dev libpfm4-dev node-d3"
# A second MPI, OTF2, OpenMP and OpenCL. JSI builds without any of them, and also without PAPI and D3.
OPTIONAL_PACKAGES="mpich libmpich-dev libopen-trace-format2-dev libomp-dev ocl-icd-opencl-dev"
TEST_PACKAGES="g++ gfortran clang libcmocka-dev python3-pytest python3-mpi4py lammps lammps-examples otf2-tools
    python3-otf2 eztrace pocl-opencl-icd libjemalloc2 libtrilinos-kokkos-dev graphviz chromium chromium-driver python3-selenium man-db
    slurmctld slurmd slurm-client munge environment-modules prometheus strace python3-pandas"
# mypy reads NumPy's types for bench/accuracy.
LINT_PACKAGES="git clang-format clang-tidy flake8 mypy python3-numpy shellcheck"

# Installs those of the named packages that are missing, through sudo unless run by root.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. The counterparts of these are needed: $*" >&2
        return
    fi
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing:$missing"
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}
