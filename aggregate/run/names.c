#include "aggregate/run/names.h"

#include "base/text.h"

void jsi_names_init(jsi_names *names, jsi_catalog *catalog) {
    *names = (jsi_names){.attributes = JSI_KEYED(jsi_named_attribute, jsi_keep_first),
                         .modules = JSI_KEYED(jsi_named_module, jsi_keep_first),
                         .paths = JSI_KEYED(jsi_named_path, jsi_keep_first),
                         .catalog = catalog};
}

void jsi_names_clear(jsi_names *names) {
    jsi_buffer_clear(&names->texts);
    jsi_table_clear(&names->attributes);
    jsi_table_clear(&names->modules);
    jsi_table_clear(&names->paths);
    JSI_EACH (site, names->sites) *site = (jsi_named_site){0};
    names->sites.count = 0;
}

void jsi_names_free(jsi_names *names) {
    free(names->texts.items);
    jsi_table_free(&names->attributes);
    jsi_table_free(&names->modules);
    jsi_table_free(&names->paths);
    free(names->sites.items);
    jsi_map_free(&names->entered);
}

static size_t keep_raw(jsi_names *names, const char *text) {
    size_t offset = names->texts.count;
    jsi_put_bytes(&names->texts, text, strlen(text) + 1);
    jsi_need(!names->texts.failed);
    return offset;
}

static size_t keep_printable(jsi_names *names, const char *text) {
    size_t offset = keep_raw(names, text);
    jsi_make_printable((char *)names->texts.items + offset);
    return offset;
}

static void add_attribute(jsi_names *names, const jsi_attribute *attribute) {
    jsi_named_attribute *row = jsi_table_row(&names->attributes, jsi_hash_text(attribute->key, 0));
    row->name = keep_printable(names, attribute->key);
    row->value = keep_printable(names, attribute->value);
}

/* A build id names the code wherever a host keeps it. Without one, the path has to. */
static void add_module(jsi_names *names, const jsi_module *module) {
    if (!module->id || jsi_table_find(&names->modules, module->id)) return;
    bool has_build_id = module->build_id[0] && module->build_id[0] != '@';
    jsi_named_module *row = jsi_table_row(&names->modules, module->id);
    row->shared_key = jsi_hash_text(module->build_id, has_build_id ? 0 : jsi_hash_text(module->path, 0));
    row->shared_key += module->is_tool;
    row->load_address = module->load_address;
    row->path = keep_raw(names, module->path);
    row->build_id = keep_printable(names, module->build_id);
    row->is_tool = module->is_tool;
}

/* A path whose parent is lost, or which is deeper than any that is recorded, starts anew as a partial one. */
static void add_path(jsi_names *names, const jsi_path *path) {
    if (jsi_table_find(&names->paths, path->id)) return;
    const jsi_named_path *parent = jsi_table_find(&names->paths, path->parent);
    const jsi_named_module *module = jsi_table_find(&names->modules, path->module);
    if (parent && parent->depth >= JSI_MAX_DEPTH) parent = NULL;
    jsi_named_path row = {path->id, .offset = path->offset, .module = module ? path->module : 0};
    row.parent = parent || path->parent == JSI_PATH_WHOLE ? path->parent : JSI_PATH_PARTIAL;
    row.depth = parent ? parent->depth + 1 : 1;
    /* Addresses outside any module differ from rank to rank. */
    if (!module && (path->module || path->offset != JSI_OMP_IDLE_OFFSET)) row.offset = 0;
    uint64_t place = module ? jsi_hash_pair(module->shared_key, path->offset) : row.offset;
    row.shared_key = jsi_hash_pair(parent ? parent->shared_key : row.parent, place) | JSI_FIRST_PATH;
    jsi_table_add(&names->paths, &row, 1);
}

static void add_site(jsi_names *names, const jsi_site *site) {
    if (!site->id) return;
    jsi_need(JSI_RESERVE(names->sites, site->id + 1));
    names->sites.count = JSI_MAX(names->sites.count, site->id + 1);
    names->sites.items[site->id] =
        (jsi_named_site){true, keep_printable(names, site->function), site->path, site->flags, site->kind, 0};
}

void jsi_names_add(jsi_names *names, const jsi_record *record) {
    switch (record->type) {
    case JSI_RECORD_ATTRIBUTE: add_attribute(names, &record->attribute); break;
    case JSI_RECORD_MODULE: add_module(names, &record->module); break;
    case JSI_RECORD_PATH: add_path(names, &record->path); break;
    case JSI_RECORD_SITE: add_site(names, &record->site); break;
    default: break;
    }
}

static bool is_new(jsi_names *names, uint64_t key) {
    if (jsi_map_get(&names->entered, key)) return false;
    jsi_need(jsi_map_put(&names->entered, key, 1));
    return true;
}

uint64_t jsi_names_text_key(jsi_names *names, const char *text) {
    uint64_t key = jsi_hash_text(text, 0);
    return is_new(names, key) ? jsi_catalog_add_text(names->catalog, text) : key;
}

static uint64_t module_key(jsi_names *names, uint32_t id) {
    const jsi_named_module *module = jsi_table_find(&names->modules, id);
    if (!module) return 0;
    uint64_t path = jsi_names_text_key(names, jsi_names_text(names, module->path));
    if (is_new(names, jsi_hash_pair(module->shared_key, path))) {
        uint64_t build_id = jsi_names_text_key(names, jsi_names_text(names, module->build_id));
        jsi_catalog_add_module(names->catalog,
                               &(jsi_known_module){module->shared_key, path, build_id, module->is_tool});
    }
    return module->shared_key;
}

uint64_t jsi_names_path_key(jsi_names *names, uint32_t id) {
    jsi_named_path *path = jsi_table_find(&names->paths, id);
    if (!path) return id == JSI_PATH_WHOLE ? JSI_PATH_WHOLE : JSI_PATH_PARTIAL;
    if (path->in_catalog) return path->shared_key;
    path->in_catalog = true;
    jsi_known_path known = {path->shared_key, jsi_names_path_key(names, path->parent), module_key(names, path->module),
                            path->offset};
    if (is_new(names, known.key)) jsi_catalog_add_path(names->catalog, &known);
    return known.key;
}

jsi_site jsi_names_site(const jsi_names *names, uint32_t id) {
    if (id >= names->sites.count || !names->sites.items[id].defined)
        return (jsi_site){.id = id, .path = JSI_PATH_PARTIAL, .function = id ? JSI_UNKNOWN_NAME : "(start)"};
    const jsi_named_site *site = &names->sites.items[id];
    return (jsi_site){id, site->path, site->flags, site->kind, jsi_names_text(names, site->function)};
}

uint64_t jsi_names_site_key(jsi_names *names, uint32_t id) {
    bool has_entry = id < names->sites.count;
    if (has_entry && names->sites.items[id].shared_key) return names->sites.items[id].shared_key;
    jsi_site site = jsi_names_site(names, id);
    jsi_known_site known = {0, jsi_names_path_key(names, site.path), jsi_names_text_key(names, site.function),
                            site.flags, site.kind};
    known.key = jsi_hash_pair(known.path, known.function + site.kind);
    if (is_new(names, known.key + site.flags)) jsi_catalog_add_site(names->catalog, &known);
    if (has_entry) names->sites.items[id].shared_key = known.key;
    return known.key;
}
