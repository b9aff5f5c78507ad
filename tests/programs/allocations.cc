// Allocates in known amounts through C++. It is also built as a library, whose entry is `allocate`.
#include <cstdint>
#include <new>
#include <vector>

struct alignas(256) wide {
    char bytes[512];
};

static void *volatile held;
static volatile std::size_t too_much = SIZE_MAX / 4;

extern "C" {
__attribute__((noinline)) void kept_array() { held = new char[12345]; }
__attribute__((noinline)) void kept_wide() { held = new wide; }
__attribute__((noinline)) void kept_nothrow() { held = new (std::nothrow) char[777]; }

__attribute__((noinline)) void freed_vector() {
    std::vector<double> values(1000);
    held = values.data();
}

int allocate() {
    kept_array();
    kept_nothrow();
    freed_vector();
    kept_wide();
    if (reinterpret_cast<std::uintptr_t>(held) % alignof(wide)) return 2;
    try {
        held = new char[too_much];
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
}

int main() { return allocate(); }
