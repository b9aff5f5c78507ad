#include "aggregate/store/cache.h"

#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_MS = 2000 };
enum { NAME, INODE, STAMP, SIZE, CHANGED, UID, FINAL, PRUNED, ROW };

/* Null without a home of the caller's own: under sudo that may be another's. */
static char *path_for(const char *store) {
    const char *chosen = jsi_variable("XDG_CACHE_HOME"), *base = chosen[0] ? chosen : jsi_variable("HOME");
    struct stat about;
    char *real = realpath(store, NULL), *folder = jsi_new_text("%s%s/jsi", base, chosen[0] ? "" : "/.cache"),
         *path = NULL;
    if (real && base[0] && (stat(base, &about) != 0 || about.st_uid == geteuid()) && jsi_make_folders(folder) &&
        chmod(folder, 0700) == 0)
        path = jsi_new_text("%s/%016" PRIx64 ".sqlite", folder, jsi_hash_text(real, jsi_hash_text(JSI_VERSION, 0)));
    free(real);
    free(folder);
    return path;
}

static jsi_cached_run *read_entry(const jsi_job *memory, sqlite3_stmt *query) {
    const char *name = (const char *)sqlite3_column_text(query, NAME);
    const void *row = sqlite3_column_blob(query, ROW);
    size_t row_bytes = (size_t)sqlite3_column_bytes(query, ROW), name_bytes = name ? strlen(name) : 0;
    jsi_cached_run *run = jsi_keep(memory, jsi_allocate(1, sizeof *run + row_bytes + name_bytes + 1));
    *run = (jsi_cached_run){(char *)(run + 1) + row_bytes,
                            (uint64_t)sqlite3_column_int64(query, INODE),
                            (uint64_t)sqlite3_column_int64(query, STAMP),
                            (uint64_t)sqlite3_column_int64(query, SIZE),
                            (uint64_t)sqlite3_column_int64(query, CHANGED),
                            (uint32_t)sqlite3_column_int64(query, UID),
                            sqlite3_column_int(query, FINAL),
                            sqlite3_column_int(query, PRUNED),
                            (uint8_t *)(run + 1),
                            .row_bytes = row_bytes};
    if (row) memcpy(run->row, row, row_bytes);
    if (name) memcpy(run->row + row_bytes, name, name_bytes);
    return run;
}

static int open_database(const char *path, sqlite3 **database) {
    sqlite3_open(path, database);
    sqlite3_busy_timeout(*database, BUSY_MS);
    return sqlite3_exec(
        *database,
        "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS runs (name TEXT PRIMARY KEY, inode, stamp, "
        "size_bytes, changed_unix_ns, uid, is_final, pruned, row)",
        NULL, NULL, NULL);
}

jsi_cache jsi_cache_open(const jsi_job *memory, const char *store) {
    jsi_cache cache = {0};
    sqlite3_stmt *query = NULL;
    char *path = path_for(store);
    int status = open_database(path ? path : ":memory:", &cache.database);
    sqlite3_prepare_v2(cache.database, "SELECT * FROM runs", -1, &query, NULL);
    while (query && (status = sqlite3_step(query)) == SQLITE_ROW) {
        jsi_cached_run *run = read_entry(memory, query);
        jsi_map_keep(&cache.runs, jsi_hash_text(run->name, 0), run);
    }
    sqlite3_finalize(query);
    if (path && (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)) unlink(path);
    free(path);
    return cache;
}

void jsi_cache_put(const jsi_cache *cache, const jsi_cached_run *run) {
    const uint64_t numbers[] = {run->inode, run->stamp,    run->size_bytes, run->changed_unix_ns,
                                run->uid,   run->is_final, run->pruned};
    sqlite3_stmt *insert = NULL;
    if (sqlite3_prepare_v2(cache->database, "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", -1, &insert, NULL))
        return;
    sqlite3_bind_text(insert, NAME + 1, run->name, -1, SQLITE_STATIC);
    for (int i = INODE; i < ROW; i++) sqlite3_bind_int64(insert, i + 1, (sqlite3_int64)numbers[i - INODE]);
    sqlite3_bind_blob(insert, ROW + 1, run->row, (int)run->row_bytes, SQLITE_STATIC);
    sqlite3_step(insert);
    sqlite3_finalize(insert);
}

void jsi_cache_close(jsi_cache *cache, bool was_listed_whole) {
    for (size_t i = 0; was_listed_whole && cache->runs.entries && i < (size_t)1 << cache->runs.bits; i++) {
        const jsi_cached_run *run = (const jsi_cached_run *)(uintptr_t)cache->runs.entries[i].value;
        char *deletion =
            run && !run->is_present ? sqlite3_mprintf("DELETE FROM runs WHERE name = %Q", run->name) : NULL;
        if (deletion) sqlite3_exec(cache->database, deletion, NULL, NULL, NULL);
        sqlite3_free(deletion);
    }
    sqlite3_close(cache->database);
    jsi_map_free(&cache->runs);
}
