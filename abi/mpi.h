/* Stands in for mpi.h, for the ABI whose description JSI_ABI_HEADER names. What includes it links no MPI: the functions
 * and objects are weak imports, which are resolved once the program's own MPI is known. */
#pragma once

#include JSI_ABI_HEADER

JSI_HANDLE(Comm);
JSI_HANDLE(Datatype);
JSI_HANDLE(Errhandler);
JSI_HANDLE(Group);
JSI_HANDLE(Message);
JSI_HANDLE(Op);
JSI_HANDLE(Request);
JSI_HANDLE(Session);
typedef long long MPI_Count;

/* The two sizes are the largest of any ABI. */
enum { MPI_SUCCESS = 0, MPI_UNDEFINED = -32766, MPI_MAX_LIBRARY_VERSION_STRING = 8192, MPI_MAX_ERROR_STRING = 512 };

#define MPI_STATUSES_IGNORE MPI_STATUS_IGNORE

#define JSI_IMPORT __attribute__((weak)) int
#include "abi/imports.h"
