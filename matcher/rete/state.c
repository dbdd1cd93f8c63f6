#include "matcher/rete/state.h"

void note_limit(const struct shard *shard, const struct node *node, enum rule_limit limit)
{
    tally(&state_of(shard, node)->limited[limit], 1);
    tally(shard->options.sink->limit_drops, 1);
    if (node->stage)
        note_missed_emission(shard, node, shard->now);
}

enum verdict node_evaluate_tests(const struct shard *shard, struct node *node, const struct scope *scope)
{
    bool passed = node_may_run(shard, node) && eval_all(scope, node->tests);
    return note_fault(shard, node) ? VERDICT_FAULTED : passed ? VERDICT_PASSED : VERDICT_FAILED;
}

void note_late(const struct shard *shard, const struct node *node)
{
    tally(&state_of(shard, node)->late, 1);
    tally(shard->options.sink->late_drops, 1);
}

void note_loss_until(const struct shard *shard, const struct node *node, nanos until)
{
    struct node_state *state = state_of(shard, node);
    if (shard->snapshot)
        snapshot_keep_silence(shard, state);
    if (!state->lost_at || until > state->lost_at)
        state->lost_at = until ? until : 1;
    if (node->stage)
        note_missed_emission(shard, node, until);
}

void note_loss(const struct shard *shard, const struct node *node)
{
    note_loss_until(shard, node, shard->now);
}

bool node_lost_input(const struct shard *shard, const struct node *node, nanos start, nanos end)
{
    return UNLIKELY(shard->outages.losses.count) &&
           outages_lost_input(&shard->outages, nanos_add(start, -node_feed_reach(shard, node)), end);
}

void note_incomplete(const struct shard *shard, const struct node *node, nanos until)
{
    if (shard->snapshot)
        snapshot_keep_silence(shard, state_of(shard, node));
    state_of(shard, node)->incomplete_until = until | 1; /* 0 means never */
}

uint64_t key_hash_of_value(const struct value *value)
{
    return value_hash(value);
}

static bool spell_key_part(struct buffer *out, const struct value *value, uint64_t *hash)
{
    if (!value_is_scalar(value))
        return false;
    struct key_part head = {value->kind, value->kind == VALUE_STRING ? value->length : value->integer};
    int64_t whole;
    if (value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole))
        head.kind = VALUE_INT, head.word = whole;
    buffer_add(out, &head, sizeof head);
    if (value->kind == VALUE_STRING)
        buffer_add_text(out, value_text(value));
    *hash = key_hash_add(*hash, value);
    return true;
}

struct value key_first_value(struct key key)
{
    struct key_part head;
    memcpy(&head, key.bytes.data, sizeof head);
    if (head.kind == VALUE_STRING)
        return value_string((struct text){key.bytes.data + sizeof head, (size_t)head.word});
    return (struct value){.kind = head.kind, .integer = head.word};
}

static bool finish_key(struct shard *shard, struct key *key)
{
    key->bytes = buffer_text(&shard->key_room);
    shard->options.evaluator->faulted |= shard->key_room.failed;
    return !shard->key_room.failed;
}

bool key_of_value(struct shard *shard, const struct value *value, struct key *key)
{
    buffer_clear(&shard->key_room);
    key->hash = 0;
    return spell_key_part(&shard->key_room, value, &key->hash) && finish_key(shard, key);
}

bool key_of_list(struct shard *shard, const struct scope *scope, const struct expr *list, struct key *key)
{
    size_t mark = scope->evaluator->scratch.used;
    buffer_clear(&shard->key_room);
    key->hash = 0;
    OPERAND_EACH (part, list) {
        struct value value = eval_value(scope, part);
        bool known = spell_key_part(&shard->key_room, &value, &key->hash);
        arena_rewind(&scope->evaluator->scratch, mark);
        if (!known) {
            evaluator_want_one(scope->evaluator, &value);
            return false;
        }
    }
    return finish_key(shard, key);
}

static struct held *copy_arriving(struct shard *shard, struct arriving *arriving)
{
    size_t lineage = lineage_size(arriving->lineage);
    struct held *copy = pool_alloc(&shard->pool, sizeof *copy + lineage + row_copy_size(arriving->row));
    if (!copy)
        return NULL;
    char *room = (char *)(copy + 1) + lineage;
    *copy = arriving->held;
    if (UNLIKELY(lineage))
        memcpy(copy + 1, arriving->lineage, lineage);
    copy->values = row_copy(arriving->row, &room);
    copy->references = 1; /* the arrival's own, until it has been matched */
    copy->arriving = false;
    copy->size = (uint32_t)pool_block_size(&shard->pool, copy);
    return copy;
}

struct held *held_retain(struct shard *shard, struct held *event)
{
    if (event->arriving) {
        struct arriving *arriving = (struct arriving *)event;
        if (!arriving->copy)
            arriving->copy = copy_arriving(shard, arriving);
        event = arriving->copy;
    }
    if (event)
        event->references++;
    return event;
}
