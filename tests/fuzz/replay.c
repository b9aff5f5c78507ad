/* Stands in for libFuzzer's main, so that any build can run the inputs that once found a fault. */
#include "base/bytes.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        jsi_buffer input = {0};
        uint8_t part[4096];
        FILE *file = fopen(arguments[i], "r");
        if (!file) return 1;
        for (size_t size; (size = fread(part, 1, sizeof part, file));) jsi_put_bytes(&input, part, size);
        fclose(file);
        puts(arguments[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(input.items, input.count);
        free(input.items);
    }
    return count < 2;
}
