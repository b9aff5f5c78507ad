#include "base/rank_set.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The first range that ends at `rank` or later. */
static size_t search(const jsi_rank_set *set, uint32_t rank) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle].last < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool jsi_rank_set_add(jsi_rank_set *set, uint32_t first, uint32_t last) {
    if (!JSI_RESERVE(*set, set->count + 1)) return false;
    size_t from = search(set, first ? first - 1 : 0), to = from;
    for (; to < set->count && set->items[to].first <= (uint64_t)last + 1; to++) {
        first = JSI_MIN(first, set->items[to].first);
        last = JSI_MAX(last, set->items[to].last);
    }
    memmove(set->items + from + 1, set->items + to, (set->count - to) * sizeof *set->items);
    set->items[from] = (jsi_rank_range){first, last};
    set->count = set->count + 1 - (to - from);
    return true;
}

static bool read_rank(const char **text, uint32_t *rank, jsi_error *error) {
    const char *start = jsi_skip_space(*text), *at = start;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        value = value * 10 + (uint64_t)(*at - '0');
        if (value > INT32_MAX) return jsi_fail(error, "no job has such a rank");
    }
    if (at == start) return jsi_fail(error, "it is not a list of ranks");
    if (*at == '.') return jsi_fail(error, "it is neither a whole rank nor a share with %%");
    *rank = (uint32_t)value;
    *text = jsi_skip_space(at);
    return true;
}

static bool read_ranges(const char *text, jsi_rank_set *set, jsi_error *error) {
    do {
        uint32_t first = 0;
        if (!read_rank(&text, &first, error)) return false;
        uint32_t last = first;
        const char *dash = *text == '-' ? "-" : "\u2013";
        if (jsi_starts_with(text, dash)) {
            text += strlen(dash);
            if (!read_rank(&text, &last, error)) return false;
        }
        if (last < first) return jsi_fail(error, "the range %u-%u runs backwards", first, last);
        if (!jsi_rank_set_add(set, first, last)) return jsi_fail(error, "memory ran out");
        if (*text == ',' || *text == ';') text = jsi_skip_space(text + 1);
    } while (*text);
    return true;
}

bool jsi_rank_set_parse(const char *text, jsi_rank_set *set, jsi_error *error) {
    jsi_rank_set_free(set);
    if (read_ranges(text, set, error)) return true;
    jsi_rank_set_free(set);
    return false;
}

bool jsi_rank_set_has(const jsi_rank_set *set, uint32_t rank) {
    size_t at = search(set, rank);
    return at < set->count && set->items[at].first <= rank;
}

uint64_t jsi_rank_set_size(const jsi_rank_set *set) {
    uint64_t size = 0;
    JSI_EACH (range, *set) size += (uint64_t)range->last - range->first + 1;
    return size;
}

void jsi_rank_set_free(jsi_rank_set *set) {
    free(set->items);
    *set = (jsi_rank_set){0};
}

jsi_ranks_label jsi_rank_set_label(const jsi_rank_set *set) {
    const size_t enough = 56;
    jsi_ranks_label label = {"none"};
    size_t used = 0;
    JSI_EACH (range, *set) {
        char *end = label.text + used;
        size_t room = sizeof label.text - used;
        if (used > enough) {
            snprintf(end, room, ",... (%" PRIu64 " in all)", jsi_rank_set_size(set));
            break;
        }
        const char *comma = used ? "," : "";
        if (range->first == range->last)
            used += (size_t)snprintf(end, room, "%s%u", comma, range->first);
        else
            used += (size_t)snprintf(end, room, "%s%u-%u", comma, range->first, range->last);
    }
    return label;
}
