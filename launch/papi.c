/* Asks PAPI which native events make up a preset, and libpfm, on which PAPI is built, what those are to the kernel.
 * PAPI turns off all of its CPU events on a machine whose counters it does not know, but libpfm still has the
 * kernel's software events there. */
#include "base/text.h"
#include "launch/events.h"
#include "launch/formula.h"

#include <ctype.h>
#include <papi.h>
#include <perfmon/pfmlib.h>

/* libpfm's pfm_perf_encode_arg_t. Its header brings a second copy of the kernel's definitions. */
typedef struct {
    struct perf_event_attr *attributes;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
} encoding;

JSI_EXPORT jsi_event_finder jsi_find_papi_event;

static bool add_term(jsi_perf_event *event, const char *native_name, double weight) {
    struct perf_event_attr attributes = {.size = sizeof attributes};
    encoding wanted = {.attributes = &attributes, .size = sizeof wanted};
    if (event->term_count == JSI_MAX_TERMS ||
        pfm_get_os_event_encoding(native_name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &wanted) != PFM_SUCCESS)
        return false;
    /* Like PAPI, count the hardware in user mode only; the kernel's own events happen in the kernel. */
    bool user_only = attributes.exclude_kernel || (attributes.type != PERF_TYPE_SOFTWARE && !attributes.exclude_user);
    event->terms[event->term_count++] =
        (jsi_event_term){weight,    attributes.type,        attributes.config, attributes.config1, attributes.config2,
                         user_only, attributes.exclude_user};
    return true;
}

/* A preset that is no weighted sum of events gets no terms. */
static bool add_preset(jsi_perf_event *event) {
    char name[sizeof event->name];
    int code = 0;
    PAPI_event_info_t preset;
    for (size_t i = 0; i < sizeof name; i++) name[i] = (char)toupper((unsigned char)event->name[i]);
    if (!jsi_starts_with(name, "PAPI_") || PAPI_event_name_to_code(name, &code) != PAPI_OK) return false;
    memcpy(event->name, name, sizeof name);
    if (PAPI_get_event_info(code, &preset) != PAPI_OK) return true;
    double weights[JSI_MAX_OPERANDS];
    bool usable = jsi_weigh_events(preset.derived, preset.postfix, preset.count, weights);
    for (unsigned i = 0; usable && i < preset.count; i++) usable = add_term(event, preset.name[i], weights[i]);
    if (!usable) event->term_count = 0;
    return true;
}

bool jsi_find_papi_event(jsi_perf_event *event) {
    int code = 0;
    if (!PAPI_is_initialized()) PAPI_library_init(PAPI_VER_CURRENT);
    pfm_initialize();
    /* Events of PAPI's other components are real names, which cannot be counted here. */
    return add_preset(event) || add_term(event, event->name, 1) ||
           PAPI_event_name_to_code(event->name, &code) == PAPI_OK;
}
