#include "ctl/recovery/past_matches.h"

#include "base/bytes.h"
#include "base/events/match_record.h"
#include "base/fields.h"

static uint64_t key_of(const struct past_matches *past, size_t edit, const struct event_id *events, size_t count,
                       nanos time)
{
    const struct rule_install *rule = &past->edits->rules.items[edit].versions.after;
    return match_key(rule->program, rule->id, events, count, time);
}

static void note_waiting(void *context, size_t edit, const struct event_id *events, unsigned count, nanos start)
{
    struct past_matches *past = context;
    struct edited_rule *rule = &past->edits->rules.items[edit];
    rule->oldest_waiting = LESSER(rule->oldest_waiting, start);
    match_set_add(&past->waiting, key_of(past, edit, events, count, 0));
}

bool past_matches_note_waiting(struct past_matches *past, struct text held, nanos clock, struct error *error)
{
    past->knows_waiting = true;
    past->waiting_at = clock;
    return takeover_each_waiting(past->edits->takeover, held, note_waiting, past, error) &&
           (!past->waiting.failed || error_no_memory(error));
}

/* Only a replay can repeat a match, and without --since only a deadline can. */
static bool may_repeat(const struct past_matches *past, size_t edit)
{
    const struct rule_edit *versions = &past->edits->rules.items[edit].versions;
    return versions->before.program &&
           (past->edits->rules.items[edit].since != NANOS_MAX ||
            (version_waits(&versions->after) && takeover_outcome(past->edits->takeover, edit).rests_on_replay));
}

static const struct program *find_repeatable(const void *context, uint64_t rule)
{
    const struct past_matches *past = context;
    size_t edit = edits_find(past->edits, rule);
    return edit < past->edits->rules.count && may_repeat(past, edit)
               ? past->edits->rules.items[edit].versions.after.program
               : NULL;
}

bool past_matches_read_store(struct past_matches *past, struct error *error)
{
    for (size_t i = 0; i < past->edits->rules.count; i++)
        if (may_repeat(past, i))
            return match_set_read_store(&past->sent, past->edits->store, find_repeatable, past, error);
    return true;
}

static bool is_owed(const struct past_matches *past, size_t edit, const struct notification *match, uint64_t key)
{
    if (match->time >= past->edits->rules.items[edit].since || past->edits->rules.items[edit].misses_held)
        return true;
    const struct rule_edit *versions = &past->edits->rules.items[edit].versions;
    return past->knows_waiting && version_waits(&versions->after) && may_repeat(past, edit) &&
           (match->time >= past->waiting_at || match_set_has(&past->waiting, key));
}

void past_matches_take(struct past_matches *past, const struct notification *match)
{
    size_t edit = edits_find(past->edits, match->rule_id & ~OLD_VERSION_ID);
    uint64_t key = key_of(past, edit, match->events, match->event_count, match->time);
    if (match->rule_id & OLD_VERSION_ID) {
        if (past->edits->rules.items[edit].versions.before.program->emit_only || !past->sent.has_oldest ||
            match->time <= past->sent.oldest)
            match_set_add(&past->sent, key);
        return;
    }
    if (!is_owed(past, edit, match, key))
        return;
    if (match_set_has(&past->sent, key)) {
        past->repeats++;
    } else if (past->found.length <= PAST_MATCHES_MAX_BYTES) {
        buffer_clear(&past->record);
        match_record_write(&past->record, match);
        PUT_FIELDS(&past->found, edit, key, match->time, buffer_text(&past->record));
        past->found.failed |= past->record.failed;
    }
}

bool past_matches_store(struct past_matches *past, nanos clock, struct store_batch *batch, struct error *error)
{
    for (struct byte_reader fields = {buffer_text(&past->found)}; fields.rest.length && !past->found.failed;) {
        size_t edit = bytes_get_varint(&fields);
        uint64_t key = bytes_get_varint(&fields);
        nanos time = (nanos)bytes_get_varint(&fields);
        const struct edited_rule *rule = &past->edits->rules.items[edit];
        struct stored_notification match = {rule->id, rule->versions.after.version, rule->owner,
                                            bytes_get_text(&fields)};
        if (rule->misses_held && time < rule->since && time <= clock)
            continue; /* the old version has had its event */
        if (match_set_has(&past->sent, key)) {
            past->repeats++;
            continue;
        }
        store_add_notification(batch, &match);
        past->stored++;
        if (version_waits(&rule->versions.after) && may_repeat(past, edit))
            match_set_add(&past->sent, key);
    }
    bool stored = !past->found.failed && !past->sent.failed;
    buffer_free(&past->found);
    return stored || error_no_memory(error);
}

bool past_matches_was_sent(void *context, size_t edit, const struct event_id *events, unsigned count)
{
    const struct past_matches *past = context;
    return past->sent.keys.count && match_set_has(&past->sent, key_of(past, edit, events, count, 0));
}

void past_matches_free(struct past_matches *past)
{
    table_free(&past->sent.keys);
    table_free(&past->waiting.keys);
    buffer_free(&past->found);
    buffer_free(&past->record);
}
