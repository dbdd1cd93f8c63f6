#include "ctl/cluster/relay.h"

#include "base/vector.h"
#include "ctl/delivery/match_output.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#define REVIEW_PERIOD (200 * MILLISECOND)
#define SAVE_PERIOD SECOND
/* A match that is read within this of being made shows that the node is in touch. One older than the next is no news.
 */
#define FRESH_FOR SECOND
#define STALE_AFTER (60 * SECOND)

/* A subscription that this node delivers, and a number: the cursor last saved, or the sequence last sent. */
struct duty {
    uint64_t id, number;
};

typedef VECTOR(struct duty) duty_list;

struct relay {
    struct daemon *daemon;
    const struct fabric *fabric;
    struct task task;
    int socket;
    _Atomic uint64_t sent, not_sent;

    pthread_mutex_t reviewing; /* taken after `changing` and before `state` */
    duty_list pushes;

    /* The mirror's thread's. */
    duty_list stand_ins;
    struct buffer datagram;
};

static struct duty *find_duty(const duty_list *duties, uint64_t id)
{
    for (size_t i = 0; i < duties->count; i++)
        if (duties->items[i].id == id)
            return &duties->items[i];
    return NULL;
}

static bool falls_to_this_node(const struct relay *relay, const struct members *members,
                               const struct stored_subscription *subscription)
{
    uint8_t own = relay->fabric->number;
    const struct member_state *home = &members->of[subscription->node];
    if (subscription_has_expired(subscription, clock_wall()))
        return false;
    /* A stand-in may be moving the cursor on, so this node will read it afresh. */
    if (target_kind_of(subscription->target) == TARGET_HTTP &&
        cluster_away_until(relay->daemon->cluster) == NANOS_MAX && !target_is_loopback(subscription->target))
        return false;
    if (subscription->node == own || !home->number || home->presence == PRESENCE_UP)
        return subscription->node == own;
    return !target_is_loopback(subscription->target) && members_choose(members, subscription->id) == own;
}

/* ---- http:// ---- */

struct cursor_key {
    char text[32];
};

static struct cursor_key key_of(uint64_t id)
{
    struct cursor_key key;
    snprintf(key.text, sizeof key.text, "cursor.%" PRIu64, id);
    return key;
}

static bool take_up_push(struct relay *relay, const struct stored_subscription *subscription)
{
    const struct fabric *fabric = relay->fabric;
    struct bus_message saved = {0};
    struct error error;
    enum bus_result result = bus_get_last(fabric->bus, &fabric->state, key_of(subscription->id).text, &saved, &error);
    struct fields in = {buffer_text(&saved.data)};
    uint64_t cursor = field_get_number(&in) == CLUSTER_FIRST_FORMAT ? field_get_number(&in) : subscription->start;
    buffer_free(&saved.data);
    return result != BUS_FAILED && VECTOR_RESERVE(&relay->pushes, 1) &&
           pusher_add(relay->daemon->pusher, subscription, cursor, &error) &&
           VECTOR_ADD(&relay->pushes, (struct duty){subscription->id, cursor});
}

static bool save_cursor(struct relay *relay, struct duty *push)
{
    const struct fabric *fabric = relay->fabric;
    struct push_status status = pusher_status(relay->daemon->pusher, push->id);
    if (!status.is_known || status.cursor == push->number)
        return true;
    char room[32];
    struct buffer record = buffer_fixed(room, sizeof room);
    struct error error;
    field_put_number(&record, CLUSTER_FIRST_FORMAT);
    field_put_number(&record, status.cursor);
    if (bus_append(fabric->bus, &fabric->state, key_of(push->id).text, buffer_text(&record), UNGUARDED,
                   &(struct bus_receipt){0}, &error) != BUS_OK)
        return false;
    push->number = status.cursor;
    return true;
}

static void save_cursors(struct relay *relay)
{
    pthread_mutex_lock(&relay->reviewing);
    for (size_t i = 0; i < relay->pushes.count && save_cursor(relay, &relay->pushes.items[i]); i++)
        continue;
    pthread_mutex_unlock(&relay->reviewing);
}

/* Gives up the pushes that no longer fall to this node. Returns a copy of one that it should take up, or NULL. */
static struct stored_subscription *compare_duties(struct relay *relay, const struct members *members)
{
    struct daemon *daemon = relay->daemon;
    struct stored_subscription *wanted = NULL;
    const struct stored_subscription *subscription;
    pthread_rwlock_rdlock(&daemon->registry->state);
    for (size_t i = relay->pushes.count; i--;) {
        subscription = subscription_find(&daemon->registry->subscriptions, relay->pushes.items[i].id);
        if (subscription && falls_to_this_node(relay, members, subscription))
            continue;
        pusher_give_up(daemon->pusher, relay->pushes.items[i].id);
        relay->pushes.items[i] = relay->pushes.items[--relay->pushes.count];
    }
    TABLE_EACH (subscription, &daemon->registry->subscriptions)
        if (!wanted && target_kind_of(subscription->target) == TARGET_HTTP &&
            falls_to_this_node(relay, members, subscription) && !find_duty(&relay->pushes, subscription->id))
            wanted = subscription_copy(subscription);
    pthread_rwlock_unlock(&daemon->registry->state);
    return wanted;
}

