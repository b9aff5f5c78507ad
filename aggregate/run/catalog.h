/* The job's texts, modules, call paths and sites, each under a key that is the same on every rank and process for
 * the same thing. Rows of tables carry the keys. What a map enters is there at once in its own process, and in all
 * processes after the pass. Safe from any thread; entries last as long as the catalog. */
#pragma once

#include "aggregate/parallel/workers.h"
#include "format/records.h"

typedef struct jsi_catalog jsi_catalog;

typedef struct {
    uint64_t key;
    uint64_t path, build_id; /* keys of texts; the path is as recorded, and may be unprintable */
    uint64_t is_tool;
} jsi_known_module;

/* The roots JSI_PATH_WHOLE and JSI_PATH_PARTIAL are their own keys, and have no entry. */
typedef struct {
    uint64_t key, parent;
    uint64_t module; /* 0 for code in no known module */
    uint64_t offset;
} jsi_known_path;

typedef struct {
    uint64_t key, path;
    uint64_t function; /* the key of a text */
    uint32_t flags;
    jsi_call_kind kind;
} jsi_known_site;

/* A rank's clock starts as MPI_Init returns. */
static inline bool jsi_is_timed(const jsi_known_site *site) {
    return site->kind != JSI_CALL_INIT && !(site->flags & JSI_SITE_UNTIMED);
}

jsi_catalog *jsi_catalog_new(void);
void jsi_catalog_free(jsi_catalog *catalog);

uint64_t jsi_catalog_add_text(jsi_catalog *catalog, const char *text);
void jsi_catalog_add_module(jsi_catalog *catalog, const jsi_known_module *module);
void jsi_catalog_add_path(jsi_catalog *catalog, const jsi_known_path *path);
void jsi_catalog_add_site(jsi_catalog *catalog, const jsi_known_site *site);

/* Null for a key that was never entered. */
const char *jsi_catalog_text(jsi_catalog *catalog, uint64_t key);
const jsi_known_module *jsi_catalog_module(jsi_catalog *catalog, uint64_t key);
const jsi_known_path *jsi_catalog_path(jsi_catalog *catalog, uint64_t key);
const jsi_known_site *jsi_catalog_site(jsi_catalog *catalog, uint64_t key);

/* Tells the other processes what is new here, and learns theirs. */
void jsi_catalog_share(jsi_catalog *catalog, const jsi_workers *workers);
