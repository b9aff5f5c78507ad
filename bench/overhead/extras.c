/* Times a pair of jsi.h's calls and a small write to a file, in blocks. The write alternates with the bare system call,
 * which no wrapper sees. Run it with and without jsirun. */
#include "../median.h"
#include "base/clock.h"

#include <fcntl.h>
#include <jsi.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCKS = 201, REPEATS = 2000 };

#define BLOCK_NS(statements)                                                                                           \
    ({                                                                                                                 \
        uint64_t began_ns = jsi_now_ns();                                                                              \
        for (int i = 0; i < REPEATS; i++) (statements);                                                                \
        (double)(jsi_now_ns() - began_ns) / REPEATS;                                                                   \
    })

int main(void) {
    double pair_ns[BLOCKS], added_ns[BLOCKS];
    int file = open("extras.tmp", O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0) return perror("extras.tmp"), 1;
    for (int block = 0; block < BLOCKS; block++) {
        pair_ns[block] = BLOCK_NS((jsi_region_begin("solve"), jsi_region_end("solve")));
        added_ns[block] = BLOCK_NS((void)!pwrite(file, "12345678", 8, 0));
        added_ns[block] -= BLOCK_NS(syscall(SYS_pwrite64, file, "12345678", 8, 0));
    }
    close(file);
    unlink("extras.tmp");
    printf("a region: %.0f ns; a write, over the bare system call: %.0f ns\n", median_of(pair_ns, BLOCKS).value,
           median_of(added_ns, BLOCKS).value);
    return 0;
}
