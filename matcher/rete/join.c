/* Windows, sequences and absences: storing tuples, probing them, and the deadlines of those that nothing cancels. */
#include "matcher/join/family.h"
#include "matcher/rete/lookup.h"
#include "matcher/sequence/sequence.h"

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

static NO_INLINE enum verdict hash_any_keys(const struct shard *shard, struct node *node, const struct tuple *tuple,
                                            uint64_t *key)
{
    struct scope scope;
    scope_of_tuple(&scope, shard, tuple);
    bool known = node_may_run(shard, node) && eval_key_hash(&scope, node->keys, key);
    return note_fault(shard, node) ? VERDICT_FAULTED : known ? VERDICT_PASSED : VERDICT_FAILED;
}

static ALWAYS_INLINE enum verdict hash_keys(const struct shard *shard, struct node *node, const struct tuple *tuple,
                                            uint64_t *key)
{
    /* The usual key is one attribute, which needs no scope and cannot fault. */
    const struct expr *only = node->keys + 1;
    const struct value *value = NULL;
    if (LIKELY(node->key_slot != NO_KEY_SLOT))
        value = &tuple->events[0]->values[node->key_slot];
    else if (node->keys->words == 2 && only->op == CODE_SLOT)
        value = &tuple->events[code_variable(only)]->values[only->detail];
    if (LIKELY(value && value_is_scalar(value))) {
        *key = hash_of_key(shard, value);
        return VERDICT_PASSED;
    }
    return hash_any_keys(shard, node, tuple, key);
}

static ALWAYS_INLINE bool hash_keys_or_skip(const struct shard *shard, struct node *node, const struct tuple *tuple,
                                            uint64_t *key)
{
    enum verdict verdict = hash_keys(shard, node, tuple, key);
    if (verdict == VERDICT_FAILED)
        tally(&state_of(shard, node)->skipped, 1);
    else if (verdict == VERDICT_FAULTED)
        note_loss(shard, node);
    return verdict == VERDICT_PASSED;
}

/* A tuple is listed by when it was made, which keeps the list in order. A probe drops one that has expired sooner. */
FLATTEN void feeder_take(struct shard *shard, struct node *feeder, const struct tuple *tuple)
{
    uint64_t key;
    if (shard->lateness <= feeder->within && hash_keys_or_skip(shard, feeder, tuple, &key))
        token_hold(shard, feeder, tuple, key);
}

/* A match whose key is unknown cannot be cancelled, so it waits in no bucket. Nor does one that is counted later. */
void pending_take(struct shard *shard, struct node *pending, const struct tuple *tuple)
{
    if (shard->lateness > pending->within)
        return;
    uint64_t key;
    enum verdict keyed = pending->host ? hash_keys(shard, pending, tuple, &key) : VERDICT_FAILED;
    struct token *token = keyed == VERDICT_PASSED   ? token_store(shard, pending, tuple, sizeof(struct timer), key)
                          : keyed == VERDICT_FAILED ? token_create(shard, pending, tuple, sizeof(struct timer))
                                                    : NULL;
    if (!token)
        return;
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
    shard->marks = (struct marks){node_lost_input(shard, pending, start, timer->due),
                                  outages_down_at(&shard->outages, nanos_add(start, pending->within))};
    shard->partition = token->entry.partition;
    nanos lost_at = pending->host ? state_of(shard, pending->host)->lost_at : 0;
    if (state->incomplete_until && nanos_add(start, pending->within) <= state->incomplete_until)
        note_limit(shard, pending, RULE_LIMIT_WORK);
    else if (lost_at && start <= lost_at)
        note_limit(shard, pending, RULE_LIMIT_EVALUATION);
    else if (outlet_is_live(&pending->outlet, GREATER(shard->generation, pending->outlet.since)))
        terminal_take(shard, pending->target, &tuple, NULL);
    shard->marks = (struct marks){0};
    token_drop(shard, pending, token);
}

static bool is_same_event(const struct held *a, const struct held *b)
{
    return a->sequence == b->sequence && event_id_equal(&a->id, &b->id);
}

/* False when the right side's one event is already on the left. */
static bool concatenate(const struct tuple *left, const struct tuple *right, struct tuple *both)
{
    struct held *last = right->events[0];
    for (unsigned i = 0; i < left->width; i++) {
        if (is_same_event(left->events[i], last))
            return false;
        both->events[i] = left->events[i];
    }
    both->events[left->width] = last;
    both->width = left->width + 1;
    both->generation = LESSER(left->generation, right->generation);
    return true;
}

