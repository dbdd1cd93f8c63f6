/* The states lie in one array, in which each block is a run, and each group is a run of blocks. Every block is stable
 * against every group: for each label, all its states have an edge into the group, or none has. While a group has
 * several blocks, the smaller of its end blocks leaves it, and stability is restored from the edges into that block
 * alone. A state is in such a half at most log n times. */
#include "ctl/delta/refine.h"

struct block {
    uint32_t begin, end, marked; /* the marked states come first */
    uint32_t group;
};

struct group {
    uint32_t begin, end;
    bool queued;
};

/* In the order of their targets. */
struct arc {
    uint32_t from, label;
    uint32_t tally; /* counts the arcs with this source and label into the target's group */
    uint32_t next;  /* with this label, into the splitter */
};

struct state {
    uint32_t place, block;
    uint32_t tally; /* of its arcs into the splitter, while one label is handled */
};

struct refinement {
    struct budget *budget;
    struct state *states;
    uint32_t *order, *first_arc, *label_heads;
    struct arc *arcs;
    VECTOR(struct block) blocks;
    VECTOR(struct group) groups;
    id_list tallies, free_tallies, queue, touched, labels, sources, exhausted;
};

static void mark(struct refinement *r, uint32_t id)
{
    struct state *state = &r->states[id];
    struct block *block = &r->blocks.items[state->block];
    if (block->end - block->begin == 1)
        return;
    if (!block->marked)
        PUSH(r->budget, &r->touched, state->block);
    uint32_t place = block->begin + block->marked++, displaced = r->order[place];
    r->order[state->place] = displaced;
    r->states[displaced].place = state->place;
    r->order[place] = id;
    state->place = place;
}

/* Parts these states, of which no two are the same, from the rest of their blocks. */
static void split_off(struct refinement *r, id_list *states)
{
    for (size_t i = 0; i < states->count; i++)
        mark(r, states->items[i]);
    for (size_t i = 0; i < r->touched.count; i++) {
        struct block *block = &r->blocks.items[r->touched.items[i]];
        struct block part = {block->begin, block->begin + block->marked, 0, block->group};
        block->marked = 0;
        if (part.end == block->end)
            continue;
        block->begin = part.end;
        for (uint32_t place = part.begin; place < part.end; place++)
            r->states[r->order[place]].block = (uint32_t)r->blocks.count;
        PUSH(r->budget, &r->blocks, part);
        if (!r->groups.items[part.group].queued)
            PUSH(r->budget, &r->queue, part.group);
        r->groups.items[part.group].queued = true;
    }
    r->touched.count = states->count = 0;
}

static uint32_t new_tally(struct refinement *r)
{
    if (r->free_tallies.count)
        return r->free_tallies.items[--r->free_tallies.count];
    PUSH(r->budget, &r->tallies, 0);
    return (uint32_t)r->tallies.count - 1;
}

/* Splits three ways: states with such an arc into the splitter only, into the rest of its old group too, and neither.
 */
static void split_by_label(struct refinement *r, uint32_t first)
{
    for (uint32_t at = first; at != NO_ID; at = r->arcs[at].next) {
        struct arc *arc = &r->arcs[at];
        struct state *source = &r->states[arc->from];
        if (arc->tally != NO_ID && !--r->tallies.items[arc->tally]) {
            PUSH(r->budget, &r->free_tallies, arc->tally);
            PUSH(r->budget, &r->exhausted, arc->from);
        }
        if (source->tally == NO_ID) {
            source->tally = new_tally(r);
            PUSH(r->budget, &r->sources, arc->from);
        }
        r->tallies.items[arc->tally = source->tally]++;
        budget_spend(r->budget, 4);
    }
    for (size_t i = 0; i < r->sources.count; i++)
        r->states[r->sources.items[i]].tally = NO_ID;
    split_off(r, &r->sources);
    split_off(r, &r->exhausted);
}

