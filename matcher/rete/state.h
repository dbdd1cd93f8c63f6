/* The inside of a shard, for the files that run its nodes. */
#pragma once

#include "matcher/rete/outages.h"
#include "matcher/rete/pool.h"
#include "matcher/rete/records.h"
#include "matcher/rete/shard_input.h"

/* An event that some node holds. The arriving event looks the same, but is copied when first held. */
struct held {
    const struct value *values;
    nanos time;
    struct event_id id;
    uint64_t sequence; /* the order in which this shard matched it */
    uint32_t generation;
    uint32_t references;
    uint16_t width;
    bool arriving;
    bool emitted;  /* by a rule, so that it has a lineage */
    uint32_t size; /* of a copy: what a node is charged for it */
    uint64_t identity;
};

struct arriving {
    struct held held;
    const struct row *row;
    struct held *copy;
    const struct lineage *lineage;
};

/* Of an event that was emitted. */
static inline const struct lineage *held_lineage(const struct held *event)
{
    return event->arriving ? ((const struct arriving *)event)->lineage : (const struct lineage *)(event + 1);
}

struct tuple {
    struct held *events[RULE_MAX_VARIABLES];
    unsigned width;
    uint32_t generation; /* the least of its events' */
};

/* What outages add to a match. */
struct marks {
    bool gap, overdue;
};

struct shard {
    struct shard_options options;
    size_t state_offset; /* how far before a node its state for this shard is */
    struct pool pool;
    struct records records;
    struct buffer key_room;
    struct arena candidates;    /* matches that wait to learn whether `suppress` lets them through */
    struct arena found;         /* what the lookups under way have found */
    struct queued_tuple *queue; /* for terminals that decide their tuples in order */
    nanos now;
    uint64_t sequence;
    uint64_t last_serial;            /* of any entry */
    struct shard_snapshot *snapshot; /* NULL unless one is being written */
    uint32_t generation;
    uint32_t turns;
    struct emissions *emissions; /* NULL unless some rule emits */
    struct wheel *depth_wheels;  /* the timers that are due before `sorted_until`, for each depth */
    nanos sorted_until;
    /* Of the event being matched. */
    const struct stamp *stamp;
    const struct value *hashed; /* the attribute that picked its partition, or NULL, */
    uint64_t hash;              /* and the hash of that */
    nanos lateness;
    uint32_t arrived_in;
    uint8_t partition;
    bool in_deadlines;
    struct marks marks; /* of the match that is being made */
    struct node *reclaiming;
    struct expiry_queue *last_queue;
    struct wheel wheel;
    struct value arguments[RULE_MAX_AGGREGATES]; /* of the event that is entering a group */
    struct outages outages;
};

static inline struct node_state *state_of(const struct shard *shard, const struct node *node)
{
    return (struct node_state *)((const char *)node - shard->state_offset);
}

static inline bool node_sees_in(uint32_t generation, const struct node *node, uint32_t oldest_generation)
{
    return outlet_is_live(&node->outlet, generation) && node->version <= oldest_generation;
}

static inline bool node_sees(const struct shard *shard, const struct node *node, uint32_t oldest_generation)
{
    return node_sees_in(shard->generation, node, oldest_generation);
}

/* A held event that arrived before a rule did starts no match and no deadline of it, since a filter that the rule
 * replaced has had the event. It still enters the rule's state, or a rule could miss what cancels a later event. */
static inline bool predates_rule(const struct shard *shard, const struct node *terminal)
{
    return UNLIKELY(shard->arrived_in) && shard->arrived_in < terminal->version && !terminal->terminal.seeded;
}

static inline void shard_take_turn(struct shard *shard)
{
    evaluator_take_turn(shard->options.evaluator, shard->now, ++shard->turns, false);
}

/* The time that the arriving event has of its own. */
static inline nanos own_time(const struct shard *shard, const struct held *event)
{
    return nanos_add(event->time, -shard->lateness);
}

