/* A fatal MPI error ends the job as MPI_Abort does, and is recorded like it. An error handler of ours would change
 * which errors are fatal, since MPICH treats a communicator without one in a way of its own. So JSI only watches the
 * calls that each MPI makes on its way out. */
#pragma once

__attribute__((visibility("hidden"))) void jsi_watch_fatal_errors(void);
