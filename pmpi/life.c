/* The wrappers that start and end a rank. */
#include "pmpi/fatal.h"
#include "pmpi/path/layer.h"
#include "pmpi/wrappers.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"

_Static_assert((int)JSI_FUNCTION_COUNT <= (int)JSI_MAX_MPI_FUNCTIONS, "other libraries' functions follow");
_Static_assert(sizeof(jsi_mpi_thread) <= JSI_WRAPPERS_STATE_BYTES, "it follows each jsi_thread");

static const jsi_wrappers wrappers = {jsi_functions, jsi_describe_call, jsi_insert_overflow_layer};
static int open_count; /* the world and sessions */
static bool uses_sessions;

static void become_rank(MPI_Group world, bool has_world_comm) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING]; /* too large for a small stack */
    int rank = 0, size = 1, length = 0;
    PMPI_Group_rank(world, &rank);
    PMPI_Group_size(world, &size);
    PMPI_Get_library_version(version, &length);
    jsi_watch_fatal_errors();
    jsi_comms_open(world, has_world_comm);
    JSI_SHARED_ADD(open_count, 1);
    jsi_record_exit_means(JSI_ENDED_EXITED);
    jsi_record_rank((uint32_t)rank, (uint32_t)size, version, &wrappers);
}

static void world_opened(void) {
    MPI_Group world;
    int level = MPI_THREAD_MULTIPLE;
    PMPI_Query_thread(&level);
    jsi_threads_call_at_once |= level == MPI_THREAD_MULTIPLE;
    jsi_prepare_path();
    if (PMPI_Comm_group(MPI_COMM_WORLD, &world) == MPI_SUCCESS) become_rank(world, true);
    jsi_follow_path();
}

static void closing(void) {
    if (JSI_LOAD(open_count) == 1) jsi_comms_close();
}

/* A program with sessions may open another at any time, so it is measured until it exits. */
static void closed(void) {
    if (JSI_SHARED_ADD(open_count, -1) != 1) return;
    if (uses_sessions)
        jsi_record_exit_means(JSI_ENDED_FINALIZED);
    else
        jsi_stop_recording(JSI_ENDED_FINALIZED, 0);
}

/* For calls that are counted but not timed: time starts when the first returns, and MPI_Abort never does. */
#define COUNT_CALL(name)                                                                                               \
    do {                                                                                                               \
        jsi_call call;                                                                                                 \
        if (JSI_ENTER(&call, name)) jsi_leave(&call);                                                                  \
    } while (0)

int jsi_Init(uintptr_t argc, uintptr_t argv) {
    jsi_withdraw_serial();
    int result = jsi_next.Init(argc, argv);
    if (result == MPI_SUCCESS) world_opened();
    COUNT_CALL(Init);
    return result;
}

int jsi_Init_thread(uintptr_t argc, uintptr_t argv, uintptr_t required, uintptr_t provided) {
    jsi_withdraw_serial();
    int result = jsi_next.Init_thread(argc, argv, required, provided);
    if (result == MPI_SUCCESS) world_opened();
    COUNT_CALL(Init_thread);
    return result;
}

static void end_timed(jsi_call *call) {
    jsi_returned(call);
    jsi_leave(call);
}

int jsi_Finalize(void) {
    jsi_call call;
    bool counted = JSI_ENTER(&call, Finalize);
    closing();
    int result = jsi_next.Finalize();
    if (counted) end_timed(&call);
    if (result == MPI_SUCCESS) closed();
    return result;
}

int jsi_Abort(uintptr_t comm, int code) {
    COUNT_CALL(Abort);
    jsi_stop_recording(JSI_ENDED_ABORTED, (uint32_t)code);
    return jsi_next.Abort(comm, code);
}

/* The call counts inside the region that it opens or closes. Other levels are for other tools, and their further
 * arguments cannot be passed on, so only the level goes to MPI, which ignores it. */
int jsi_Pcontrol(int level) {
    jsi_call call;
    if (level == 1) jsi_set_measuring(true);
    if (JSI_ENTER(&call, Pcontrol)) end_timed(&call);
    if (level == 0) jsi_set_measuring(false);
    return PMPI_Pcontrol(level);
}

int jsi_Session_init(uintptr_t info, uintptr_t handler, MPI_Session *session) {
    MPI_Group world;
    jsi_withdraw_serial();
    int result = jsi_next.Session_init(info, handler, session);
    if (result == MPI_SUCCESS && PMPI_Group_from_session_pset(*session, "mpi://WORLD", &world) == MPI_SUCCESS) {
        uses_sessions = jsi_threads_call_at_once = true;
        become_rank(world, false);
    }
    COUNT_CALL(Session_init);
    return result;
}

int jsi_Session_finalize(uintptr_t session) {
    jsi_call call;
    bool counted = JSI_ENTER(&call, Session_finalize);
    closing();
    int result = jsi_next.Session_finalize(session);
    if (counted) end_timed(&call);
    if (result == MPI_SUCCESS) closed();
    return result;
}