static inline void scope_bind(struct scope *scope, unsigned place, const struct held *event)
{
    scope->rows[place] = event->values;
    scope->times[place] = event->time;
}

static inline void scope_of_event(struct scope *scope, const struct shard *shard, const struct held *event)
{
    scope->evaluator = shard->options.evaluator;
    scope_bind(scope, 0, event);
}

static inline void scope_of_tuple(struct scope *scope, const struct shard *shard, const struct tuple *tuple)
{
    scope->evaluator = shard->options.evaluator;
    for (unsigned i = 0; i < tuple->width; i++)
        scope_bind(scope, i, tuple->events[i]);
}

/* What is evaluated next is charged to the node. */
static inline void node_pays(const struct shard *shard, const struct node *node)
{
    shard->options.evaluator->payer = &state_of(shard, node)->budget;
    shard->options.evaluator->repeats = node->repeats;
}

/* Likewise for its own code, starting with the fixed cost. False, and faulted, when it cannot pay that. */
static inline bool node_may_run(const struct shard *shard, const struct node *node)
{
    if (LIKELY(!node->needs_budget))
        return true;
    node_pays(shard, node);
    return !node->fixed_work || evaluator_charge(shard->options.evaluator, node->fixed_work);
}

/* For a node with a `stage`: it lacks something from `since`, so the rules that it feeds may lack events. In emit.c. */
void note_missed_emission(const struct shard *shard, const struct node *node, nanos since);

static inline bool note_fault(const struct shard *shard, struct node *node)
{
    if (LIKELY(!report_fault(shard->options.evaluator, &node->outlet, shard->options.sink)))
        return false;
    if (node->stage)
        note_missed_emission(shard, node, shard->now);
    return true;
}

enum verdict {
    VERDICT_FAILED,
    VERDICT_PASSED,
    VERDICT_FAULTED, /* and counted */
};

enum verdict node_evaluate_tests(const struct shard *shard, struct node *node, const struct scope *scope);

static inline enum verdict node_test(const struct shard *shard, struct node *node, const struct scope *scope)
{
    enum finding finding =
        node->comparison_count ? comparisons_decide(node_comparisons(node), node->comparison_count, scope) : UNDECIDED;
    if (UNLIKELY(finding == UNDECIDED))
        return node_evaluate_tests(shard, node, scope);
    return finding == DECIDED_TRUE ? VERDICT_PASSED : VERDICT_FAILED;
}

static inline bool node_tests_pass(const struct shard *shard, struct node *node, const struct scope *scope)
{
    return node_test(shard, node, scope) == VERDICT_PASSED;
}

/* ---- snapshot.c: while `shard->snapshot` is set, these write what it needs before that changes ---- */

void snapshot_keep_entry(struct shard *shard, const struct node *node, struct entry *entry);
void snapshot_unlink_entry(struct shard *shard, const struct node *node, struct entry *entry);
void snapshot_keep_silence(const struct shard *shard, struct node_state *state);

/* ---- state.c: memory, lists, budgets and keys ---- */

void note_limit(const struct shard *shard, const struct node *node, enum rule_limit limit);
void note_late(const struct shard *shard, const struct node *node);
/* Sets the node's `lost_at`. */
void note_loss(const struct shard *shard, const struct node *node);
/* Likewise, for events that may go on being lost until a later time. */
void note_loss_until(const struct shard *shard, const struct node *node, nanos until);
/* How long after an input event the rules that feed the node may still emit something because of it. */
nanos node_feed_reach(const struct shard *shard, const struct node *node);
/* Whether input may have been lost that would have reached the node from `start` to `end`, as it is or through the
 * rules that feed the node. */
bool node_lost_input(const struct shard *shard, const struct node *node, nanos start, nanos end);
/* Sets its `incomplete_until`. */
void note_incomplete(const struct shard *shard, const struct node *node, nanos until);

/* Whether it may grow to this many bytes, because that is within the limit of some rule that sees only part of it. */
bool latest_has_room(const struct shard *shard, const struct node *latest, size_t wanted);

