/* The recorder's own malloc, to which the linker sends the calls of all its libraries. The C library's would reserve 64
 * MiB of address space for each of our threads, and a program's own may not be safe for threads. This one takes no
 * lock, so a fork or a signal finds it in order. It calls the kernel itself, since MPIs watch mmap and munmap. */
#include "base/basics.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_BITS = 5,
    LARGEST_BITS = 15, /* larger blocks are mapped one by one */
    SLAB_BYTES = 1 << 14,
    MAX_ALIGNMENT = 64,
    ADDRESS_BITS = 48,
};

/* Stands before each block. */
typedef struct header {
    size_t size_bytes; /* of the block with its header, or of the mapping */
    struct header *next_free;
} header;

/* For each size, the first free block, and above its address a count that tells a block from its own return. */
static uint64_t free_lists[LARGEST_BITS + 1];

static header *first_of(uint64_t list) { return (header *)(list & ((UINT64_C(1) << ADDRESS_BITS) - 1)); }

static bool replace_first(unsigned bits, uint64_t *list, header *first) {
    uint64_t changed = ((*list >> ADDRESS_BITS) + 1) << ADDRESS_BITS | (uintptr_t)first;
    return __atomic_compare_exchange_n(&free_lists[bits], list, changed, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void give_back(header *block, unsigned bits) {
    uint64_t list = JSI_ACQUIRE(free_lists[bits]);
    do JSI_STORE(block->next_free, first_of(list));
    while (!replace_first(bits, &list, block));
}

static char *map(size_t size_bytes) {
    long address = syscall(SYS_mmap, NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    return address == -1 ? NULL : (char *)address;
}

static void *allocate_small(unsigned bits) {
    for (uint64_t list = JSI_ACQUIRE(free_lists[bits]); first_of(list);)
        if (replace_first(bits, &list, JSI_LOAD(first_of(list)->next_free))) return first_of(list) + 1;
    size_t size_bytes = (size_t)1 << bits, slab_bytes = JSI_MAX(size_bytes, (size_t)SLAB_BYTES);
    char *slab = map(slab_bytes);
    for (size_t at = 0; slab && at < slab_bytes; at += size_bytes) {
        header *block = (header *)(void *)(slab + at);
        block->size_bytes = size_bytes;
        if (at) give_back(block, bits);
    }
    return slab ? slab + sizeof(header) : NULL;
}

static header *header_of(void *block) { return (header *)block - 1; }
static bool is_mapped(const header *block) { return block->size_bytes > (size_t)1 << LARGEST_BITS; }

static size_t mapping_bytes(size_t size_bytes) {
    return JSI_MAX(JSI_MIN(size_bytes, SIZE_MAX / 2), (size_t)1 << LARGEST_BITS) + MAX_ALIGNMENT;
}

static void *block_in(char *mapping, size_t size_bytes) {
    if (!mapping) return NULL;
    header_of(mapping + MAX_ALIGNMENT)->size_bytes = size_bytes;
    return mapping + MAX_ALIGNMENT;
}

static void *allocate_large(size_t size_bytes) {
    return block_in(map(mapping_bytes(size_bytes)), mapping_bytes(size_bytes));
}

JSI_EXPORT void *__wrap_malloc(size_t size_bytes) {
    for (unsigned bits = SMALLEST_BITS; bits <= LARGEST_BITS; bits++)
        if (size_bytes <= ((size_t)1 << bits) - sizeof(header)) return allocate_small(bits);
    return allocate_large(size_bytes);
}

JSI_EXPORT void __wrap_free(void *block) {
    if (!block) return;
    header *head = header_of(block);
    if (is_mapped(head))
        syscall(SYS_munmap, (char *)block - MAX_ALIGNMENT, head->size_bytes);
    else
        give_back(head, (unsigned)__builtin_ctzl(head->size_bytes));
}

JSI_EXPORT void *__wrap_calloc(size_t count, size_t item_bytes) {
    size_t size_bytes;
    void *block = __builtin_mul_overflow(count, item_bytes, &size_bytes) ? NULL : __wrap_malloc(size_bytes);
    return block && !is_mapped(header_of(block)) ? memset(block, 0, size_bytes) : block;
}

JSI_EXPORT void *__wrap_realloc(void *block, size_t size_bytes) {
    if (!block) return __wrap_malloc(size_bytes);
    header *head = header_of(block);
    if (is_mapped(head)) {
        long moved = syscall(SYS_mremap, (char *)block - MAX_ALIGNMENT, head->size_bytes, mapping_bytes(size_bytes),
                             (long)MREMAP_MAYMOVE);
        return block_in(moved == -1 ? NULL : (char *)moved, mapping_bytes(size_bytes));
    }
    size_t usable_bytes = head->size_bytes - sizeof *head;
    if (size_bytes <= usable_bytes) return block;
    void *larger = __wrap_malloc(size_bytes);
    if (!larger) return NULL;
    memcpy(larger, block, usable_bytes);
    __wrap_free(block);
    return larger;
}

JSI_EXPORT void *__wrap_reallocarray(void *block, size_t count, size_t item_bytes) {
    size_t size_bytes;
    return __builtin_mul_overflow(count, item_bytes, &size_bytes) ? NULL : __wrap_realloc(block, size_bytes);
}

JSI_EXPORT void *__wrap_aligned_alloc(size_t alignment, size_t size_bytes) {
    if (alignment <= sizeof(header)) return __wrap_malloc(size_bytes);
    if (alignment <= MAX_ALIGNMENT) return allocate_large(size_bytes);
    errno = EINVAL;
    return NULL;
}

static void swap(char *a, char *b, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* The C library's allocates. This is Shell's sort, which is quick enough for the recorder's bounded tables. */
JSI_EXPORT void __wrap_qsort(void *items, size_t count, size_t item_bytes, int (*compare)(const void *, const void *)) {
    size_t gap = 1;
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            char *item = (char *)items + i * item_bytes;
            for (size_t at = i; at >= gap && compare(item - gap * item_bytes, item) > 0; at -= gap) {
                swap(item - gap * item_bytes, item, item_bytes);
                item -= gap * item_bytes;
            }
        }
    }
}