static void split_by(struct refinement *r, uint32_t begin, uint32_t end)
{
    budget_spend(r->budget, end - begin);
    for (uint32_t place = begin; place < end; place++) {
        uint32_t state = r->order[place];
        for (uint32_t at = r->first_arc[state]; at < r->first_arc[state + 1]; at++) {
            uint32_t *head = &r->label_heads[r->arcs[at].label];
            if (*head == NO_ID)
                PUSH(r->budget, &r->labels, r->arcs[at].label);
            r->arcs[at].next = *head;
            *head = at;
        }
    }
    for (size_t i = 0; i < r->labels.count; i++) {
        split_by_label(r, r->label_heads[r->labels.items[i]]);
        r->label_heads[r->labels.items[i]] = NO_ID;
    }
    r->labels.count = 0;
}

static void lay_out(struct refinement *r, size_t state_count, const struct graph_edge *edges, size_t edge_count)
{
    r->states = budget_resize(r->budget, NULL, state_count * sizeof *r->states);
    r->order = budget_resize(r->budget, NULL, state_count * sizeof *r->order);
    r->first_arc = budget_zeroed(r->budget, (state_count + 2) * sizeof *r->first_arc);
    r->arcs = budget_resize(r->budget, NULL, edge_count * sizeof *r->arcs);
    size_t label_count = 0;
    for (size_t i = 0; i < edge_count; i++) {
        r->first_arc[edges[i].to + 2]++;
        label_count = GREATER(label_count, (size_t)edges[i].label + 1);
    }
    for (uint32_t id = 0; id < state_count; id++) {
        r->states[id] = (struct state){id, 0, NO_ID};
        r->order[id] = id;
        r->first_arc[id + 2] += r->first_arc[id + 1];
    }
    for (size_t i = 0; i < edge_count; i++)
        r->arcs[r->first_arc[edges[i].to + 1]++] = (struct arc){edges[i].from, edges[i].label, NO_ID};
    r->label_heads = budget_resize(r->budget, NULL, label_count * sizeof *r->label_heads);
    memset(r->label_heads, 0xff, label_count * sizeof *r->label_heads);
    r->tallies = (id_list){budget_resize(r->budget, NULL, state_count * sizeof(uint32_t)), 0, state_count};
    PUSH(r->budget, &r->blocks, (struct block){0, (uint32_t)state_count});
    PUSH(r->budget, &r->groups, (struct group){0, (uint32_t)state_count});
}

static void halve_next_group(struct refinement *r)
{
    struct group *group = &r->groups.items[r->queue.items[r->queue.count - 1]];
    struct block *first = &r->blocks.items[r->states[r->order[group->begin]].block];
    struct block *last = &r->blocks.items[r->states[r->order[group->end - 1]].block];
    if (first == last) {
        group->queued = false;
        r->queue.count--;
        return;
    }
    struct block *half = first->end - first->begin <= last->end - last->begin ? first : last;
    if (half == first)
        group->begin = first->end;
    else
        group->end = last->begin;
    half->group = (uint32_t)r->groups.count;
    PUSH(r->budget, &r->groups, (struct group){half->begin, half->end});
    split_by(r, half->begin, half->end);
}

uint32_t *refine_partition(struct budget *budget, size_t state_count, const struct graph_edge *edges, size_t edge_count)
{
    struct refinement r = {budget};
    lay_out(&r, state_count, edges, edge_count);
    split_by(&r, 0, (uint32_t)state_count);
    while (r.queue.count)
        halve_next_group(&r);
    for (size_t id = 0; id < state_count; id++)
        r.order[id] = r.states[id].block;
    budget_release(budget, r.states, r.first_arc, r.label_heads, r.arcs, r.blocks.items, r.groups.items,
                   r.tallies.items, r.queue.items, r.touched.items, r.labels.items, r.sources.items, r.exhausted.items,
                   r.free_tallies.items);
    return r.order;
}
