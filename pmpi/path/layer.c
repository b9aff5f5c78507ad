#include "pmpi/path/layer.h"

#include "pmpi/path/handshake.h"
#include "pmpi/path/steps.h"
#include "sampler/core/notes.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"
#include "settings/settings.h"

#include <errno.h>

static enum { UNWANTED, REFUSED, AGREED } outcome;
static int own_rank;

static int close_path(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    jsi_remove_path_layer();
    jsi_timestamps_lock();
    jsi_path_own();
    jsi_timestamps_close();
    jsi_forget_members();
    jsi_timestamps_unlock();
    return MPI_SUCCESS;
}

static bool agree(const char *out) {
    char folder[PATH_MAX];
    int size = 1;
    PMPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    jsi_run_folder(out, (uint32_t)size, false, folder);
    if (size > 1 && !jsi_all_ranks_answer(folder, (uint32_t)own_rank, (uint32_t)size)) return false;
    bool opened = jsi_timestamps_open();
    if (size > 1 && own_rank == 0) jsi_end_handshake();
    return opened;
}

void jsi_prepare_path(void) {
    jsi_given given[JSI_OPTION_COUNT] = {0};
    jsi_settings settings;
    int saved_errno = errno;
    jsi_given_from_variables(given);
    if (jsi_settings_parse(given, &settings, NULL)) {
        if (settings.critical_path) outcome = agree(settings.out) ? AGREED : REFUSED;
        jsi_settings_free(&settings);
    }
    errno = saved_errno;
}

void jsi_follow_path(void) {
    if (outcome == REFUSED)
        jsi_take_note(own_rank == 0 ? JSI_NOTE_ALOUD : 0,
                      "the critical path was not followed: that needs every rank under jsirun --critical-path, and "
                      "one --out folder that all hosts can write");
    if (outcome != AGREED) return;
    /* MPI_Finalize deletes these attributes last to first, so the program's own may still communicate before ours. */
    int key;
    PMPI_Comm_create_keyval(jsi_copy_nothing, close_path, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
    jsi_learn_members();
    jsi_path_begin();
    jsi_insert_path_layer();
}
