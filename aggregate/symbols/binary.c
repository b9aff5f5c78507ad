#include "aggregate/symbols/binary.h"

#include "aggregate/run/folder.h"
#include "aggregate/symbols/kept.h"
#include "base/map.h"
#include "base/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { MAX_BUILD_ID_BYTES = 64, MAX_NESTING = 256 };

extern char *__cxa_demangle(const char *mangled, char *into, size_t *size, int *status);

typedef struct {
    int file;
    Elf *elf;    /* null where there is no file */
    char *image; /* in place of `file`, for a copy that was kept */
} elf_file;

/* A symbol's code, or a piece of that of a compilation unit or of a function in it. */
typedef struct {
    uint64_t begin, end;
    const char *name;
    Dwarf_Off entry;
} address_range;

typedef JSI_ARRAY(address_range) address_ranges;

struct jsi_binary {
    elf_file code, debug;
    Dwarf *dwarf;
    address_ranges functions, units;
    address_ranges unwound; /* the functions that the unwind tables know, which is all that a stripped file tells */
    jsi_map described;      /* the address_ranges of the functions in each unit or function that was asked about */
};

/* ---- Finding the files ---- */

static void close_elf(elf_file *file) {
    if (!file->elf) return;
    elf_end(file->elf);
    if (!file->image) close(file->file);
    free(file->image);
    file->elf = NULL;
}

static bool has_build_id(const elf_file *file, const char *wanted) {
    char found[2 * MAX_BUILD_ID_BYTES + 1] = "";
    struct stat status;
    if (wanted[0] == '@' && fstat(file->file, &status) == 0) {
        snprintf(found, sizeof found, "@%lld:%lld", (long long)status.st_size, (long long)status.st_mtime);
    } else {
        const void *bytes = NULL;
        ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
        for (ssize_t i = 0; i < size && i < MAX_BUILD_ID_BYTES; i++)
            snprintf(found + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    }
    return found[0] && strcasecmp(found, wanted) == 0;
}

/* Frees `path`. */
static jsi_binary_search try_file(elf_file *into, char *path, const char *build_id) {
    elf_file file = {.file = jsi_open_regular(path, NULL)};
    free(path);
    if (file.file < 0) return JSI_BINARY_ABSENT;
    file.elf = elf_begin(file.file, ELF_C_READ, NULL);
    if (!file.elf) close(file.file);
    if (file.elf && elf_kind(file.elf) == ELF_K_ELF && has_build_id(&file, build_id)) {
        *into = file;
        return JSI_BINARY_FOUND;
    }
    close_elf(&file);
    return JSI_BINARY_CHANGED;
}

static void try_folders(elf_file *into, const char *folders, const char *name, const char *build_id) {
    for (const char *at = folders; !into->elf && *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        try_file(into, jsi_new_text("%.*s/%s", length, at, name), build_id);
        at += length;
    }
}

static void try_kept(elf_file *into, const char *run, const char *path, const char *build_id) {
    size_t size_bytes = 0;
    char *image = jsi_read_kept_symbols(run, path, build_id, &size_bytes);
    Elf *elf = image ? elf_memory(image, size_bytes) : NULL;
    if (elf)
        *into = (elf_file){.elf = elf, .image = image};
    else
        free(image);
}

static void find_debug_file(jsi_binary *binary, const char *path, const char *build_id, const char *folders) {
    if (strlen(build_id) < 3 || build_id[strspn(build_id, "0123456789abcdef")]) return;
    try_file(&binary->debug, jsi_new_text(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2), build_id);
    GElf_Word checksum;
    const char *link = binary->code.elf ? dwelf_elf_gnu_debuglink(binary->code.elf, &checksum) : NULL;
    if (!link) return;
    int length = (int)(jsi_base_name(path) - path);
    char *places =
        jsi_new_text("%.*s.:%.*s.debug:" DEBUG_FOLDER "%.*s:%s", length, path, length, path, length, path, folders);
    try_folders(&binary->debug, places, link, build_id);
    free(places);
}

/* ---- Indexing ---- */

static size_t leading_underscores(const char *name) { return name ? strspn(name, "_") : 0; }

/* Of several names for one function, the plainest comes last, where a search lands. */
static int by_address(const void *left, const void *right) {
    const address_range *a = left, *b = right;
    if (a->begin != b->begin) return JSI_ORDER(a->begin, b->begin);
    if (!a->name || !b->name) return JSI_ORDER(a->end, b->end);
    int order = JSI_ORDER(leading_underscores(b->name), leading_underscores(a->name));
    if (!order) order = JSI_ORDER(strlen(b->name), strlen(a->name));
    return order ? order : strcmp(b->name, a->name);
}

static const address_range *range_at(const address_ranges *sorted, uint64_t address) {
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sorted->items[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < sorted->items[low - 1].end ? &sorted->items[low - 1] : NULL;
}

static void list_functions(jsi_binary *binary, Elf *elf) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size || symbol.st_shndx == SHN_UNDEF) continue;
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && *name)
                JSI_PUSH(binary->functions,
                         (address_range){symbol.st_value, symbol.st_value + symbol.st_size, name, 0});
        }
    }
}