static enum verdict test_pair(const struct shard *shard, struct node *node, const struct tuple *left,
                              const struct tuple *right, struct tuple *both)
{
    if (!concatenate(left, right, both) || both->generation < node->version)
        return VERDICT_FAILED;
    struct scope scope;
    scope_of_tuple(&scope, shard, both);
    return node_test(shard, node, &scope);
}

static void lookup_start(struct lookup *lookup, struct shard *shard, const struct tuple *probe, unsigned probe_at)
{
    lookup->shard = shard;
    lookup->scope.evaluator = shard->options.evaluator;
    for (unsigned i = 0; i < probe->width; i++)
        scope_bind(&lookup->scope, probe_at + i, probe->events[i]);
    lookup->held_at = probe_at ? 0 : probe->width;
}

/* One tuple on its way through one arm. */
struct probe {
    struct shard *shard;
    const struct node *arm;
    struct node *feeder;
    const struct tuple *tuple;
};

/* Whether no event from now on can join it. */
static ALWAYS_INLINE bool has_expired(const struct probe *probe, const struct tuple *stored)
{
    return tuple_deadline(stored, probe->feeder->within) < probe->shard->now ||
           (UNLIKELY(probe->feeder->has_cutoffs) && tuple_is_cut_off(probe->shard, probe->feeder, stored));
}

static ALWAYS_INLINE bool joins(const struct probe *probe, const struct tuple *stored, struct tuple *both)
{
    bool from_left = probe->arm->probes_from_left;
    return test_pair(probe->shard, probe->arm->target, from_left ? probe->tuple : stored,
                     from_left ? stored : probe->tuple, both) == VERDICT_PASSED;
}

/* False once the join has run out of work. */
static ALWAYS_INLINE bool offer(const struct probe *probe, const struct tuple *stored)
{
    struct tuple both;
    if (!work_step(probe->shard, probe->arm->target, 1))
        return false;
    if (joins(probe, stored, &both))
        emit_tuple(probe->shard, probe->arm->target, &both);
    return true;
}

static NO_INLINE void join_list(const struct probe *probe, struct bucket *bucket)
{
    for (struct token *token = bucket->tokens, *next; token; token = next) {
        struct tuple stored;
        token_read(probe->feeder, token, &stored);
        next = token->next;
        if (has_expired(probe, &stored))
            token_drop(probe->shard, probe->feeder, token);
        else if (offer(probe, &stored))
            next = token->next; /* a deeper probe of this bucket may have dropped the one before */
        else
            return;
    }
}

/* The same where both sides are single events, as in every rule's first join. */
static ALWAYS_INLINE void join_pairs(struct shard *shard, const struct node *arm, struct bucket *bucket,
                                     struct held *event)
{
    struct node *join = arm->target, *feeder = bucket->feeder;
    unsigned held_at = arm->probes_from_left;
    struct scope scope;
    scope.evaluator = shard->options.evaluator;
    scope_bind(&scope, !held_at, event);
    for (struct token *token = bucket->tokens, *next; token; token = next) {
        struct held *held = token->events[0];
        next = token->next;
        if (UNLIKELY(nanos_add(held->time, feeder->within) < shard->now)) {
            token_drop(shard, feeder, token);
            continue;
        }
        if (!work_step(shard, join, 1))
            return;
        scope_bind(&scope, held_at, held);
        if (is_same_event(held, event) || held->generation < join->version || !node_tests_pass(shard, join, &scope))
            continue;
        struct tuple both;
        both.events[held_at] = held, both.events[!held_at] = event;
        both.width = 2;
        both.generation = LESSER(held->generation, event->generation);
        emit_tuple(shard, join, &both);
        next = token->next;
    }
}

struct probe_lookup {
    struct lookup lookup;
    const struct probe *probe;
};

static bool completes_match(const struct lookup *lookup, const struct token *token)
{
    const struct probe *probe = ((const struct probe_lookup *)lookup)->probe;
    struct tuple stored, both;
    token_read(probe->feeder, token, &stored);
    struct node *terminal = probe->arm->target->target;
    return !has_expired(probe, &stored) && joins(probe, &stored, &both) && terminal_accepts(terminal, &both) &&
           (!terminal->terminal.queues || queue_would_match(probe->shard, terminal, &both));
}

static NO_INLINE void join_indexed(const struct probe *probe, struct bucket *bucket)
{
    struct node *join = probe->arm->target;
    struct probe_lookup search = {
        {.searcher = probe->arm, .payer = join, .terminal = join->target, .matches = completes_match}, probe};
    lookup_start(&search.lookup, probe->shard, probe->tuple, probe->arm->probes_from_left ? 0 : probe->feeder->width);
    struct found found = lookup_run(&search.lookup, bucket);

    /* Expired tokens go first, or a deeper probe could free one that is still to come here. */
    struct tuple stored;
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        token_read(probe->feeder, found.tokens[i], &stored);
        if (has_expired(probe, &stored))
            token_drop(probe->shard, probe->feeder, found.tokens[i]);
        else
            found.tokens[kept++] = found.tokens[i];
    }
    for (size_t i = 0; i < kept; i++) {
        token_read(probe->feeder, found.tokens[i], &stored);
        if (!offer(probe, &stored))
            break;
    }
    found_release(probe->shard, &found);
}

