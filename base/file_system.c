#include "base/file_system.h"

#include <linux/magic.h>
#include <sys/vfs.h>

static bool is_local(const struct statfs *about) {
    switch ((uint32_t)about->f_type) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC: return true;
    default: return false;
    }
}

bool jsi_is_on_this_host(int file) {
    struct statfs about;
    return fstatfs(file, &about) == 0 && is_local(&about);
}

bool jsi_path_is_on_this_host(const char *path) {
    struct statfs about;
    return statfs(path, &about) == 0 && is_local(&about);
}
