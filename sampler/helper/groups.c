#include "sampler/helper/groups.h"

#include "base/hash.h"
#include "base/text.h"
#include "sampler/core/process.h"
#include "sampler/unwind/names.h"
#include "selector/ranks.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

/* Where no two ranks are alike, tracing them all would defeat the share. */
enum { MAX_GROUPS = 64 };
/* Selected ranks speak first, at the start of a round. Rounds then come at doubling ages, for later phases. */
static const uint64_t FIRST_ROUND_NS = JSI_S, HEAD_START_NS = 300 * JSI_MS, SPREAD_NS = 2 * JSI_S;
static const uint64_t LONGEST_ROUND_NS = 600 * JSI_S;

typedef struct {
    jsi_behaviour behaviour;
    uint64_t check; /* appends from different hosts can overlap on NFS */
} claim;

static uint64_t check_of(const jsi_behaviour *behaviour) { return jsi_hash_bytes(behaviour, sizeof *behaviour, 1); }

/* The number of ranks that have had their turn grows tenfold in equal steps, so a group of any size is claimed by a
 * few before most of its members look. */
static uint64_t turn_ns(bool selected) {
    if (selected) return 0;
    double place = (double)(jsi_hash_pair(jsi_self.settings.seed, jsi_self.rank) % jsi_self.rank_count);
    return HEAD_START_NS + (uint64_t)((double)SPREAD_NS * log1p(place) / log1p(jsi_self.rank_count));
}

/* True if the behaviour was new, and has been added. */
static bool claim_if_new(const char *folder, const jsi_behaviour *behaviour) {
    static claim claims[MAX_GROUPS];
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/groups", folder);
    int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file < 0) return false;
    ssize_t size = read(file, claims, sizeof claims);
    bool is_new = size >= 0 && (size_t)size < sizeof claims;
    for (size_t i = 0; is_new && i < (size_t)size / sizeof *claims; i++)
        is_new = claims[i].check != check_of(&claims[i].behaviour) ||
                 jsi_behaviour_distance(&claims[i].behaviour, behaviour) >= JSI_ALIKE;
    is_new = is_new && write(file, &(claim){*behaviour, check_of(behaviour)}, sizeof(claim)) == sizeof(claim);
    close(file);
    return is_new;
}

bool jsi_groups_wants_tracing(jsi_groups *groups, const char *folder, const jsi_epoch *epoch) {
    const jsi_settings *settings = &jsi_self.settings;
    if (settings->policy != JSI_SIMILAR || settings->listed_ranks.count || settings->rank_share == 0) return false;
    bool selected = groups->joined || jsi_rank_is_selected(settings, jsi_self.rank, jsi_self.rank_count, 0);
    if (!groups->look_at_ns) groups->look_at_ns = FIRST_ROUND_NS;
    /* All ranks describe the same span, whenever their turn comes. */
    JSI_EACH (edge, epoch->edges)
        if (epoch->begin_ns < groups->look_at_ns && !(edge->flags & JSI_EDGE_WAITING))
            jsi_behaviour_add(&groups->recent, jsi_hash_pair(jsi_site_key(edge->from), jsi_site_key(edge->site)),
                              edge->compute_ns);
    if (epoch->end_ns < groups->look_at_ns + turn_ns(selected)) return groups->joined;

    jsi_behaviour now = jsi_behaviour_over(&groups->recent, (double)(groups->look_at_ns - groups->since_ns));
    if (!groups->has_matched || jsi_behaviour_distance(&now, &groups->matched) >= JSI_ALIKE) {
        groups->joined |= claim_if_new(folder, &now) && !selected;
        groups->matched = now;
        groups->has_matched = true;
    }
    groups->recent = (jsi_behaviour){0};
    groups->since_ns = epoch->end_ns;
    do groups->look_at_ns += JSI_MIN(groups->look_at_ns + 2 * SPREAD_NS, LONGEST_ROUND_NS);
    while (groups->look_at_ns <= groups->since_ns);
    return groups->joined;
}
