/* Takes items in the order of their times, and passes them on so that no message is received before it is sent. A
 * receive that is too early waits for its send, and what follows it on its rank is moved no further than it must be. */
#pragma once

#include "aggregate/timeline/items.h"

/* Zero it apart from the first two. */
typedef struct {
    void (*pass_on)(const jsi_item *item, void *context);
    void *context;

    jsi_map sent_ns; /* of the messages under way, from 1 */
    jsi_map ranks;
    JSI_ARRAY(uint32_t) woken;
    size_t held_count;
} jsi_causality;

void jsi_causality_add(jsi_causality *causality, const jsi_item *item);
/* Passes on what is still held, and frees the rest. */
void jsi_causality_finish(jsi_causality *causality);