/* No memory may outgrow the room that is left, so the largest stop first and a small one can always grow. */
static inline bool state_may_grow(const struct shard *shard, const struct node *node, size_t growth)
{
    size_t wanted = atomic_load_explicit(&state_of(shard, node)->bytes, memory_order_relaxed) + growth;
    return (LIKELY(wanted <= shard->options.limits.rule_state) ||
            (node->outlet.kind == OUTLET_LATEST && latest_has_room(shard, node, wanted))) &&
           LIKELY(wanted <= pool_free_bytes(&shard->pool));
}

/* Charges the block, and `extra` bytes, to the node. NULL, and counted, when the node is at a limit. */
static inline void *state_alloc(struct shard *shard, const struct node *node, size_t size, size_t extra)
{
    struct node_state *state = state_of(shard, node);
    void *block = state_may_grow(shard, node, size + extra) ? pool_alloc(&shard->pool, size) : NULL;
    if (LIKELY(block))
        tally(&state->bytes, (int64_t)(pool_block_size(&shard->pool, block) + extra));
    else
        note_limit(shard, node, RULE_LIMIT_STATE);
    return block;
}

static inline void state_free(struct shard *shard, const struct node *node, void *block, size_t extra)
{
    tally(&state_of(shard, node)->bytes, -(int64_t)(pool_block_size(&shard->pool, block) + extra));
    pool_free(&shard->pool, block);
}

static inline void entry_link(struct shard *shard, struct node_state *state, struct entry *entry, nanos due)
{
    struct entry *older = state->newest;
    *entry = (struct entry){older, NULL, due, entry->partition, false, entry->is_lodged, ++shard->last_serial};
    *(older ? &older->newer : &state->oldest) = entry;
    state->newest = entry;
}

/* Makes the entry the node's newest. With a `due` short of NANOS_MAX, the node's own timer will see to it. */
static inline void entry_append(struct shard *shard, struct node *node, struct entry *entry, nanos due)
{
    struct node_state *state = state_of(shard, node);
    entry_link(shard, state, entry, due);
    if (due != NANOS_MAX && !state->timer.link) {
        state->timer.owner = node;
        wheel_add(&shard->wheel, &state->timer, state->oldest->due);
    }
}

static inline void entry_unlink(struct shard *shard, const struct node *node, struct entry *entry)
{
    if (UNLIKELY(shard->snapshot))
        snapshot_unlink_entry(shard, node, entry);
    struct node_state *state = state_of(shard, node);
    if (UNLIKELY(entry != state->oldest)) {
        entry->older->newer = entry->newer;
        *(entry->newer ? &entry->newer->older : &state->newest) = entry->older;
        return;
    }
    /* The oldest's `older` is never read, so the next is left out of the cache. */
    state->oldest = entry->newer;
    state->newest = entry->newer ? state->newest : NULL;
}

/* Charges the node a unit for each held event that it examines. False, and counted, when its budget is spent. */
static inline bool work_step(const struct shard *shard, const struct node *node, uint64_t work)
{
    if (LIKELY(work_spend(&state_of(shard, node)->budget, &shard->options.evaluator->turn, work)))
        return true;
    note_limit(shard, node, RULE_LIMIT_WORK);
    return false;
}

uint64_t key_hash_of_value(const struct value *value);

/* The router has hashed the arriving event's key already. */
static inline uint64_t hash_of_key(const struct shard *shard, const struct value *value)
{
    return LIKELY(value == shard->hashed) ? shard->hash : key_hash_of_value(value);
}

/* How a value is spelt in a key. A string's bytes follow this. */
struct key_part {
    uint8_t kind;
    int64_t word;
} __attribute__((packed));

/* The node's record for a single event's key, without spelling the key. NULL when there is none, and when that cannot
 * be done, so the caller must then look again. */
