#include "sampler/python/merge.h"

#include "base/hash.h"
#include "sampler/core/process.h"
#include "sampler/python/lines.h"
#include "sampler/system/python_layout.h"

enum { TYPE_AT = 8, LENGTH_AT = 16, STRING_STATE_AT = 32, BYTES_AT = 32, CODE_BYTES = 144, NAME_BYTES = 64 };
enum { COMPACT = 0x20, ASCII = 0x40, LONGEST_TEXT = 512, LONGEST_TABLE_BYTES = 256 << 10, KNOWN_BITS = 10 };

static struct {
    uint64_t key;
    jsi_raw_frame frame;
} known[1 << KNOWN_BITS];
static bool knows_any;

void jsi_forget_python_frames(void) {
    if (knows_any) memset(known, 0, sizeof known);
    knows_any = false;
}

static uint64_t field(const uint8_t *object, int offset, size_t size) {
    uint64_t value = 0;
    memcpy(&value, object + offset, size);
    return value;
}

static bool copy_whole(void *into, uintptr_t address, size_t size) {
    return jsi_copy_memory(into, address, size) == size;
}

/* As UTF-8. Python keeps the bytes of a file's name that are none as lone surrogates. */
static char *put_character(char *into, uint32_t character) {
    int more = character < 0x80 || character >> 7 == 0xdc80 >> 7 ? 0
               : character < 0x800                               ? 1
               : character < 0x10000                             ? 2
                                                                 : 3;
    *into++ = (char)(more ? 0xff80U >> more | character >> 6 * more : character);
    while (more--) *into++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return into;
}

static bool read_text(uintptr_t string, char text[4 * LONGEST_TEXT + 1]) {
    uint8_t head[STRING_STATE_AT + 1], characters[4 * LONGEST_TEXT];
    if (!copy_whole(head, string, sizeof head) || !(head[STRING_STATE_AT] & COMPACT)) return false;
    size_t width = head[STRING_STATE_AT] >> 2 & 7,
           length = JSI_MIN(field(head, LENGTH_AT, sizeof length), LONGEST_TEXT);
    int offset = head[STRING_STATE_AT] & ASCII ? jsi_python.layout->ascii_text : jsi_python.layout->other_text;
    if (!width || width > 4 || !copy_whole(characters, string + (uintptr_t)offset, width * length)) return false;
    for (size_t i = 0; i < length; i++)
        text = put_character(text, (uint32_t)field(characters, (int)(i * width), width));
    *text = '\0';
    return true;
}

static int read_line(const uint8_t *code, int position_bytes) {
    const jsi_python_layout *layout = jsi_python.layout;
    uintptr_t table = field(code, layout->line_table, sizeof table);
    size_t size = 0;
    if (!copy_whole(&size, table + LENGTH_AT, sizeof size) || size > LONGEST_TABLE_BYTES) return 0;
    uint8_t *bytes = malloc(size + 1);
    int line = bytes && copy_whole(bytes, table + BYTES_AT, size)
                   ? jsi_python_line(layout->minor, jsi_cursor_over(bytes, size),
                                     (int)field(code, layout->first_line, sizeof line), position_bytes)
                   : 0;
    free(bytes);
    return line;
}

/* The code may have been freed since the sample, as that of a module is once it has run. Its module's id is then 0. */
static jsi_raw_frame name_frame(uintptr_t address, int position_bytes) {
    static char file[4 * LONGEST_TEXT + 1], function[4 * LONGEST_TEXT + 1];
    const jsi_python_layout *layout = jsi_python.layout;
    uint8_t code[CODE_BYTES];
    if (!copy_whole(code, address, sizeof code) || field(code, TYPE_AT, sizeof address) != jsi_python.code_type)
        return (jsi_raw_frame){0};
    uint64_t key =
        jsi_hash_bytes(code + layout->file, (size_t)(layout->line_table - layout->file) + sizeof address,
                       jsi_hash_pair(address + field(code, layout->first_line, sizeof(int)), (uint64_t)position_bytes));
    /* Python gives new code the addresses of old, so the start of the name counts too. */
    uint8_t name[NAME_BYTES];
    key = jsi_hash_bytes(
        name, jsi_copy_memory(name, field(code, layout->name, sizeof address) + LENGTH_AT, sizeof name), key);
    __typeof__(*known) *place = &known[jsi_slot(key, KNOWN_BITS)];
    if (place->key == key) return place->frame;
    /* A freed object has a pointer or 0 where a live one has a 32-bit count of references. */
    uint64_t references = field(code, 0, sizeof references);
    bool lives = (uint32_t)references && !(uint16_t)(references >> 32);
    int line = lives ? read_line(code, position_bytes) : -1;
    if (line < 0 || !read_text(field(code, layout->file, sizeof address), file) ||
        !read_text(field(code, layout->name, sizeof address), function))
        return (jsi_raw_frame){0};
    knows_any = true;
    place->key = key;
    return place->frame = (jsi_raw_frame){jsi_name_script_function(file, function), .offset = (uint64_t)line};
}

static void push(jsi_frames *frames, jsi_raw_frame frame) {
    if (frames->depth < JSI_MAX_DEPTH)
        frames->frames[frames->depth++] = frame;
    else
        frames->whole = false;
}

/* The flag is the whole interpreter's. Once Python code is seen to run under it, a finaliser is at work, and other
 * threads may be. */
static bool is_collecting(const jsi_python_moment *moment, const jsi_frames *frames) {
    static bool runs_finalisers;
    if (!frames->depth) return false;
    runs_finalisers = moment->collects_garbage && (runs_finalisers || frames->frames[0].is_python_loop);
    return moment->collects_garbage && !runs_finalisers && frames->frames[0].module.is_python;
}

/* Each call of the interpreter's loop stands for the Python frames up to the next entry. */
void jsi_merge_python_frames(const jsi_python_moment *moment, jsi_frames *frames) {
    static jsi_frames merged;
    if (!moment->depth) return;
    merged.depth = 0;
    merged.whole = moment->whole && (frames->whole || jsi_python.is_the_program);
    if (is_collecting(moment, frames))
        push(&merged, (jsi_raw_frame){jsi_name_script_function(JSI_NO_SCRIPT, "[garbage collection]"), .offset = 0});
    uint32_t last_loop = frames->depth, next = 0;
    for (uint32_t i = 0; frames->whole && i < frames->depth; i++)
        if (frames->frames[i].is_python_loop) last_loop = i;
    for (uint32_t i = 0; i <= frames->depth && (moment->whole || next < moment->depth); i++) {
        bool takes_rest = i >= last_loop;
        if (i < frames->depth && !frames->frames[i].module.is_python && !frames->frames[i].is_python_loop)
            push(&merged, frames->frames[i]);
        for (bool goes_on = takes_rest || frames->frames[i].is_python_loop; goes_on && next < moment->depth; next++) {
            jsi_raw_frame frame = name_frame(moment->frames[next].code, moment->frames[next].position_bytes);
            if (frame.module.id) push(&merged, frame);
            goes_on = takes_rest || !moment->frames[next].is_entry;
        }
    }
    *frames = merged;
}