/* .eh_frame_hdr has a header, and then two offsets for each function, that of its code, and that of its entry in
 * .eh_frame, which follows in the file. */
static void list_unwound(jsi_binary *binary, Elf *elf) {
    enum { HEADER_WORDS = 3, TABLE_ENCODING_AT = 3, RELATIVE_TO_TABLE = 0x3b };
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME) continue;
        Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_SWORD);
        size_t count = data ? data->d_size / sizeof(int32_t) : 0;
        if (count < HEADER_WORDS || ((const uint8_t *)data->d_buf)[TABLE_ENCODING_AT] != RELATIVE_TO_TABLE) return;
        for (size_t at = HEADER_WORDS; at + 1 < count; at += 2)
            JSI_PUSH(binary->unwound,
                     (address_range){segment.p_vaddr + (uint64_t)((const int32_t *)data->d_buf)[at], UINT64_MAX, NULL,
                                     segment.p_offset + (uint64_t)((const int32_t *)data->d_buf)[at + 1]});
    }
}

static void add_ranges(address_ranges *ranges, Dwarf_Die *entry) {
    Dwarf_Addr base, begin, end;
    /* The linker leaves the code that it dropped at address 0. */
    for (ptrdiff_t next = 0; entry->addr && (next = dwarf_ranges(entry, next, &base, &begin, &end)) > 0;)
        if (begin && end > begin) JSI_PUSH(*ranges, (address_range){begin, end, NULL, dwarf_dieoffset(entry)});
}

/* A function may be described inside a namespace, a module or another function, and an inlined one inside a block. */
static void list_described(address_ranges *functions, Dwarf_Die *parent, int wanted_tag, size_t depth) {
    Dwarf_Die entry;
    if (depth == MAX_NESTING || dwarf_child(parent, &entry) != 0) return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == wanted_tag) add_ranges(functions, &entry);
        if (tag == DW_TAG_lexical_block ||
            (wanted_tag == DW_TAG_subprogram && (tag == wanted_tag || tag == DW_TAG_namespace || tag == DW_TAG_module)))
            list_described(functions, &entry, wanted_tag, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static bool find_described(jsi_binary *binary, Dwarf_Die *parent, int tag, uint64_t address, Dwarf_Die *found) {
    address_ranges *functions = jsi_map_find(&binary->described, dwarf_dieoffset(parent));
    if (!functions) {
        jsi_map_keep(&binary->described, dwarf_dieoffset(parent), functions = JSI_NEW(address_ranges, 1));
        list_described(functions, parent, tag, 0);
        JSI_SORT(*functions, by_address);
    }
    const address_range *range = range_at(functions, address);
    return range && dwarf_offdie(binary->dwarf, range->entry, found);
}

static void free_ranges(void *ranges) {
    free(((address_ranges *)ranges)->items);
    free(ranges);
}

/* libdw opens by itself the supplementary file that a binary names, whatever kind of file that is. */
static bool supplement_is_safe(Dwarf *dwarf) {
    const char *name = NULL;
    const void *build_id = NULL;
    struct stat status;
    if (dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id) <= 0) return true;
    return name[0] == '/' && (stat(name, &status) != 0 || S_ISREG(status.st_mode));
}

