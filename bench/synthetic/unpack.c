/* The limit of a report's speed: checksums and unpacks chunks, each once, and decodes no record.
 *
 *     unpack summaries|all FILE... */
#include "aggregate/run/source.h"

#include <stdio.h>
#include <string.h>

static uint64_t unpack_file(const char *path, bool with_detail) {
    jsi_source source = {0};
    jsi_chunk_loader loader = {0};
    uint64_t bytes = 0;
    JSI_PUSH(source.paths, strdup(path));
    jsi_source_scan(&source, true);
    for (size_t r = 0; r < source.ranks.count; r++) {
        const jsi_rank_index *rank = &source.ranks.items[r];
        for (uint32_t i = 0; i < rank->chunk_count; i++) {
            const jsi_chunk_place *place = &source.chunks.items[rank->first_chunk + i];
            if (place->kind == JSI_CHUNK_DETAIL && !with_detail) continue;
            if (jsi_load_chunk(&loader, &source, place, rank->rank)) bytes += loader.payload.count;
        }
        jsi_chunk_loader_forget(&loader);
    }
    jsi_chunk_loader_free(&loader);
    jsi_source_free(&source);
    return bytes;
}

int main(int argc, char **argv) {
    if (argc < 3 || (strcmp(argv[1], "summaries") != 0 && strcmp(argv[1], "all") != 0)) {
        fputs("usage: unpack summaries|all FILE...\n", stderr);
        return 2;
    }
    unsigned long long bytes = 0;
    for (int i = 2; i < argc; i++) bytes += unpack_file(argv[i], strcmp(argv[1], "all") == 0);
    printf("%llu\n", bytes);
    return 0;
}
