/* Windows, sequences and absences: storing tuples, probing them, and the deadlines of those that nothing cancels. */
#include "matcher/rete/state.h"

static nanos tuple_start(const struct tuple *tuple)
{
    nanos oldest = NANOS_MAX;
    for (unsigned i = 0; i < tuple->width; i++)
        oldest = LESSER(oldest, tuple->events[i]->time);
    return oldest;
}

static nanos tuple_deadline(const struct tuple *tuple, nanos within)
{
    return nanos_add(tuple_start(tuple), within);
}

static bool hash_keys(const struct shard *shard, struct node *node, const struct tuple *tuple, uint64_t *key)
{
    struct scope scope;
    scope_of_tuple(&scope, shard, tuple);
    bool known = eval_key_hash(&scope, node->keys, key);
    note_fault(shard, node);
    return known;
}

static bool hash_keys_or_skip(const struct shard *shard, struct node *node, const struct tuple *tuple, uint64_t *key)
{
    bool known = hash_keys(shard, node, tuple, key);
    if (!known)
        tally(&state_of(shard, node)->skipped, 1);
    return known;
}

/* A tuple is listed by when it was made, which keeps the list in order. A probe drops one that has expired sooner. */
void feeder_take(struct shard *shard, struct node *feeder, const struct tuple *tuple)
{
    uint64_t key;
    if (shard->lateness > feeder->within || !hash_keys_or_skip(shard, feeder, tuple, &key))
        return;
    struct token *token = token_create(shard, feeder, tuple, sizeof(struct expiry_place));
    if (token && !(token_file(shard, feeder, token, key) && expiry_add(shard, feeder, token)))
        token_free(shard, feeder, token);
}

/* A match whose key is unknown cannot be cancelled, so it waits in no bucket. */
void pending_take(struct shard *shard, struct node *pending, const struct tuple *tuple)
{
    if (shard->lateness > pending->within)
        return;
    uint64_t key;
    bool known = hash_keys(shard, pending, tuple, &key);
    struct token *token = token_create(shard, pending, tuple, sizeof(struct timer));
    if (!token)
        return;
    if (known && !token_file(shard, pending, token, key)) {
        token_free(shard, pending, token);
        return;
    }
    struct timer *timer = token_extra(pending, token);
    timer->owner = pending;
    /* One that a shorter `within` has put in the past fires when the clock next moves, as it will in a replay. */
    wheel_add(&shard->wheel, timer, GREATER(tuple_deadline(tuple, pending->within), shard->now));
    entry_append(shard, pending, &token->entry, NANOS_MAX);
}

void pending_fire(struct shard *shard, struct node *pending, struct timer *timer)
{
    struct token *token = CONTAINER_OF((struct held **)timer - pending->width, struct token, events);
    struct node_state *state = state_of(shard, pending);
    struct tuple tuple;
    token_read(pending, token, &tuple);
    nanos start = tuple_start(&tuple), due = outages_deadline(&shard->outages, start, pending->within);
    if (UNLIKELY(due > timer->due) && due < NANOS_MAX) {
        wheel_add(&shard->wheel, timer, due);
        return;
    }
    shard->marks = (struct marks){outages_lost_input(&shard->outages, start, timer->due),
                                  outages_down_at(&shard->outages, nanos_add(start, pending->within))};
    if (state->incomplete_until && nanos_add(start, pending->within) <= state->incomplete_until)
        note_limit(shard, pending, RULE_LIMIT_WORK);
    else if (outlet_is_live(&pending->outlet, GREATER(shard->generation, pending->outlet.since)))
        terminal_take(shard, pending->target, &tuple, NULL);
    shard->marks = (struct marks){0};
    token_drop(shard, pending, token);
}

/* False when the right side's one event is already on the left. */
static bool concatenate(const struct tuple *left, const struct tuple *right, struct tuple *both)
{
    struct held *last = right->events[0];
    for (unsigned i = 0; i < left->width; i++) {
        if (left->events[i]->sequence == last->sequence && event_id_equal(&left->events[i]->id, &last->id))
            return false;
        both->events[i] = left->events[i];
    }
    both->events[left->width] = last;
    both->width = left->width + 1;
    both->generation = LESSER(left->generation, right->generation);
    return true;
}

static bool pair_passes(const struct shard *shard, struct node *node, const struct tuple *left,
                        const struct tuple *right, struct tuple *both)
{
    if (!concatenate(left, right, both) || !node_sees(shard, node, both->generation))
        return false;
    struct scope scope;
    scope_of_tuple(&scope, shard, both);
    return node_tests_pass(shard, node, &scope);
}

static void offer_to_arms(struct shard *shard, struct node *guest, const struct tuple *probe,
                          const struct tuple *stored)
{
    CHAIN_EACH (outlet, &guest->outlets) {
        const struct node *arm = node_of(outlet);
        struct tuple both;
        if (pair_passes(shard, arm->target, arm->probes_from_left ? probe : stored,
                        arm->probes_from_left ? stored : probe, &both))
            emit_tuple(shard, arm->target, &both);
    }
}

static void visit_bucket(struct shard *shard, struct node *guest, struct bucket *bucket, const struct tuple *probe)
{
    struct node *feeder = bucket->feeder;
    bool cancels = feeder->outlet.kind == OUTLET_PENDING;
    for (struct token *token = bucket->tokens, *next; token; token = next) {
        struct tuple stored, both;
        token_read(feeder, token, &stored);
        next = token->next;
        if (!cancels && tuple_deadline(&stored, feeder->within) < shard->now) {
            token_drop(shard, feeder, token);
            continue;
        }
        if (!work_step(shard, guest)) {
            state_of(shard, guest)->incomplete_until = nanos_add(shard->now, feeder->within) | 1; /* 0 means never */
            return;
        }
        if (!cancels) {
            offer_to_arms(shard, guest, probe, &stored);
            next = token->next; /* a deeper probe of this bucket may have dropped the one before */
        } else if (pair_passes(shard, feeder, &stored, probe, &both)) {
            token_drop(shard, feeder, token);
        }
    }
}

void prober_take(struct shard *shard, struct node *prober, const struct tuple *tuple)
{
    uint64_t key;
    if (!hash_keys_or_skip(shard, prober, tuple, &key))
        return;
    struct bucket *bucket = (struct bucket *)records_find(&shard->records, prober->host ? prober->host : prober, key);
    for (; bucket; bucket = bucket_leave(shard, bucket)) {
        bucket->visitors++;
        if (shard->lateness <= bucket->feeder->within && outlet_is_live(&bucket->feeder->outlet, shard->generation))
            visit_bucket(shard, prober->host ? prober : bucket->feeder, bucket, tuple);
    }
}
