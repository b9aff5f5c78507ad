#include "base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool jsi_folder_open(jsi_folder *folder, const char *path) {
    folder->at = folder->end = 0;
    folder->file = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->file >= 0;
}

const char *jsi_folder_next(jsi_folder *folder) {
    while (folder->file >= 0) {
        if (folder->at == folder->end) {
            long got = syscall(SYS_getdents64, folder->file, folder->entries, sizeof folder->entries);
            if (got <= 0) break;
            folder->at = 0;
            folder->end = (size_t)got;
        }
        const char *entry = folder->entries + folder->at, *name = entry + offsetof(struct dirent64, d_name);
        unsigned short size_bytes;
        memcpy(&size_bytes, entry + offsetof(struct dirent64, d_reclen), sizeof size_bytes);
        folder->at += size_bytes;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) return name;
    }
    jsi_folder_close(folder);
    return NULL;
}

void jsi_folder_close(jsi_folder *folder) {
    if (folder->file >= 0) close(folder->file);
    folder->file = -1;
}