void relay_review(struct relay *relay)
{
    /* Until then, this node may know subscriptions that have long since ended or moved. */
    if (!relay->task.started || !config_confirmed(cluster_config(relay->daemon->cluster)))
        return;
    struct members *members = cluster_members(relay->daemon->cluster);
    pthread_mutex_lock(&relay->reviewing);
    for (bool going = members; going;) {
        struct stored_subscription *wanted = compare_duties(relay, members);
        going = wanted && take_up_push(relay, wanted);
        free(wanted);
    }
    pthread_mutex_unlock(&relay->reviewing);
    free(members);
}

static void *run_relay(void *argument)
{
    struct relay *relay = argument;
    for (nanos next_save = 0; !relay->task.stopping; pause_for(REVIEW_PERIOD)) {
        relay_review(relay);
        if (clock_monotonic() < next_save)
            continue;
        save_cursors(relay);
        next_save = clock_monotonic() + SAVE_PERIOD;
    }
    save_cursors(relay);
    return NULL;
}

/* ---- udp:// ---- */

struct news {
    uint64_t position;
    const struct output_match *matches;
    size_t count;
};

static bool is_owed(const struct relay *relay, const struct stored_subscription *subscription, const struct news *news,
                    size_t index)
{
    const struct output_match *match = &news->matches[index];
    bool was_sent = subscription->node == relay->fabric->number && match->node == subscription->node;
    return !was_sent && news->position + index >= subscription->start &&
           subscription_wants(subscription, &match->stored);
}

/* The number before the first of `count`. At home they are the dataplane's, so that the subscriber sees one run. */
static uint64_t take_sequences(struct relay *relay, const struct stored_subscription *subscription, uint64_t count)
{
    struct link *link = relay->daemon->registry->link;
    struct error error;
    uint64_t last = 0;
    if (subscription->node == relay->fabric->number && link &&
        link_take_sequences(link, subscription->id, count, &last, &error))
        return last;
    struct duty *duty = find_duty(&relay->stand_ins, subscription->id);
    if (!duty && relay->stand_ins.count >= SUBSCRIPTIONS_MAX)
        relay->stand_ins.count = 0;
    if (duty)
        last = (duty->number += count) - count;
    else
        (void)VECTOR_ADD(&relay->stand_ins, (struct duty){subscription->id, count});
    return last;
}

/* What was made while this node was away may have been sent by another. */
static nanos oldest_to_send(const struct relay *relay, const struct stored_subscription *subscription)
{
    nanos now = clock_wall(), away_until = cluster_away_until(relay->daemon->cluster);
    bool was_away = away_until > now - STALE_AFTER && !target_is_loopback(subscription->target);
    return was_away ? LESSER(away_until, now - FRESH_FOR) : now - STALE_AFTER;
}

/* One that is not sent still takes a sequence number, so that the subscriber sees the gap. */
static void send_news(struct relay *relay, const struct stored_subscription *subscription, const struct news *news)
{
    struct error error;
    uint64_t owed = 0;
    for (size_t i = 0; i < news->count; i++)
        owed += is_owed(relay, subscription, news, i);
    if (!owed || !subscription_allowed(subscription, relay->daemon->registry->targets.allowed, &error))
        return;
    struct notification_extras extras = {subscription->id, take_sequences(relay, subscription, owed)};
    nanos oldest = oldest_to_send(relay, subscription);
    struct sockaddr_in to = {AF_INET, htons(target_udp_port(subscription->target)), {htonl(subscription->address)}};
    for (size_t i = 0; i < news->count; i++) {
        if (!is_owed(relay, subscription, news, i))
            continue;
        extras.sequence++;
        buffer_clear(&relay->datagram);
        bool sent = news->matches[i].made >= oldest &&
                    match_encode(&relay->datagram, subscription_encoding(subscription), &news->matches[i].stored,
                                 &extras, &error) &&
                    sendto(relay->socket, relay->datagram.data, relay->datagram.length, MSG_DONTWAIT,
                           (const struct sockaddr *)&to, sizeof to) >= 0;
        ++*(sent ? &relay->sent : &relay->not_sent);
    }
}

void relay_announce(struct relay *relay, uint64_t position, const struct output_match *matches, size_t count)
{
    struct daemon *daemon = relay->daemon;
    struct members *members = NULL;
    const struct stored_subscription *subscription;
    pthread_rwlock_rdlock(&daemon->registry->state);
    TABLE_EACH (subscription, &daemon->registry->subscriptions) {
        if (target_kind_of(subscription->target) != TARGET_UDP)
            continue;
        members = members ? members : cluster_members(daemon->cluster);
        if (members && falls_to_this_node(relay, members, subscription))
            send_news(relay, subscription, &(struct news){position, matches, count});
    }
    pthread_rwlock_unlock(&daemon->registry->state);
    free(members);
}

struct relay_stats relay_stats(const struct relay *relay)
{
    return (struct relay_stats){relay->sent, relay->not_sent};
}

struct relay *relay_create(struct daemon *daemon, struct error *error)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct relay *relay = fd < 0 ? NULL : malloc(sizeof *relay);
    if (relay) {
        *relay = (struct relay){daemon, cluster_fabric(daemon->cluster), .socket = fd,
                                .reviewing = PTHREAD_MUTEX_INITIALIZER};
        return relay;
    }
    error_format(error, 0, "cannot make a UDP socket: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

bool relay_start(struct relay *relay, struct error *error)
{
    return task_start(&relay->task, "relay", run_relay, relay, error);
}

void relay_stop(struct relay *relay)
{
    task_stop(&relay->task);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    close(relay->socket);
    free(relay->pushes.items);
    free(relay->stand_ins.items);
    buffer_free(&relay->datagram);
    free(relay);
}
