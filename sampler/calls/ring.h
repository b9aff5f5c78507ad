/* The program's end of the ring through which a thread's events reach the helper. */
#pragma once

#include "format/records.h"

enum { JSI_SLOT_EVENT = JSI_DIRECTIONS, JSI_SLOT_COUNTERS };
enum { JSI_COUNTERS_PER_SLOT = 3 };

/* A call's messages come before its event. Each member starts with the kind, which for a message is its direction. */
typedef union {
    uint32_t kind;
    jsi_message message;
    struct {
        uint32_t kind, site_and_failure, path; /* as in jsi_event_head */
        uint64_t began, ended;
    } event;
    struct {
        uint32_t kind;
        uint16_t first, edge;
        uint64_t values[JSI_COUNTERS_PER_SLOT]; /* the ticks of computing, then the counters */
    } counters;
} jsi_ring_slot;

typedef struct {
    jsi_ring_slot *slots;
    uint32_t mask, written, published;
    uint32_t plain_until; /* up to here there is room, and nothing else to do */
    uint64_t events_left;
    bool needs_care; /* each event needs more than its slot: see jsi_trace_event */
} jsi_ring;

/* Never null: where there is no room, the slot is a dummy and the event is later dropped. */
JSI_EXPORT jsi_ring_slot *jsi_ring_make_room(jsi_ring *ring);

JSI_INLINE jsi_ring_slot *jsi_ring_next(jsi_ring *ring) {
    if (JSI_UNLIKELY(ring->written == ring->plain_until)) return jsi_ring_make_room(ring);
    return &ring->slots[ring->written++ & ring->mask];
}

JSI_INLINE void jsi_ring_add_event(jsi_ring *ring, uint32_t site, uint32_t path, bool failed_poll, uint64_t began,
                                   uint64_t ended) {
    jsi_ring_slot *slot = jsi_ring_next(ring);
    slot->event.kind = JSI_SLOT_EVENT;
    slot->event.site_and_failure = 2 * site + failed_poll;
    slot->event.path = path;
    slot->event.began = began;
    slot->event.ended = ended;
}
