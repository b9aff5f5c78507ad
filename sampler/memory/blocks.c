#include "sampler/memory/blocks.h"

#include <math.h>

enum {
    /* An entry holds a block's size, level and account, and one bit so that it is never 0. */
    ACCOUNT_BITS = 14,
    LEVEL_BITS = 5,
    /* Bounds the table at 128 MB, which only --full comes near. */
    MAX_BLOCKS = 4000000,
    MAX_MAPPINGS = 65536, /* the kernel's usual limit */
};
_Static_assert(JSI_MAX_HEAP_SITES <= 1 << ACCOUNT_BITS, "an account must fit in an entry");

static uint64_t entry_of(uint64_t size, unsigned level, uint32_t account) {
    return ((size << LEVEL_BITS | level) << ACCOUNT_BITS | account) << 1 | 1;
}

static uint32_t account_in(uint64_t entry) { return (entry >> 1) % (1 << ACCOUNT_BITS); }
static unsigned level_in(uint64_t entry) { return (entry >> (1 + ACCOUNT_BITS)) % (1 << LEVEL_BITS); }
static double size_in(uint64_t entry) { return (double)(entry >> (1 + ACCOUNT_BITS + LEVEL_BITS)); }

static double chance_of(uint64_t entry) {
    return level_in(entry) && size_in(entry) > 0 ? -expm1(-ldexp(size_in(entry), -(int)level_in(entry))) : 1;
}

static jsi_estimated_bytes weight_of(uint64_t entry) {
    double chance = chance_of(entry), bytes = size_in(entry) / chance;
    return (jsi_estimated_bytes){bytes, bytes * bytes * (1 - chance)};
}

/* Null when memory is short. Paths that find no room share the account of the empty path. */
static jsi_account *account_for(jsi_heap_blocks *accounts, uint32_t path, bool mapped) {
    uint64_t key = 2 * (uint64_t)path + mapped, position = jsi_map_get(&accounts->positions, key);
    if (position) return &accounts->accounts.items[position - 1];
    if (accounts->accounts.count >= JSI_MAX_HEAP_SITES - 2 && path != JSI_PATH_PARTIAL) {
        accounts->out_of_accounts = true;
        key = 2 * JSI_PATH_PARTIAL + mapped;
        path = JSI_PATH_PARTIAL;
        if ((position = jsi_map_get(&accounts->positions, key))) return &accounts->accounts.items[position - 1];
    }
    position = accounts->accounts.count + 1;
    if (!JSI_RESERVE(accounts->accounts, position) || !jsi_map_put(&accounts->positions, key, position)) return NULL;
    jsi_account *account = &accounts->accounts.items[accounts->accounts.count++];
    *account = (jsi_account){.sums = {.path = path, .mapped = mapped}, .peaks_seen = accounts->peaks};
    return account;
}

/* A new peak only counts itself. An account that has not changed since then still holds what it held at the peak. */
static void catch_up(const jsi_heap_blocks *accounts, jsi_account *account) {
    if (account->peaks_seen == accounts->peaks) return;
    account->peaks_seen = accounts->peaks;
    account->changed |= account->sums.at_peak.bytes != account->sums.live.bytes;
    account->sums.at_peak = account->sums.live;
}

static void change_live(jsi_heap_blocks *accounts, uint32_t position, jsi_estimated_bytes weight, double sign) {
    jsi_account *account = &accounts->accounts.items[position];
    catch_up(accounts, account);
    account->changed = true;
    jsi_add_bytes(&account->sums.live, weight, sign);
    /* Rounding must not leave a trace of what is gone. */
    if (account->sums.live.bytes < 0.5) account->sums.live = (jsi_estimated_bytes){0};
    accounts->live_bytes += sign * weight.bytes;
}

static void watch_peak(jsi_heap_blocks *accounts, uint64_t time_ns) {
    if (accounts->live_bytes < accounts->peak_bytes + 0.5) return;
    accounts->peak_bytes = accounts->live_bytes;
    accounts->peak_ns = time_ns;
    accounts->peaks++;
}

static void count_allocation(jsi_account *account, jsi_estimated_bytes weight, double blocks) {
    jsi_add_bytes(&account->sums.allocated, weight, 1);
    account->sums.blocks += blocks;
    account->changed = true;
}

