/* A program with functions of its own that the C library also has. It exits 9 if anyone else calls one. */
#include "common.h"

#define NAMESAKE(name)                                                                                                 \
    KEPT void name(void) { _Exit(9); }

NAMESAKE(access)
NAMESAKE(bind)
NAMESAKE(close)
NAMESAKE(connect)
NAMESAKE(listen)
NAMESAKE(open)
NAMESAKE(read)
NAMESAKE(send)
NAMESAKE(write)

int main(void) {
    BURN(0.1);
    return 0;
}
