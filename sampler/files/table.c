#include "sampler/files/table.h"

#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAME_BITS = 10, NUMBER_MASK = 0xffff, NO_FILE = NUMBER_MASK, LONGEST_PATH_BYTES = 640 };

jsi_file jsi_files[2 * JSI_MAX_FILES];
uint64_t jsi_descriptors[JSI_DESCRIPTOR_SLOTS];
uint32_t jsi_descriptor_generation = 1;

static uint32_t file_count, folder_changes;
/* The hash of a name as the program gave it, with the number of its entry in the low bits. */
static uint64_t names[1 << NAME_BITS];

static jsi_file *find_or_add(const char *path, uint64_t device, uint32_t most_files) {
    uint64_t key = jsi_hash_text(path, 0) | 1;
    for (size_t at = key % JSI_COUNT(jsi_files);; at = (at + 1) % JSI_COUNT(jsi_files)) {
        jsi_file *file = &jsi_files[at];
        uint64_t holder = JSI_LOAD(file->key);
        if (!holder && JSI_LOAD(file_count) >= most_files) return NULL;
        if (!holder &&
            __atomic_compare_exchange_n(&file->key, &holder, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            JSI_SHARED_ADD(file_count, 1);
            size_t length = strlen(path), cut = jsi_minus_or_zero(length, sizeof file->path - 1);
            memcpy(file->path, path + cut, length - cut);
            if (cut) memset(file->path, '.', strlen("..."));
            file->device = device;
            JSI_RELEASE(file->is_ready, true);
            return file;
        }
        if (holder == key) return file;
    }
}

static jsi_file *entry_for(char *path, uint64_t device, uint32_t most_named) {
    if (jsi_starts_with(path, "/proc/") || jsi_starts_with(path, "/sys/") || jsi_starts_with(path, "/memfd:"))
        return NULL;
    jsi_file *file = find_or_add(path, device, most_named);
    if (file) return file;
    jsi_fold_numbers(path);
    file = find_or_add(path, device, JSI_MAX_FILES - 1);
    return file ? file : find_or_add(JSI_OTHER_FILES, 0, UINT32_MAX);
}

/* Returns its length. Of a path that is too long, the start stands for the whole. */
static size_t path_of(int descriptor, char path[LONGEST_PATH_BYTES]) {
    static const char removed[] = " (deleted)";
    char link[48] = "/proc/thread-self/cwd", digits[12], *first = digits + sizeof digits;
    *--first = '\0';
    for (int rest = descriptor; rest > 0 || !*first; rest /= 10) *--first = (char)('0' + JSI_MAX(rest, 0) % 10);
    if (descriptor != AT_FDCWD) stpcpy(stpcpy(strrchr(link, '/'), "/fd/"), first);
    ssize_t got = readlink(link, path, LONGEST_PATH_BYTES - 1);
    size_t length = (size_t)JSI_MAX(got, 0);
    path[length] = '\0';
    if (jsi_ends_with(path, removed)) path[length -= strlen(removed)] = '\0';
    return length;
}

static uint64_t number_of(const jsi_file *file) { return file ? (uint64_t)(file - jsi_files) + 1 : 0; }

static jsi_file *remember(int descriptor, jsi_file *file) {
    JSI_STORE(jsi_descriptors[(unsigned)descriptor % JSI_DESCRIPTOR_SLOTS],
              (uint64_t)JSI_LOAD(jsi_descriptor_generation) << 48 | number_of(file) << 32 | (uint32_t)descriptor);
    return file;
}

jsi_file *jsi_identify_descriptor(int descriptor) {
    char path[LONGEST_PATH_BYTES];
    struct stat about;
    int saved_errno = errno;
    bool is_open = syscall(SYS_fstat, descriptor, &about) == 0;
    bool is_file = is_open && (S_ISREG(about.st_mode) || S_ISBLK(about.st_mode)) && path_of(descriptor, path);
    errno = saved_errno;
    return is_open ? remember(descriptor, is_file ? entry_for(path, about.st_dev, JSI_MAX_NAMED_FILES) : NULL) : NULL;
}

jsi_file *jsi_forget_descriptor(int descriptor) {
    uint64_t *slot = &jsi_descriptors[(unsigned)descriptor % JSI_DESCRIPTOR_SLOTS], known = JSI_LOAD(*slot);
    if ((uint32_t)known != (uint32_t)descriptor) return NULL;
    JSI_STORE(*slot, 0);
    return known >> 32 & NUMBER_MASK ? &jsi_files[(known >> 32 & NUMBER_MASK) - 1] : NULL;
}

/* Programs look for many files that are not there, and those must not fill the table. */
static jsi_file *entry_of_folder(int folder, const char *given) {
    char path[LONGEST_PATH_BYTES];
    const char *slash = strrchr(given, '/');
    int saved_errno = errno;
    size_t length = given[0] == '/' ? 0 : path_of(folder, path), room = sizeof path - sizeof "/" JSI_ANY_FILE;
    errno = saved_errno;
    char *end = path + JSI_MIN(length, room);
    if (slash && length) *end++ = '/';
    if (slash) end = mempcpy(end, given, JSI_MIN((size_t)(slash - given), jsi_minus_or_zero(room, length)));
    stpcpy(end, JSI_ANY_FILE);
    return entry_for(path, 0, JSI_MAX_NAMED_FILES / 2);
}

jsi_file *jsi_file_named(int folder, const char *path, int descriptor) {
    bool is_lasting = path[0] == '/' || folder == AT_FDCWD;
    uint64_t hash = jsi_hash_text(path, path[0] == '/' ? 0 : JSI_LOAD(folder_changes)) & ~(uint64_t)NUMBER_MASK;
    uint64_t *name = &names[hash >> (64 - NAME_BITS)], known = JSI_LOAD(*name), number = known & NUMBER_MASK;
    jsi_file *file = number && number != NO_FILE ? &jsi_files[number - 1] : NULL;
    bool is_known = is_lasting && known - number == hash;
    if (is_known && descriptor < 0) return file;
    /* A name that was only looked for has its folder's entry, which has no device. */
    if (is_known && (!file || file->device)) return remember(descriptor, file);
    file = descriptor < 0 ? entry_of_folder(folder, path) : jsi_identify_descriptor(descriptor);
    if (is_lasting) JSI_STORE(*name, hash | (file ? number_of(file) : NO_FILE));
    return file;
}

void jsi_forget_relative_names(void) { JSI_SHARED_ADD(folder_changes, 1); }

void jsi_doubt_descriptors(void) { JSI_STORE(jsi_descriptor_generation, jsi_descriptor_generation % NUMBER_MASK + 1); }