static void join_family(struct shard *shard, struct node *family, struct bucket *bucket, const struct tuple *tuple);

/* Each join pays for its own way through the bucket, so one that runs out of work holds up no other. */
static ALWAYS_INLINE void join_arm(struct shard *shard, struct node *arm, struct bucket *bucket,
                                   const struct tuple *tuple)
{
    if (!node_sees(shard, arm->target, tuple->generation))
        return;
    if (UNLIKELY(arm->outlet.kind == OUTLET_FAMILY))
        join_family(shard, arm, bucket, tuple);
    else if (UNLIKELY(bucket->is_indexed))
        join_indexed(&(struct probe){shard, arm, bucket->feeder, tuple}, bucket);
    else if (arm->target->width == 2 && !bucket->feeder->has_cutoffs)
        join_pairs(shard, arm, bucket, tuple->events[0]);
    else
        join_list(&(struct probe){shard, arm, bucket->feeder, tuple}, bucket);
}

static void join_bucket(struct shard *shard, struct node *guest, struct bucket *bucket, const struct tuple *tuple)
{
    CHAIN_EACH (outlet, &guest->outlets)
        join_arm(shard, node_of(outlet), bucket, tuple);
}

static NO_INLINE void join_family(struct shard *shard, struct node *family, struct bucket *bucket,
                                  const struct tuple *tuple)
{
    const struct family_table *table = family_table(family);
    if (!table) {
        join_bucket(shard, family, bucket, tuple);
        return;
    }
    struct lookup lookup;
    lookup_start(&lookup, shard, tuple, family->probes_from_left ? 0 : bucket->feeder->width);
    struct members_found found = family_search(shard, family, table, &lookup.scope, bucket);
    for (size_t i = 0; i < found.count; i++)
        join_arm(shard, found.members[i], bucket, tuple);
    members_release(shard, &found);
}

/* A match goes too when it is not known whether the event cancels it. False once the work has run out. */
static bool try_to_cancel(struct shard *shard, struct node *pending, struct token *token, const struct tuple *event)
{
    if (!work_step(shard, pending, 1))
        return false;
    struct tuple stored, both;
    token_read(pending, token, &stored);
    if (test_pair(shard, pending, &stored, event, &both) != VERDICT_FAILED)
        token_drop(shard, pending, token);
    return true;
}

static NO_INLINE bool cancel_indexed(struct shard *shard, struct bucket *bucket, const struct tuple *event)
{
    struct node *pending = bucket->feeder;
    struct lookup lookup = {.searcher = pending, .payer = pending};
    lookup_start(&lookup, shard, event, pending->width);
    struct found found = lookup_run(&lookup, bucket);
    for (size_t i = 0; found.is_whole && i < found.count; i++)
        found.is_whole = try_to_cancel(shard, pending, found.tokens[i], event);
    found_release(shard, &found);
    return found.is_whole;
}

static NO_INLINE bool cancel_listed(struct shard *shard, struct bucket *bucket, const struct tuple *event)
{
    for (struct token *token = bucket->tokens, *next; token; token = next) {
        next = token->next;
        if (!try_to_cancel(shard, bucket->feeder, token, event))
            return false;
    }
    return true;
}

static void visit_bucket(struct shard *shard, struct node *guest, struct bucket *bucket, const struct tuple *probe)
{
    if (bucket->feeder->outlet.kind != OUTLET_PENDING)
        join_bucket(shard, guest, bucket, probe);
    else if (!(bucket->is_indexed ? cancel_indexed : cancel_listed)(shard, bucket, probe))
        note_incomplete(shard, guest, nanos_add(shard->now, guest->within));
}

FLATTEN void prober_take(struct shard *shard, struct node *prober, const struct tuple *tuple)
{
    uint64_t key;
    if (!hash_keys_or_skip(shard, prober, tuple, &key))
        return;
    struct bucket *bucket = (struct bucket *)records_find(&shard->records, store_host(prober), key);
    for (; bucket; bucket = bucket_leave(shard, bucket)) {
        bucket->visitors++;
        if (shard->lateness <= bucket->feeder->within && outlet_is_live(&bucket->feeder->outlet, shard->generation))
            visit_bucket(shard, prober->host ? prober : bucket->feeder, bucket, tuple);
    }
}
