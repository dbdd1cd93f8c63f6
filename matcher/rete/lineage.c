#include "matcher/rete/lineage.h"

/* An emitted event stands in the hash by the id of the match that made it. */
static struct match_id identify(const struct notification *match, const struct lineage *const *lineages,
                                bool closes_window)
{
    struct event_id events[RULE_MAX_VARIABLES];
    uint64_t identities[RULE_MAX_VARIABLES];
    for (uint32_t i = 0; i < match->event_count; i++) {
        _Static_assert(sizeof *events == sizeof lineages[i]->match, "a match's id takes the place of an event's");
        memcpy(&events[i], lineages[i] ? (const void *)&lineages[i]->match : &match->events[i], sizeof *events);
        identities[i] = lineages[i] ? 0 : match->identities[i];
    }
    struct match_id id = notification_id(&(struct notification){.rule_id = match->rule_id,
                                                                .rule_version = match->rule_version,
                                                                .events = events,
                                                                .identities = identities,
                                                                .event_count = match->event_count});
    if (!closes_window)
        return id;
    XXH128_hash_t timed = XXH3_128bits_withSeed(&id, sizeof id, (uint64_t)match->time);
    return (struct match_id){timed.high64, timed.low64};
}

void lineage_trace(struct notification *match, const struct lineage *const *lineages, bool closes_window,
                   struct traced_match *traced)
{
    traced->id = identify(match, lineages, closes_window);
    uint32_t count = 0;
    for (uint32_t i = 0; i < match->event_count; i++) {
        const struct lineage *lineage = lineages[i];
        if (!lineage) {
            traced->events[count++] = match->events[i];
            continue;
        }
        for (uint32_t j = 0; j < lineage->event_count; j++)
            traced->events[count++] = lineage->events[j];
        match->gap |= lineage->gap;
    }
    match->events = traced->events;
    match->event_count = count;
    match->identities = NULL;
    match->known_id = &traced->id;
}

void lineage_put(struct buffer *out, const struct lineage *lineage)
{
    bytes_put_u64(out, lineage->rank);
    bytes_put_u64(out, lineage->match.high);
    bytes_put_u64(out, lineage->match.low);
    bytes_put_u64(out, lineage->gap);
    bytes_put_u64(out, lineage->event_count);
    for (uint32_t i = 0; i < lineage->event_count; i++)
        bytes_put_event_id(out, &lineage->events[i]);
}

static void take_head(struct byte_reader *in, struct lineage *head)
{
    *head = (struct lineage){.rank = bytes_get_u64(in)};
    head->match.high = bytes_get_u64(in);
    head->match.low = bytes_get_u64(in);
    head->gap = bytes_get_u64(in);
    uint64_t count = bytes_get_u64(in);
    in->failed |= !count || count > CHAIN_MAX_EVENTS;
    head->event_count = in->failed ? 0 : (uint32_t)count;
}

uint64_t lineage_saved_rank(struct text saved)
{
    return saved.length ? bytes_get_u64(&(struct byte_reader){saved}) : 0;
}

struct match_id lineage_saved_match(struct text saved)
{
    struct lineage head;
    take_head(&(struct byte_reader){saved}, &head);
    return head.match;
}

unsigned lineage_saved_events(struct text saved, struct event_id events[static CHAIN_MAX_EVENTS])
{
    struct byte_reader in = {saved};
    struct lineage head;
    take_head(&in, &head);
    for (unsigned i = 0; i < head.event_count; i++)
        events[i] = bytes_get_event_id(&in);
    return head.event_count;
}

const struct lineage *lineage_take(struct byte_reader *in)
{
    struct lineage head;
    take_head(in, &head);
    struct lineage *lineage = in->failed ? NULL : bytes_allocate(in, lineage_size(&head));
    if (!lineage)
        return NULL;
    *lineage = head;
    for (uint32_t i = 0; i < head.event_count; i++)
        lineage->events[i] = bytes_get_event_id(in);
    return lineage;
}
