#include "dataplane/port/membership.h"

#include "codec/packet_inline.h"

#define ALL_ROUTERS 0xe0000002U
#define VERSION_3_ROUTERS 0xe0000016U
#define TENTH (100 * MILLISECOND)
#define VERSION_1_RESPONSE_TIME (10 * SECOND)

enum {
    OLD_QUERY_SIZE = 8,
    VERSION_3_QUERY_SIZE = 12,

    QUERY = 0x11,
    VERSION_1_REPORT = 0x12,
    VERSION_2_REPORT = 0x16,
    VERSION_2_LEAVE = 0x17,
    VERSION_3_REPORT = 0x22,

    MODE_IS_INCLUDE = 1,
    MODE_IS_EXCLUDE,
    CHANGE_TO_INCLUDE,
    CHANGE_TO_EXCLUDE,
    ALLOW_NEW_SOURCES,
    BLOCK_OLD_SOURCES,
};

enum occasion {
    JOINING,
    ANSWERING,
    LEAVING,
};

static struct membership_group *find_or_add(struct membership *membership, uint32_t address)
{
    for (unsigned i = 0; i < membership->group_count; i++)
        if (membership->groups[i].address == address)
            return &membership->groups[i];
    struct membership_group *group = &membership->groups[membership->group_count++];
    group->address = address;
    group->answer_at = NANOS_MAX;
    return group;
}

static void add_source(struct membership_group *group, uint32_t source)
{
    group->any_source |= !source;
    for (unsigned i = 0; i < group->source_count; i++)
        if (group->sources[i] == source)
            return;
    group->sources[group->source_count++] = source;
}

void membership_init(struct membership *membership, const struct dataplane_settings *settings, membership_send_fn *send,
                     void *context)
{
    *membership =
        (struct membership){send, context, settings->igmp_version ? settings->igmp_version : 3, NANOS_MIN, NANOS_MIN};
    for (unsigned i = 0; i < settings->listener_count; i++) {
        const struct listener *listener = &settings->listeners[i];
        uint32_t address = endpoint_compact(listener->endpoint).address;
        /* Every host is in the all-hosts group, so it is never reported. */
        if (endpoint_is_group(listener->endpoint) && address != IGMP_ALL_HOSTS)
            add_source(find_or_add(membership, address), endpoint_compact(listener->source).address);
    }
}

static nanos response_time(uint8_t code, unsigned version)
{
    if (version == 1)
        return VERSION_1_RESPONSE_TIME;
    if (version == 2 || code < 128)
        return code * TENTH;
    return ((nanos)((code & 15) | 16) << ((code >> 4 & 7) + 3)) * TENTH;
}

void membership_hear(struct membership *membership, struct text message, nanos now, uint64_t chance)
{
    const uint8_t *bytes = (const uint8_t *)message.data;
    if (bytes[0] != QUERY || (message.length > OLD_QUERY_SIZE && message.length < VERSION_3_QUERY_SIZE))
        return;
    unsigned version = message.length > OLD_QUERY_SIZE ? 3 : bytes[1] ? 2 : 1;
    uint32_t asked = version == 1 ? 0 : read32(bytes + 4);
    if (version < 3 && !asked)
        *(version == 1 ? &membership->version_1_until : &membership->version_2_until) = now + IGMP_OLD_QUERIER_TIMEOUT;
    /* Within half of the time allowed, so that a busy core is still in time. */
    nanos due = now + (nanos)(chance % (uint64_t)(response_time(bytes[1], version) / 2 + 1));
    for (unsigned i = 0; i < membership->group_count; i++) {
        struct membership_group *group = &membership->groups[i];
        nanos pending = group->answer_at;
        while ((!asked || asked == group->address) && due < pending &&
               !atomic_compare_exchange_weak(&group->answer_at, &pending, due))
            continue;
    }
}

static void send_words(struct membership *membership, uint32_t destination, uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = htobe32(words[i]);
    membership->send(membership->context, destination, (struct text){(const char *)words, count * sizeof *words});
}

/* A query about some sources gets the group's whole state too, which tells the router no less. */
static void report_in_version_3(struct membership *membership, const struct membership_group *group,
                                enum occasion occasion)
{
    static const uint32_t of_any_source[] = {CHANGE_TO_EXCLUDE, MODE_IS_EXCLUDE, CHANGE_TO_INCLUDE};
    static const uint32_t of_some_sources[] = {ALLOW_NEW_SOURCES, MODE_IS_INCLUDE, BLOCK_OLD_SOURCES};
    uint32_t record = (group->any_source ? of_any_source : of_some_sources)[occasion];
    uint32_t sources = group->any_source ? 0 : group->source_count, record_count = 1;
    uint32_t words[4 + DATAPLANE_MAX_LISTENERS] = {VERSION_3_REPORT << 24, record_count, record << 24 | sources,
                                                   group->address};
    memcpy(words + 4, group->sources, sources * sizeof *words);
    send_words(membership, VERSION_3_ROUTERS, words, 4 + sources);
}

static void report(struct membership *membership, const struct membership_group *group, enum occasion occasion,
                   nanos now)
{
    bool version_1 = now < membership->version_1_until;
    if (!version_1 && now >= membership->version_2_until && membership->newest_version == 3)
        report_in_version_3(membership, group, occasion);
    else if (occasion != LEAVING)
        send_words(membership, group->address,
                   (uint32_t[]){(version_1 ? VERSION_1_REPORT : VERSION_2_REPORT) << 24, group->address}, 2);
    else if (!version_1)
        send_words(membership, ALL_ROUTERS, (uint32_t[]){VERSION_2_LEAVE << 24, group->address}, 2);
}

void membership_join(struct membership *membership, nanos now)
{
    for (unsigned i = 0; i < membership->group_count; i++)
        report(membership, &membership->groups[i], JOINING, now);
}

void membership_answer(struct membership *membership, nanos now)
{
    for (unsigned i = 0; i < membership->group_count; i++) {
        struct membership_group *group = &membership->groups[i];
        if (group->answer_at > now)
            continue;
        group->answer_at = NANOS_MAX;
        report(membership, group, ANSWERING, now);
    }
}

void membership_leave(struct membership *membership, nanos now)
{
    for (unsigned i = 0; i < membership->group_count; i++)
        report(membership, &membership->groups[i], LEAVING, now);
}
