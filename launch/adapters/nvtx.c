/* An NVTX injection library, for the ranges that a thread pushes and pops. The numbers and layouts are NVTX's ABI. */
#include "base/text.h"
#include "jsi.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5 };
enum { PUSH_WITH_ATTRIBUTES = 8, PUSH_TEXT, PUSH_WIDE_TEXT, POP };
enum { PUSH_IN_DOMAIN = 4, POP_IN_DOMAIN, REGISTER_TEXT = 10, REGISTER_WIDE_TEXT };
enum { TEXT = 1, WIDE_TEXT, REGISTERED_TEXT };
/* What pushes and pops return where there is no tool. */
enum { DEPTH_IS_NOT_TRACKED = -2 };
enum { LONGEST_NAME = 256, MAX_REGISTERED = 4096 };

typedef struct {
    uint16_t version, size;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
} attributes;

typedef struct {
    size_t size;
    int (*get_functions)(unsigned module, void ****functions, unsigned *last);
} callbacks;

static const char *narrowed(const wchar_t *wide, char text[LONGEST_NAME]) {
    size_t length = 0;
    for (; wide && wide[length] && length + 1 < LONGEST_NAME; length++)
        text[length] = (char)((unsigned)wide[length] < 0x80 ? wide[length] : L'?');
    text[length] = '\0';
    return text;
}

static int push_text(const char *text) { return jsi_region_begin(text), DEPTH_IS_NOT_TRACKED; }
static int pop(void) { return jsi_region_end(NULL), DEPTH_IS_NOT_TRACKED; }

static int push_wide_text(const wchar_t *wide) {
    char text[LONGEST_NAME];
    return push_text(narrowed(wide, text));
}

static int push(const attributes *range) {
    int type = range && range->size >= sizeof *range ? range->message_type : 0;
    return type == WIDE_TEXT ? push_wide_text(range->message)
                             : push_text(type == TEXT || type == REGISTERED_TEXT ? range->message : NULL);
}

static int push_in_domain(const void *domain, const attributes *range) { return (void)domain, push(range); }
static int pop_in_domain(const void *domain) { return (void)domain, pop(); }

/* The handle is a copy of the text. */
static const char *register_text(const void *domain, const char *text) {
    static unsigned count;
    (void)domain;
    return text && JSI_LOAD(count) < MAX_REGISTERED ? (JSI_SHARED_ADD(count, 1), strndup(text, LONGEST_NAME))
                                                    : "(other regions)";
}

static const char *register_wide_text(const void *domain, const wchar_t *wide) {
    char text[LONGEST_NAME];
    return register_text(domain, narrowed(wide, text));
}

JSI_EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id)) {
    static const struct {
        unsigned module, number;
        void *function;
    } ours[] = {
        {CORE_MODULE, PUSH_WITH_ATTRIBUTES, (void *)push},
        {CORE_MODULE, PUSH_TEXT, (void *)push_text},
        {CORE_MODULE, PUSH_WIDE_TEXT, (void *)push_wide_text},
        {CORE_MODULE, POP, (void *)pop},
        {DOMAINS_MODULE, PUSH_IN_DOMAIN, (void *)push_in_domain},
        {DOMAINS_MODULE, POP_IN_DOMAIN, (void *)pop_in_domain},
        {DOMAINS_MODULE, REGISTER_TEXT, (void *)register_text},
        {DOMAINS_MODULE, REGISTER_WIDE_TEXT, (void *)register_wide_text},
    };
    const callbacks *table = get_table(CALLBACKS_TABLE);
    if (!table || table->size < sizeof *table) return 0;
    for (size_t i = 0; i < JSI_COUNT(ours); i++) {
        void ***functions = NULL;
        unsigned last = 0;
        if (table->get_functions(ours[i].module, &functions, &last) && ours[i].number <= last &&
            functions[ours[i].number])
            *functions[ours[i].number] = ours[i].function;
    }
    return 1;
}
