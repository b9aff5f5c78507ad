#include "launch/program.h"

#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_as_exec_would(const char *program) {
    const char *folders = strchr(program, '/') ? "" : getenv("PATH");
    for (size_t length; folders; folders = folders[length] ? folders + length + 1 : NULL) {
        char path[PATH_MAX];
        length = strcspn(folders, ":");
        jsi_print(path, sizeof path, "%.*s%s%s", (int)length, folders, length ? "/" : "", program);
        if (access(path, X_OK) == 0) return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return -1;
}

static bool is_marked_as_program(int file, const Elf64_Phdr *dynamic) {
    Elf64_Dyn entry;
    for (size_t at = 0; at < dynamic->p_filesz; at += sizeof entry) {
        if (pread(file, &entry, sizeof entry, (off_t)(dynamic->p_offset + at)) != sizeof entry) return false;
        if (entry.d_tag == DT_FLAGS_1) return entry.d_un.d_val & DF_1_PIE;
    }
    return false;
}

/* The loader itself has no interpreter either, but it is a library. */
static bool is_static(int file) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (pread(file, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    bool is_program = header.e_type == ET_EXEC;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) != sizeof segment ||
            segment.p_type == PT_INTERP)
            return false;
        if (segment.p_type == PT_DYNAMIC) is_program |= is_marked_as_program(file, &segment);
    }
    return is_program;
}

bool jsi_can_be_preloaded(const char *program, jsi_error *warning) {
    int file = open_as_exec_would(program);
    if (file < 0) return true;
    struct stat about = {0};
    fstat(file, &about);
    bool changes_user = about.st_mode & S_ISUID && about.st_uid != getuid();
    const char *obstacle = changes_user ? "set-user-ID" : is_static(file) ? "statically linked" : NULL;
    close(file);
    return !obstacle || jsi_fail(warning, "warning: %s is %s, so it runs unmeasured", program, obstacle);
}