static inline struct keyed_record *keyed_find_quickly(const struct shard *shard, const struct node *node,
                                                      const struct held *event)
{
    if (node->key_slot == NO_KEY_SLOT)
        return NULL;
    const struct value *value = &event->values[node->key_slot];
    struct keyed_record *keyed = (struct keyed_record *)records_find(&shard->records, node, hash_of_key(shard, value));
    if (!keyed || keyed->length < sizeof(struct key_part))
        return NULL;
    struct text spelt = keyed_key(keyed).bytes;
    const struct key_part *head = (const struct key_part *)spelt.data;
    if (head->kind != value->kind)
        return NULL;
    if (value->kind == VALUE_STRING)
        return text_equal(text_after(spelt, sizeof *head), value_text(value)) ? keyed : NULL;
    return head->word == value->integer ? keyed : NULL;
}

/* Each key is valid until the next is made. False when a value is unknown. */
bool key_of_list(struct shard *shard, const struct scope *scope, const struct expr *list, struct key *key);
bool key_of_value(struct shard *shard, const struct value *value, struct key *key);
struct value key_first_value(struct key key);

/* Adds a reference, to a copy if the event is still arriving. NULL when the pool is full. */
struct held *held_retain(struct shard *shard, struct held *event);

static inline void held_release(struct shard *shard, struct held *event)
{
    if (--event->references == 0)
        pool_free(&shard->pool, event);
}

/* ---- store.c: tuples by key ---- */

/* The tuples that one feeder has under one key. The first bucket of a key is found through the store's host, and leads
 * to those of the host's other guests. */
struct bucket {
    struct record record;
    struct node *feeder;
    union {
        struct token *tokens;    /* a list, newest first */
        struct range_page *root; /* once it `is_indexed` */
    };
    struct bucket *previous, *next;
    uint16_t visitors;
    bool is_indexed;
    bool is_lodged; /* in the block of the event that it was made for, to which it has a reference */
    uint32_t count;
};

struct token {
    struct entry entry;
    struct bucket *bucket; /* NULL when its key is unknown */
    union {
        struct token *next;
        struct range_page *leaf;
    };
    struct token **link;
    struct held *events[]; /* then whatever its node asked for */
};

/* Leaves the caller to add it to a bucket and to the node's list. NULL, and counted, at a limit. */
struct token *token_create(struct shard *shard, const struct node *feeder, const struct tuple *tuple, size_t extra);
bool token_file(struct shard *shard, struct node *feeder, struct token *token, uint64_t key);
/* Both of those. */
struct token *token_store(struct shard *shard, struct node *feeder, const struct tuple *tuple, size_t extra,
                          uint64_t key);
/* Likewise for a FEEDER, and then lists the token until a window from now. */
void token_hold(struct shard *shard, struct node *feeder, const struct tuple *tuple, uint64_t key);
/* For a token that is not in the node's list. */
void token_free(struct shard *shard, const struct node *feeder, struct token *token);
/* Drops tokens of any FEEDERs. */
void tokens_expire(struct shard *shard, struct token *const *tokens, size_t count);

static inline void token_read(const struct node *feeder, const struct token *token, struct tuple *tuple)
{
    tuple->width = feeder->width;
    tuple->generation = GENERATION_NEVER;
    for (unsigned i = 0; i < tuple->width; i++) {
        tuple->events[i] = token->events[i];
        tuple->generation = LESSER(tuple->generation, token->events[i]->generation);
    }
}

static inline void *token_extra(const struct node *feeder, struct token *token)
{
    return &token->events[feeder->width];
}

void bucket_free(struct shard *shard, struct bucket *bucket);

/* A bucket is not freed while it has visitors. Leaving it gives the next. */
static inline struct bucket *bucket_leave(struct shard *shard, struct bucket *bucket)
{
    struct bucket *next = bucket->next;
    if (!--bucket->visitors && UNLIKELY(!bucket->count))
        bucket_free(shard, bucket);
    return next;
}

/* ---- The kinds of node. `drop` takes an entry out of the list and frees it. ---- */

