#include "launch/events.h"

#include "base/hash.h"
#include "base/text.h"
#include "format/records.h"

#include <dlfcn.h>
#include <limits.h>

#define SEPARATORS ",; \t\r\n"

static jsi_event_finder *open_papi(const char *library_folder) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/libjsi-papi.so", library_folder);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return library ? (jsi_event_finder *)dlsym(library, JSI_EVENT_FINDER_SYMBOL) : NULL;
}

bool jsi_look_up_events(const char *library_folder, const char *list, size_t most, jsi_buffer *out, jsi_error *error) {
    jsi_event_finder *find = list[0] ? open_papi(library_folder) : NULL;
    uint64_t seen[JSI_MAX_COUNTERS];
    size_t count = 0;
    for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
        jsi_perf_event event = {0};
        length = strcspn(list, SEPARATORS);
        if (!jsi_print(event.name, sizeof event.name, "%.*s", (int)length, list) || (find && !find(&event)))
            return jsi_fail(error, "PAPI has no event %s (papi_avail and papi_native_avail list them)", event.name);
        bool repeated = false;
        for (size_t i = 0; i < count; i++) repeated |= seen[i] == jsi_hash_text(event.name, 0);
        if (repeated) continue;
        if (count == most) return jsi_fail(error, "it takes at most %zu event%s", most, most == 1 ? "" : "s");
        seen[count++] = jsi_hash_text(event.name, 0);
        jsi_perf_event_write(out, &event);
    }
    jsi_put_bytes(out, "", 1);
    return !out->failed || jsi_fail(error, "memory ran out");
}
