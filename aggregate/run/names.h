/* One rank's attributes, modules, paths and sites, by the ids in its records. Analyses reach them through
 * aggregate/run/stream.h. */
#pragma once

#include "aggregate/run/catalog.h"
#include "format/reader.h"

#define JSI_UNKNOWN_NAME "(unknown)"

/* Texts are offsets for jsi_names_text. */
typedef struct {
    uint64_t key; /* the hash of the name */
    size_t name, value;
} jsi_named_attribute;

typedef struct {
    uint64_t key; /* its id */
    uint64_t shared_key, load_address;
    size_t path, build_id;
    bool is_tool;
} jsi_named_module;

typedef struct {
    uint64_t key; /* its id */
    uint64_t shared_key, offset;
    uint32_t parent, module, depth;
    bool in_catalog;
} jsi_named_path;

typedef struct {
    bool defined;
    size_t function;
    uint32_t path, flags;
    jsi_call_kind kind;
    uint64_t shared_key; /* 0 until it is asked for */
} jsi_named_site;

typedef struct {
    jsi_buffer texts;
    jsi_table attributes, modules, paths;
    JSI_ARRAY(jsi_named_site) sites; /* by id */
    jsi_catalog *catalog;
    jsi_map entered; /* what this thread has put in the catalog, from any rank, to spare it the lock */
} jsi_names;

void jsi_names_init(jsi_names *names, jsi_catalog *catalog);
/* Forgets the rank. */
void jsi_names_clear(jsi_names *names);
void jsi_names_free(jsi_names *names);

void jsi_names_add(jsi_names *names, const jsi_record *record);

static inline const char *jsi_names_text(const jsi_names *names, size_t offset) {
    return (const char *)names->texts.items + offset;
}

/* These enter the thing in the catalog, and return its key there. */
uint64_t jsi_names_text_key(jsi_names *names, const char *text);
uint64_t jsi_names_path_key(jsi_names *names, uint32_t path);
uint64_t jsi_names_site_key(jsi_names *names, uint32_t site);

jsi_site jsi_names_site(const jsi_names *names, uint32_t site);
