/* The parts of a program's file that name its code, kept once for each build beside the runs. They are stored as
 * chunks, whose origin is the size of the original and whose time is where in it their payload belongs. */
#pragma once

#include "base/hash.h"
#include "base/text.h"

#define JSI_KEPT_PREFIX ".symbols-"

enum { JSI_MAX_KEPT_BYTES = 512 << 20 }; /* of one file, before compression */
#define JSI_MAX_ORIGINAL_BYTES (UINT64_C(4) << 30)

typedef struct {
    char text[32];
} jsi_kept_name;

/* The id of a file without a build id is only its size and time, so its name counts too. */
static inline jsi_kept_name jsi_name_of_kept(const char *path, const char *build_id) {
    jsi_kept_name name;
    uint64_t key = jsi_hash_text(build_id, build_id[0] == '@' ? jsi_hash_text(jsi_base_name(path), 0) : 0);
    jsi_print(name.text, sizeof name.text, JSI_KEPT_PREFIX "%016llx", (unsigned long long)key);
    return name;
}
