/* Fuzzes jsireport's command line. The input is the words, separated by line ends. */
#include "report/cli/invocation.h"
#include "words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words[FUZZ_WORDS + 1], *text = fuzz_split(data, size, words);
    jsi_invocation invocation;
    jsi_error error;
    jsi_read_invocation(words, &invocation, &error);
    jsi_invocation_free(&invocation);
    free(text);
    return 0;
}
