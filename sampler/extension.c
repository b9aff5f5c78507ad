#include "sampler/extension.h"

#include "sampler/core/process.h"

enum { MAX_EXTENSIONS = 12 };

static const jsi_extension *extensions[MAX_EXTENSIONS];
static size_t added, begun;
static double present_allowance_ns;

#define EACH_WITH(member, each)                                                                                        \
    for (const jsi_extension **(each) = extensions; (each) < extensions + begun; (each)++)                             \
        if ((*(each))->member)

void jsi_add_extension(const jsi_extension *extension) {
    size_t place = JSI_SHARED_ADD(added, 1);
    if (place < MAX_EXTENSIONS) JSI_RELEASE(extensions[place], extension);
    jsi_ring_helper();
}

void jsi_extensions_welcome(void) {
    for (const jsi_extension *next; begun < MAX_EXTENSIONS && (next = JSI_ACQUIRE(extensions[begun])); begun++) {
        if (next->begin) next->begin();
        if (next->trace && present_allowance_ns > 0) next->trace(present_allowance_ns);
    }
}

void jsi_extensions_begin(void) {
    begun = 0;
    present_allowance_ns = 0;
    jsi_extensions_welcome();
}

void jsi_extensions_close_epoch(jsi_epoch *epoch) { EACH_WITH(close_epoch, each)(*each)->close_epoch(epoch); }

void jsi_extensions_summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    EACH_WITH(summarise, each)(*each)->summarise(out, begin_ns, end_ns, consume);
}

void jsi_extensions_trace(double allowance_ns) {
    present_allowance_ns = allowance_ns;
    EACH_WITH(trace, each)(*each)->trace(allowance_ns);
}

double jsi_extensions_drain(jsi_buffer *out) {
    double cost_ns = 0;
    EACH_WITH(drain, each) cost_ns += (*each)->drain(out);
    return cost_ns;
}

void jsi_extensions_revise_sample(pid_t id, jsi_sample *sample, jsi_frames *frames) {
    EACH_WITH(revise_sample, each)(*each)->revise_sample(id, sample, frames);
}

void jsi_extensions_end(void) { EACH_WITH(end, each)(*each)->end(); }

void jsi_extensions_finalizing(void) {
    for (size_t i = 0; i < MAX_EXTENSIONS; i++) {
        const jsi_extension *each = JSI_ACQUIRE(extensions[i]);
        if (each && each->finalizing) each->finalizing();
    }
}
