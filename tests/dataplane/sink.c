/* A match that a helper encodes reaches each subscriber as it would from the lane alone. */
#include "base/bytes.h"
#include "base/events/labels.h"
#include "base/scope.h"
#include "dataplane/core/core.h"

#include <criterion/criterion.h>

static struct buffer sent;

static void note_datagram(UNUSED struct port_queue *queue, UNUSED const struct endpoint *to,
                          UNUSED struct neighbour *next_hop, struct text payload)
{
    bytes_put_text(&sent, payload);
}

static struct notification sample(struct text name)
{
    static const struct event_id event = {7, 2, 1};
    static const uint64_t identity = 99;
    static struct member members[2], label;
    static struct value items[2], labels;
    items[0] = value_int(-3), items[1] = value_string(TEXT("\"x\""));
    members[0] = member_of(TEXT("e.name"), value_string(name));
    members[1] = member_of(TEXT("list"), value_list(items, 2));
    label = member_of(TEXT("team"), value_string(TEXT("ops")));
    labels = value_object(&label, 1);
    return (struct notification){TEXT("hot"), 5, 3, NULL, 12 * SECOND, &event, &identity, 1, value_object(members, 2),
                                 &labels};
}

Test(sink, sends_what_a_helper_encoded_to_those_who_subscribe_by_then)
{
    static const struct port_methods port = {.send = note_datagram};
    static struct dataplane dataplane;
    static struct core_counters counters;
    static char scratch[CORE_SCRATCH_BYTES];
    static CACHE_ALIGNED char room[4 * CORE_ENCODED_BYTES];
    static struct core core = {&dataplane, .port = &port, .counters = &counters, .scratch = scratch};
    core.latency_meter = (struct latency_meter){&counters.meters, &core.clock};
    cr_assert(arena_init(&core.read_back_values, CORE_ENCODED_BYTES * MATCH_RECORD_EXPANSION, IGNORE_ERROR));
    struct pipeline_sink sink = core_sink(&core);

    _Atomic uint64_t sequence = 0;
    SCOPED(buffer) selector = {0};
    cr_assert(selector_add(&selector, TEXT("team"), TEXT("ops"), IGNORE_ERROR));
    struct subscriber json = {1, .encoding = ENCODING_JSON, .sequence = &sequence, .labels = buffer_text(&selector)};
    struct subscriber acl = {2, .encoding = ENCODING_ACL, .sequence = &sequence};
    struct subscriber_entry last = {.subscriber = &json}, middle = {5, &last, &acl}, first = {5, &middle, &json};
    struct subscriber_entry *const lists[] = {NULL, &last, &middle, &first};
    for (size_t way = 0; way < 2 * COUNT_OF(lists); way++) {
        struct notification match = sample(TEXT("caf\xc3\xa9"));
        struct buffer encoded = buffer_fixed(room, sizeof room);
        match.tag = lists[way % 2];
        cr_assert(sink.encode(&core, &match, &encoded) && !encoded.failed);
        match.tag = lists[way / 2];
        sequence = 0;
        sink.notify(&core, &match);
        size_t length = sent.length;
        sequence = 0;
        sink.send(&core, match.tag, buffer_text(&encoded));
        cr_assert(sequence == way / 2 && sent.length == 2 * length, "way %zu", way);
        cr_assert(!length || memcmp(sent.data, sent.data + length, length) == 0, "way %zu", way);
        buffer_free(&sent);
    }

    struct notification match = sample(TEXT("short"));
    match.tag = &first;
    cr_assert_not(sink.encode(&core, &match, &(struct buffer){room, 0, sizeof room, true}));
    match = sample((struct text){memset(scratch, 'x', CORE_ENCODED_BYTES), CORE_ENCODED_BYTES});
    cr_assert_not(sink.encode(&core, &match, &(struct buffer){room, 0, sizeof room, true}));
    arena_destroy(&core.read_back_values);
}

Test(sink, only_matches_of_one_event_share_its_json)
{
    static struct json_last_event last;
    static char long_text[sizeof last.json];
    memset(long_text, 'x', sizeof long_text);
    struct event_id id = {7, 2, 1};
    struct member attribute, whole = member_of(TEXT("e"), value_object(&attribute, 1));
    struct notification match = {TEXT("all"), .events = &id, .event_count = 1, .data = value_object(&whole, 1),
                                 .is_one_event = true};
    /* Each event lies where the last did. The last two are emitted, and so have the id of the one before. */
    const struct text texts[] = {TEXT("a"), {long_text, sizeof long_text}, TEXT("b"), TEXT("c"), TEXT("d")};
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
        attribute = member_of(TEXT("s"), value_string(texts[i / 2]));
        id.index = (uint16_t)LESSER(i / 2, 2);
        match.known_id = i / 2 > 2 ? &(struct match_id){0} : NULL;
        SCOPED(buffer) shared = {0}, alone = {0};
        json_begin_match(&shared, &match, &last);
        json_begin_match(&alone, &match, NULL);
        cr_assert(text_equal(buffer_text(&shared), buffer_text(&alone)), "match %zu", i);
    }
    cr_assert(text_equal((struct text){last.json, last.length}, TEXT("{\"s\":\"b\"}")));
}
