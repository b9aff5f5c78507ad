/* Rank 0 makes a new folder. The ranks form a tree, and each enters its name there once its children have, so that no
 * rank has to count many. The verdict is a symbolic link in the folder, which only one rank can make: rank 0 says yes
 * once its own children are there, and any rank that tires of waiting for the verdict says no. A rank that has not
 * entered its name may leave at any time, since nobody can then say yes. */
#include "pmpi/path/handshake.h"

#include "base/folder.h"
#include "base/text.h"
#include "sampler/core/process.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERDICT "verdict"
/* Ranks leave MPI_Init nearly together, but a file server takes their names one at a time. */
static const uint64_t PATIENCE_NS = 5 * JSI_S, PATIENCE_PER_RANK_NS = JSI_MS;
static const uint64_t FIRST_PAUSE_NS = 100 * JSI_US, LONGEST_PAUSE_NS = 200 * JSI_MS;
/* A rank that can neither read nor make a verdict goes on trying for this many times its patience. */
enum { LAST_RESORT = 12 };
/* Each level of the tree costs a pause, and a million ranks make seven. */
enum { CHILDREN = 8 };

typedef enum { UNDECIDED, YES, NO } verdict;
typedef enum { FREE, COMMITTED, ABANDONED } standing;

static struct {
    char run[PATH_MAX], folder[PATH_MAX], verdict[PATH_MAX];
    uint32_t rank, rank_count;
    uint64_t began_ns, patience_ns;
    standing standing;
    verdict outcome;
} roll;

static uint64_t waited_ns(void) { return jsi_now_ns() - roll.began_ns; }

static void pause_a_little(void) {
    struct timespec pause = jsi_timespec(JSI_MIN(FIRST_PAUSE_NS + waited_ns() / 4, LONGEST_PAUSE_NS));
    nanosleep(&pause, NULL);
}

/* Opening a folder also makes NFS forget which names it did not find there. */
static bool can_open(const char *folder) {
    int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file >= 0 && close(file) == 0;
}

void jsi_end_handshake(void) {
    jsi_folder listing;
    if (!jsi_folder_open(&listing, roll.folder)) return;
    for (const char *name; (name = jsi_folder_next(&listing));) unlinkat(listing.file, name, 0);
    rmdir(roll.folder);
}

static verdict read_verdict(void) {
    char word[4];
    if (!can_open(roll.folder) && errno == ENOENT) return NO;
    if (readlink(roll.verdict, word, sizeof word) <= 0) return UNDECIDED;
    return word[0] == 'y' ? YES : NO;
}

static bool change_standing(standing to) {
    standing expected = FREE;
    return __atomic_compare_exchange_n(&roll.standing, &expected, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* Also where NFS reports a failure for a link that it made, the verdict that is read is the one that counts. */
static verdict propose(const char *word) {
    return symlink(word, roll.verdict) == 0 ? (word[0] == 'y' ? YES : NO) : read_verdict();
}

static bool name_of(uint64_t rank, char path[PATH_MAX]) {
    return jsi_print(path, PATH_MAX, "%s/%" PRIu64, roll.folder, rank);
}

/* Removes each name that it has seen, which keeps the folder small. */
static bool children_answer(void) {
    uint64_t first = (uint64_t)roll.rank * CHILDREN + 1;
    for (uint64_t child = first; child < JSI_MIN(first + CHILDREN, roll.rank_count); child++) {
        char name[PATH_MAX];
        if (!name_of(child, name)) return false;
        for (struct stat about; lstat(name, &about) != 0; pause_a_little())
            if (waited_ns() >= roll.patience_ns || read_verdict() != UNDECIDED) return false;
        unlink(name);
    }
    return true;
}

static verdict call_roll(void) {
    /* A folder that is already there is an earlier job's, and so are the names in it. */
    if (!jsi_make_folders(roll.run) || mkdir(roll.folder, 0777) != 0) return NO;
    if (children_answer() && change_standing(COMMITTED) && propose("yes") == YES) return YES;
    jsi_end_handshake();
    return NO;
}

static verdict answer(void) {
    char name[PATH_MAX];
    while (!(can_open(roll.run) && can_open(roll.folder))) {
        if (waited_ns() >= roll.patience_ns) return NO;
        pause_a_little();
    }
    /* A yes from before this rank's answer is an earlier job's. */
    if (read_verdict() != UNDECIDED || !name_of(roll.rank, name) || !children_answer() || !change_standing(COMMITTED))
        return NO;
    bool entered = symlink("here", name) == 0;
    for (; waited_ns() < LAST_RESORT * roll.patience_ns; pause_a_little()) {
        verdict found = entered && waited_ns() < roll.patience_ns ? read_verdict() : propose("no");
        if (found != UNDECIDED) return found;
    }
    return NO;
}

static void *take_part(void *unused) {
    roll.outcome = roll.rank == 0 ? call_roll() : answer();
    return unused;
}

/* On a thread, so that a file system that does not answer can be left behind. */
bool jsi_all_ranks_answer(const char *run_folder, uint32_t rank, uint32_t rank_count) {
    pthread_t thread;
    roll.rank = rank;
    roll.rank_count = rank_count;
    roll.began_ns = jsi_now_ns();
    roll.patience_ns = PATIENCE_NS + PATIENCE_PER_RANK_NS * rank_count;
    if (!jsi_print(roll.run, PATH_MAX, "%s", run_folder) || !jsi_print(roll.folder, PATH_MAX, "%s/roll", run_folder) ||
        !jsi_print(roll.verdict, PATH_MAX, "%s/" VERDICT, roll.folder) || !jsi_start_thread(&thread, take_part, NULL))
        return false;
    struct timespec limit = jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + roll.patience_ns + JSI_S);
    if (pthread_timedjoin_np(thread, NULL, &limit) == 0) return roll.outcome == YES;
    if (change_standing(ABANDONED)) {
        pthread_detach(thread);
        return false;
    }
    pthread_join(thread, NULL);
    return roll.outcome == YES;
}