bool jsi_heap_blocks_restore(jsi_heap_blocks *accounts, uintptr_t block, uint64_t entry) {
    if (account_in(entry) >= accounts->accounts.count) return false;
    if (accounts->blocks.count >= MAX_BLOCKS || !jsi_map_put(&accounts->blocks, block, entry)) {
        accounts->out_of_room = true;
        return false;
    }
    change_live(accounts, account_in(entry), weight_of(entry), 1);
    return true;
}

bool jsi_heap_blocks_add(jsi_heap_blocks *accounts, uintptr_t block, size_t size, unsigned level, uint32_t path,
                         uint64_t time_ns) {
    jsi_account *account = account_for(accounts, path, false);
    accounts->out_of_room |= !account;
    if (!account) return false;
    uint64_t entry = entry_of(size, level, (uint32_t)(account - accounts->accounts.items));
    count_allocation(account, weight_of(entry), 1 / chance_of(entry));
    bool followed = jsi_heap_blocks_restore(accounts, block, entry);
    watch_peak(accounts, time_ns);
    return followed;
}

uint64_t jsi_heap_blocks_remove(jsi_heap_blocks *accounts, uintptr_t block) {
    uint64_t entry = jsi_map_get(&accounts->blocks, block);
    if (!entry) return 0;
    jsi_map_remove(&accounts->blocks, block);
    change_live(accounts, account_in(entry), weight_of(entry), -1);
    return entry;
}

/* ---- Mappings, which can be given back in parts ---- */

static size_t first_ending_after(const jsi_heap_blocks *accounts, uintptr_t address) {
    size_t low = 0, high = accounts->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (accounts->mappings.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert_mapping(jsi_heap_blocks *accounts, jsi_mapping mapping) {
    if (mapping.start >= mapping.end) return;
    if (accounts->mappings.count >= MAX_MAPPINGS || !JSI_RESERVE(accounts->mappings, accounts->mappings.count + 1)) {
        accounts->out_of_room = true;
        return;
    }
    size_t at = first_ending_after(accounts, mapping.start);
    jsi_mapping *place = &accounts->mappings.items[at];
    memmove(place + 1, place, (accounts->mappings.count++ - at) * sizeof *place);
    *place = mapping;
    change_live(accounts, mapping.account, (jsi_estimated_bytes){(double)(mapping.end - mapping.start), 0}, 1);
}

bool jsi_heap_blocks_unmap(jsi_heap_blocks *accounts, uintptr_t start, size_t size) {
    uintptr_t end = start + size;
    bool any = false;
    for (size_t at; start < end && (at = first_ending_after(accounts, start)) < accounts->mappings.count; any = true) {
        jsi_mapping *place = &accounts->mappings.items[at], old = *place;
        if (old.start >= end) break;
        memmove(place, place + 1, (--accounts->mappings.count - at) * sizeof *place);
        change_live(accounts, old.account, (jsi_estimated_bytes){(double)(old.end - old.start), 0}, -1);
        insert_mapping(accounts, (jsi_mapping){old.start, start, old.account});
        insert_mapping(accounts, (jsi_mapping){end, old.end, old.account});
    }
    return any;
}

void jsi_heap_blocks_map(jsi_heap_blocks *accounts, uintptr_t start, size_t size, uint32_t path, uint64_t time_ns) {
    /* What was here has gone by a way that nothing intercepts. */
    jsi_heap_blocks_unmap(accounts, start, size);
    jsi_account *account = account_for(accounts, path, true);
    accounts->out_of_room |= !account;
    if (!account) return;
    count_allocation(account, (jsi_estimated_bytes){(double)size, 0}, 1);
    insert_mapping(accounts, (jsi_mapping){start, start + size, (uint32_t)(account - accounts->accounts.items)});
    watch_peak(accounts, time_ns);
}

void jsi_heap_blocks_summarise(jsi_heap_blocks *accounts, jsi_heap_record *summary, bool consume) {
    summary->peak_ns = accounts->peak_ns;
    summary->sites.count = 0;
    JSI_EACH (account, accounts->accounts) {
        catch_up(accounts, account);
        if (!account->changed || !JSI_TRY_PUSH(summary->sites, account->sums) || !consume) continue;
        account->changed = false;
        account->sums.blocks = 0;
        account->sums.allocated = (jsi_estimated_bytes){0};
    }
}

void jsi_heap_blocks_free(jsi_heap_blocks *accounts) {
    free(accounts->accounts.items);
    free(accounts->mappings.items);
    jsi_map_free(&accounts->positions);
    jsi_map_free(&accounts->blocks);
    *accounts = (jsi_heap_blocks){0};
}
