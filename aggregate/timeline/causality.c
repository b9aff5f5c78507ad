#include "aggregate/timeline/causality.h"

/* Only wrong data, in which messages wait for each other in a circle, hold back this many. */
enum { MAX_HELD = 1 << 20 };

typedef struct {
    uint64_t earliest_ns;
    JSI_ARRAY(jsi_item) held;
    size_t first_held;
} rank_queue;

static bool must_wait(const jsi_causality *causality, const jsi_item *item) {
    return item->kind == JSI_ITEM_RECEIVE && !jsi_map_get(&causality->sent_ns, item->id);
}

static void pass_on(jsi_causality *causality, rank_queue *queue, jsi_item item) {
    if (item.kind == JSI_ITEM_RECEIVE) {
        queue->earliest_ns =
            JSI_MAX(queue->earliest_ns, jsi_minus_or_zero(jsi_map_get(&causality->sent_ns, item.id), 1));
        jsi_map_remove(&causality->sent_ns, item.id);
    }
    item.order.major = JSI_MAX(item.order.major, queue->earliest_ns);
    if (item.kind == JSI_ITEM_SEND) {
        jsi_need(jsi_map_put(&causality->sent_ns, item.id, item.order.major + 1));
        if (causality->held_count) JSI_PUSH(causality->woken, (uint32_t)item.peer);
    }
    causality->pass_on(&item, causality->context);
}

static void release(jsi_causality *causality, rank_queue *queue, bool regardless) {
    for (; queue->first_held < queue->held.count; causality->held_count--) {
        if (!regardless && must_wait(causality, &queue->held.items[queue->first_held])) return;
        pass_on(causality, queue, queue->held.items[queue->first_held++]);
    }
    queue->first_held = queue->held.count = 0;
}

static void release_all(jsi_causality *causality) {
    for (size_t i = 0; causality->held_count; i++)
        if (causality->ranks.entries[i].value)
            release(causality, (rank_queue *)(uintptr_t)causality->ranks.entries[i].value, true);
}

void jsi_causality_add(jsi_causality *causality, const jsi_item *item) {
    rank_queue *queue = jsi_map_find(&causality->ranks, item->rank);
    if (!queue) jsi_map_keep(&causality->ranks, item->rank, queue = JSI_NEW(rank_queue, 1));
    if (queue->held.count || must_wait(causality, item)) {
        JSI_PUSH(queue->held, *item);
        if (++causality->held_count == MAX_HELD) release_all(causality);
    } else {
        pass_on(causality, queue, *item);
    }
    while (causality->woken.count) {
        queue = jsi_map_find(&causality->ranks, causality->woken.items[--causality->woken.count]);
        if (queue) release(causality, queue, false);
    }
}

static void free_queue(void *queue) {
    free(((rank_queue *)queue)->held.items);
    free(queue);
}

void jsi_causality_finish(jsi_causality *causality) {
    release_all(causality);
    jsi_map_release(&causality->ranks, free_queue);
    jsi_map_free(&causality->sent_ns);
    free(causality->woken.items);
}
