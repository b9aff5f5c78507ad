#include "sampler/unwind/rules.h"

#include <libunwind.h>
#include <string.h>

/* libunwind steps through a frame whose registers hold tokens, and whose stack gives back each address as a further
 * token. The caller's registers then spell out how they were computed. A token is no real address: its top byte is a
 * jsi_base, plus LOAD for each time that it went through memory. */
#define TOKEN(top) ((unw_word_t)(top) << 56)
enum { LOAD = 4 };

#if defined(__x86_64__)
enum { FP_REGISTER = UNW_X86_64_RBP, LINK_REGISTER = -1 };
#elif defined(__aarch64__)
enum { FP_REGISTER = UNW_AARCH64_X29, LINK_REGISTER = UNW_AARCH64_X30 };
#else
#error "JSI runs on x86-64 and AArch64"
#endif

/* Exported for remote unwinders such as perf and GDB, but in no header. */
extern int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                                              void *);

typedef struct {
    const struct dl_phdr_info *module;
    uintptr_t address;
    uintptr_t function; /* where it begins; 0 unless the module's tables cover the address */
} lesson;

/* The start of .eh_frame_hdr as linkers write it, followed by a sorted table of two 32-bit offsets per function. */
typedef struct {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
} table_header;

static unw_addr_space_t space;

static const table_header *find_table(const struct dl_phdr_info *module) {
    const uint8_t format_bits = 0x07, four_bytes = 0x03, relative_to_table = 0x3b;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const table_header *table = (const table_header *)(module->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_GNU_EH_FRAME && jsi_module_holds(module, (uintptr_t)table, sizeof *table) &&
            table->version == 1 && (table->pointer_encoding & format_bits) == four_bytes &&
            table->count_encoding == four_bytes && table->table_encoding == relative_to_table)
            return table;
    }
    return NULL;
}

static int find_procedure(unw_addr_space_t where, unw_word_t address, unw_proc_info_t *found, int wants_rules,
                          void *argument) {
    lesson *asked = argument;
    const table_header *table = find_table(asked->module);
    if (!table || !jsi_module_holds(asked->module, address, 1)) return -UNW_ENOINFO;
    unw_dyn_info_t search = {.start_ip = address, .end_ip = address + 1, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    search.u.rti.segbase = (unw_word_t)table;
    search.u.rti.table_data = (unw_word_t)(table + 1);
    search.u.rti.table_len = (size_t)table->count * 2 * sizeof(int32_t) / sizeof(unw_word_t);
    int result = UNW_OBJ(dwarf_search_unwind_table)(where, address, &search, found, wants_rules, argument);
    if (result >= 0 && address == asked->address) asked->function = found->start_ip;
    return result;
}

static int read_memory(unw_addr_space_t where, unw_word_t address, unw_word_t *value, int writes, void *argument) {
    const lesson *asked = argument;
    (void)where;
    *value = 0;
    if (writes) return -UNW_EINVAL;
    if (address >= TOKEN(1) / 2) *value = address + TOKEN(LOAD);
    /* libunwind reads aligned words, so one that starts in a segment is mapped to its end. */
    else if (jsi_module_holds(asked->module, address, address % sizeof *value ? sizeof *value : 1))
        memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

static int read_register(unw_addr_space_t where, unw_regnum_t number, unw_word_t *value, int writes, void *argument) {
    (void)where;
    if (writes) return -UNW_EREADONLYREG;
#if defined(__aarch64__)
    const bool is_ip = number == UNW_AARCH64_PC;
#else
    const bool is_ip = number == UNW_REG_IP;
#endif
    if (is_ip)
        *value = ((const lesson *)argument)->address;
    else if (number == UNW_REG_SP)
        *value = TOKEN(JSI_BASE_SP);
    else if (number == FP_REGISTER)
        *value = TOKEN(JSI_BASE_FP);
    else if (number == LINK_REGISTER)
        *value = TOKEN(JSI_BASE_LINK);
    else
        *value = 0;
    return 0;
}

static void release_procedure(unw_addr_space_t where, unw_proc_info_t *procedure, void *argument) {
    (void)where, (void)procedure, (void)argument;
}

static int no_generated_code(unw_addr_space_t where, unw_word_t *list, void *argument) {
    (void)where, (void)argument;
    *list = 0;
    return -UNW_ENOINFO;
}

void jsi_rules_allocate(void) {
    static unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                        .put_unwind_info = release_procedure,
                                        .get_dyn_info_list_addr = no_generated_code,
                                        .access_mem = read_memory,
                                        .access_reg = read_register};
    if (!space) space = unw_create_addr_space(&accessors, 0);
}

bool jsi_rules_prepare(void) { return space && unw_set_caching_policy(space, UNW_CACHE_NONE) == 0; }

static jsi_recipe recipe_of(unw_cursor_t *cursor, unw_regnum_t number, jsi_recipe caller_sp) {
    unw_word_t token = 0;
    if (unw_get_reg(cursor, number, &token) < 0) return (jsi_recipe){0};
    unsigned top = (unsigned)((token + TOKEN(1) / 2) >> 56), loads = top / LOAD;
    int64_t offset = (int64_t)(token - TOKEN(top));
    if (offset != (int32_t)offset) return (jsi_recipe){0};
    if (loads <= 1) return (jsi_recipe){(int32_t)offset, top % LOAD, loads};
    /* A function that realigns its stack keeps the caller's stack pointer in memory. */
    if (loads == 2 && caller_sp.loads && caller_sp.base == top % LOAD)
        return (jsi_recipe){(int32_t)(offset - caller_sp.offset), JSI_BASE_CALLER_SP, true};
    return (jsi_recipe){0};
}

jsi_rule jsi_rule_learn(const struct dl_phdr_info *module, uintptr_t address) {
    lesson asked = {module, address, 0};
    unw_cursor_t cursor;
    jsi_rule rule = {.kind = JSI_FRAME_UNKNOWN};
    if (!space || unw_init_remote(&cursor, space, &asked) < 0) return rule;
    int stepped = unw_step(&cursor);
    /* Without tables libunwind guesses, and a guess may name the wrong caller. */
    if (stepped < 0 || !asked.function) return rule;
    if (stepped == 0) return (jsi_rule){.kind = JSI_FRAME_OUTERMOST};
    rule.into_function_bytes = (uint32_t)(address - asked.function);
    rule.sp = recipe_of(&cursor, UNW_REG_SP, rule.sp);
    rule.ip = recipe_of(&cursor, UNW_REG_IP, rule.sp);
    rule.fp = recipe_of(&cursor, FP_REGISTER, rule.sp);
    /* Only the kernel's signal frame keeps the stack pointer at a fixed place on the stack. */
    rule.kind = rule.sp.loads && rule.sp.base == JSI_BASE_SP ? JSI_FRAME_SIGNAL : JSI_FRAME_PLAIN;
    return rule;
}
