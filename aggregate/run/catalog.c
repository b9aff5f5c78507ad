#include "aggregate/run/catalog.h"

#include <pthread.h>

typedef enum { TEXTS, MODULES, PATHS, SITES, SHELVES } shelf;

struct jsi_catalog {
    pthread_mutex_t lock;
    jsi_map shelves[SHELVES];
    jsi_buffer news; /* entries that other processes have not been told of */
};

jsi_catalog *jsi_catalog_new(void) {
    jsi_catalog *catalog = JSI_NEW(jsi_catalog, 1);
    pthread_mutex_init(&catalog->lock, NULL);
    return catalog;
}

void jsi_catalog_free(jsi_catalog *catalog) {
    for (int i = 0; i < SHELVES; i++) jsi_map_release(&catalog->shelves[i], free);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog->news.items);
    free(catalog);
}

/* Ranks can disagree on what is not part of a key. These rules give the same outcome in any order. */
static bool reconcile(shelf which, void *known, const void *other) {
    if (which == SITES) {
        jsi_known_site *site = known, before = *site, theirs;
        memcpy(&theirs, other, sizeof theirs);
        site->flags |= theirs.flags;
        return site->flags != before.flags;
    }
    if (which == MODULES) {
        jsi_known_module *module = known, before = *module, theirs;
        memcpy(&theirs, other, sizeof theirs);
        module->path = JSI_MIN(module->path, theirs.path);
        return module->path != before.path;
    }
    return false;
}

static bool shelve(jsi_catalog *catalog, shelf which, uint64_t key, const void *entry, size_t size) {
    void *known = jsi_map_find(&catalog->shelves[which], key);
    if (known) return reconcile(which, known, entry);
    jsi_map_keep(&catalog->shelves[which], key, memcpy(jsi_allocate(size, 1), entry, size));
    return true;
}

static void add(jsi_catalog *catalog, shelf which, uint64_t key, const void *entry, size_t size) {
    pthread_mutex_lock(&catalog->lock);
    if (shelve(catalog, which, key, entry, size)) {
        jsi_put_varint(&catalog->news, which);
        jsi_put_fixed(&catalog->news, key, sizeof key);
        jsi_put_block(&catalog->news, entry, size);
    }
    pthread_mutex_unlock(&catalog->lock);
}

static const void *find(jsi_catalog *catalog, shelf which, uint64_t key) {
    pthread_mutex_lock(&catalog->lock);
    const void *entry = jsi_map_find(&catalog->shelves[which], key);
    pthread_mutex_unlock(&catalog->lock);
    return entry;
}

uint64_t jsi_catalog_add_text(jsi_catalog *catalog, const char *text) {
    uint64_t key = jsi_hash_text(text, 0);
    add(catalog, TEXTS, key, text, strlen(text) + 1);
    return key;
}

void jsi_catalog_add_module(jsi_catalog *catalog, const jsi_known_module *module) {
    add(catalog, MODULES, module->key, module, sizeof *module);
}

void jsi_catalog_add_path(jsi_catalog *catalog, const jsi_known_path *path) {
    add(catalog, PATHS, path->key, path, sizeof *path);
}

void jsi_catalog_add_site(jsi_catalog *catalog, const jsi_known_site *site) {
    add(catalog, SITES, site->key, site, sizeof *site);
}

const char *jsi_catalog_text(jsi_catalog *catalog, uint64_t key) { return find(catalog, TEXTS, key); }
const jsi_known_module *jsi_catalog_module(jsi_catalog *catalog, uint64_t key) { return find(catalog, MODULES, key); }
const jsi_known_path *jsi_catalog_path(jsi_catalog *catalog, uint64_t key) { return find(catalog, PATHS, key); }
const jsi_known_site *jsi_catalog_site(jsi_catalog *catalog, uint64_t key) { return find(catalog, SITES, key); }

void jsi_catalog_share(jsi_catalog *catalog, const jsi_workers *workers) {
    jsi_workers_gather(workers, &catalog->news);
    jsi_cursor in = jsi_cursor_over(catalog->news.items, catalog->news.count);
    while (workers->processes > 1 && jsi_cursor_left(&in)) {
        shelf which = (shelf)jsi_get_at_most(&in, SHELVES - 1);
        uint64_t key = jsi_get_fixed(&in, sizeof key);
        jsi_cursor entry = jsi_get_block(&in);
        shelve(catalog, which, key, entry.at, jsi_cursor_left(&entry));
    }
    jsi_buffer_clear(&catalog->news);
}
