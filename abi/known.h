/* The ABIs that JSI knows. A library has the first one whose mark it defines, whatever its file is called. */
#pragma once

typedef struct {
    const char *name; /* of its description here, and of the libraries that are built from that */
    const char *title, *mark;
    const char *usual_files[4]; /* for where no program has loaded one */
} jsi_abi;

/* MPICH's own ABI has MPI_Abi_get_version too, so the standard one comes last. */
static const jsi_abi jsi_abis[] = {
    {"openmpi", "Open MPI", "ompi_mpi_comm_world", {"libmpi.so.40"}},
    {"mpich", "MPICH", "MPIR_Dup_fn", {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"}},
    {"standard", "MPI 5", "MPI_Abi_get_version", {"libmpi_abi.so.1"}},
};