/* From the units themselves, since not every compiler writes the index that libdw would use. */
static void list_units(jsi_binary *binary) {
    if (binary->debug.elf) binary->dwarf = dwarf_begin_elf(binary->debug.elf, DWARF_C_READ, NULL);
    if (!binary->dwarf && binary->code.elf) binary->dwarf = dwarf_begin_elf(binary->code.elf, DWARF_C_READ, NULL);
    if (!binary->dwarf || !supplement_is_safe(binary->dwarf)) return;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(binary->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        add_ranges(&binary->units, &unit);
    JSI_SORT(binary->units, by_address);
}

jsi_binary *jsi_binary_open(const char *path, const char *build_id, const char *folders, const char *run,
                            bool with_lines, jsi_binary_search *outcome) {
    elf_version(EV_CURRENT);
    jsi_binary *binary = JSI_NEW(jsi_binary, 1);
    *outcome = try_file(&binary->code, jsi_copy_text(path), build_id);
    try_folders(&binary->code, folders, jsi_base_name(path), build_id);
    if (!binary->code.elf) try_kept(&binary->code, run, path, build_id);
    find_debug_file(binary, path, build_id, folders);
    if (!binary->code.elf && !binary->debug.elf) {
        free(binary);
        return NULL;
    }
    *outcome = JSI_BINARY_FOUND;
    list_functions(binary, binary->code.elf);
    list_functions(binary, binary->debug.elf);
    JSI_SORT(binary->functions, by_address);
    if (with_lines) list_units(binary);
    if (with_lines && !binary->code.image) list_unwound(binary, binary->code.elf);
    return binary;
}

void jsi_binary_close(jsi_binary *binary) {
    if (!binary) return;
    dwarf_end(binary->dwarf);
    close_elf(&binary->code);
    close_elf(&binary->debug);
    free(binary->functions.items);
    free(binary->units.items);
    free(binary->unwound.items);
    jsi_map_release(&binary->described, free_ranges);
    free(binary);
}

/* ---- Looking up ---- */

char *jsi_readable_name(const char *symbol) {
    if (!symbol) return NULL;
    char *name = jsi_copy_text(symbol);
    if (*name) name[1 + strcspn(name + 1, ".@")] = '\0';
    char *demangled = jsi_starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    if (!demangled) return name;
    free(name);
    return demangled;
}

static const char *name_of_entry(Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    const char *linked = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
    if (linked && jsi_starts_with(linked, "_Z")) return linked;
    return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute));
}

typedef struct {
    Dwarf_Die functions[MAX_NESTING]; /* the outermost first */
    size_t count;
} nest;

static jsi_source_frame place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (jsi_source_frame){0};
    return (jsi_source_frame){NULL, dwarf_filesrc(files, file, NULL, NULL), (int)line};
}

void jsi_binary_look_up(jsi_binary *binary, uint64_t address, jsi_source_frames *frames) {
    const address_range *function = range_at(&binary->functions, address), *code = range_at(&binary->units, address);
    jsi_source_frame frame = {0};
    nest found;
    found.count = 0;
    Dwarf_Die unit;
    if (code && dwarf_offdie(binary->dwarf, code->entry, &unit)) {
        Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
        if (line && dwarf_lineno(line, &frame.line) == 0) frame.file = dwarf_linesrc(line, NULL, NULL);
        while (found.count < MAX_NESTING &&
               find_described(binary, found.count ? &found.functions[found.count - 1] : &unit,
                              found.count ? DW_TAG_inlined_subroutine : DW_TAG_subprogram, address,
                              &found.functions[found.count]))
            found.count++;
    }
    for (; found.count > 1; found.count--) {
        frame.function = jsi_readable_name(name_of_entry(&found.functions[found.count - 1]));
        JSI_PUSH(*frames, frame);
        frame = place_of_call(&unit, &found.functions[found.count - 1]);
    }
    /* Only the symbol has the full name of a C++ function with internal linkage. */
    const char *described = found.count ? name_of_entry(&found.functions[0]) : NULL;
    bool use_symbol = function && (!described || jsi_starts_with(function->name, "_Z"));
    frame.function = jsi_readable_name(use_symbol ? function->name : described);
    JSI_PUSH(*frames, frame);
}

uint64_t jsi_binary_function_start(const jsi_binary *binary, uint64_t address) {
    const address_range *function = range_at(&binary->unwound, address);
    /* The entry has its length, that of its common part, the code's place, and the code's size. */
    uint32_t entry[4];
    if (!function || pread(binary->code.file, entry, sizeof entry, (off_t)function->entry) != sizeof entry) return 0;
    return address - function->begin < entry[3] ? function->begin : 0;
}
