/* A program with a malloc inside it, which maps memory while it holds its lock. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 64 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t size) {
    pthread_mutex_lock(&lock);
    char *start = mmap(NULL, size + HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_unlock(&lock);
    if (start == MAP_FAILED) return NULL;
    memcpy(start, &size, sizeof size);
    return start + HEADER_BYTES;
}

void free(void *block) { (void)block; }
void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    size_t old_size = 0;
    if (old) memcpy(&old_size, (char *)old - HEADER_BYTES, sizeof old_size);
    return block && old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

int main(void) { return !malloc(1 << 20); }