/* Fires the timers that are due before `end`, of the shard's own wheel or of one of its `depth_wheels`. */
void shard_fire(struct shard *shard, struct wheel *wheel, nanos end);
void depths_sort_timers(struct shard *shard);
/* Reports a match that has its time and events, if it is emitted, rests on an emitted event, or closes a window. */
void send_chained_match(struct shard *shard, struct node *terminal, const struct tuple *tuple,
                        const struct scope *scope, struct notification *match);

void emit_tuple(struct shard *shard, struct node *from, const struct tuple *tuple);

void feeder_take(struct shard *shard, struct node *feeder, const struct tuple *tuple);
void prober_take(struct shard *shard, struct node *prober, const struct tuple *tuple);
void pending_take(struct shard *shard, struct node *pending, const struct tuple *tuple);
void pending_fire(struct shard *shard, struct node *pending, struct timer *timer);
void token_drop(struct shard *shard, struct node *feeder, struct token *token);

void latest_take(struct shard *shard, struct node *latest, const struct tuple *tuple);
/* Drops the values that a lost event may have replaced. */
void latest_forget(struct shard *shard, struct node *latest, int partition);
/* Drops entries that are older than all the rules that remain, and returns how many. */
unsigned latest_drop_unseen(struct shard *shard, struct node *latest, unsigned most);
/* The time that a LATEST's event had of its own. */
nanos latest_own_time(const struct token *token);
void walk_start(struct shard *shard, struct node *start, const struct tuple *tuple);
/* Starts those of a FAMILY's walks whose first step may find something. */
void walk_family(struct shard *shard, struct node *family, const struct tuple *tuple);

void aggregate_take(struct shard *shard, struct node *node, const struct tuple *tuple);
/* Frees the group, or makes it the newest if it still has samples at `now`. */
void group_expire(struct shard *shard, struct node *node, struct entry *entry, nanos now);
void group_drop(struct shard *shard, struct node *node, struct entry *entry);

/* From the order of the joins to that of the pattern. */
static inline void terminal_order_tuple(const struct node *terminal, const struct tuple *joined, struct tuple *tuple)
{
    tuple->width = joined->width;
    tuple->generation = joined->generation;
    for (unsigned i = 0; i < joined->width; i++)
        tuple->events[terminal->terminal.variables[i]] = joined->events[i];
}

/* For a tuple that waits until its event, or its instant, is over. */
void tuple_keep(struct tuple *kept, const struct tuple *tuple);
void tuple_release(struct shard *shard, const struct tuple *tuple);
/* By the order in which their events were matched, variable by variable. */
bool tuple_is_older(const struct tuple *tuple, const struct tuple *other);

/* Whether the events came in the order that a sequence asks for, where the joins have not seen to that. */
bool terminal_accepts(const struct node *terminal, const struct tuple *tuple);
/* `joined` is in the order of the joins. `aggregates` is NULL but for an aggregate rule. */
void terminal_take(struct shard *shard, struct node *terminal, const struct tuple *joined,
                   const struct value *aggregates);
/* The end of a match that has passed `having`, when no older one can follow. False if `suppress` or `groupBy` drops it.
 */
bool terminal_conclude(struct shard *shard, struct node *terminal, const struct tuple *tuple, const struct scope *scope,
                       struct marks marks);
/* Sends the first match of each suppressed group, and decides the queue. Call after an event, or after the deadlines of
 * one instant. */
void terminal_flush(struct shard *shard);
/* Whether `suppress` would drop any match of this group now. */
bool terminal_is_silent(const struct shard *shard, const struct node *terminal, struct key key);
void silence_drop(struct shard *shard, struct node *terminal, struct entry *entry);

/* The time before which `suppress` lets no match of a group through: its entry's `due`. */
struct silence {
    struct entry entry;
    struct keyed_record keyed;
    struct candidate *candidate;
    char key[];
};

struct silence *silence_create(struct shard *shard, struct node *terminal, struct key key, nanos until);
