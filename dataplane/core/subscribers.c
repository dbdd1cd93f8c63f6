#include "dataplane/core/subscribers.h"

#include <stdlib.h>

static bool has_id(const void *item, const void *key)
{
    return ((const struct subscriber *)item)->id == *(const uint64_t *)key;
}

static bool is_for_rule(const void *item, const void *key)
{
    return ((const struct seat *)item)->rule == *(const uint64_t *)key;
}

struct subscriber *subscribers_find(const struct subscribers *subscribers, uint64_t id)
{
    return table_find(&subscribers->by_id, hash_word(id), has_id, &id);
}

static struct seat *first_seat(const struct subscribers *subscribers, bool all_rules, uint64_t rule)
{
    return all_rules ? subscribers->of_all_rules
                     : table_find(&subscribers->first_seats, hash_word(rule), is_for_rule, &rule);
}

/* Either seat may be NULL. Only a rule's very first seat can make the table grow, and so fail. */
static bool replace_first_seat(struct subscribers *subscribers, bool all_rules, uint64_t rule, struct seat *old,
                               struct seat *seat)
{
    if (all_rules) {
        subscribers->of_all_rules = seat;
        return true;
    }
    if (old)
        table_remove(&subscribers->first_seats, hash_word(rule), old);
    if (seat && !table_add(&subscribers->first_seats, hash_word(rule), seat))
        return false;
    ruleset_tag(subscribers->ruleset, rule, seat);
    return true;
}

static bool take_seat(struct subscribers *subscribers, struct subscriber *subscriber, uint64_t rule)
{
    struct seat *first = first_seat(subscribers, subscriber->all_rules, rule);
    if (first && first->subscriber == subscriber)
        return true; /* it names the rule twice */
    struct seat *seat = &subscriber->seats[subscriber->seat_count];
    *seat = (struct seat){first, subscriber, rule};
    if (!replace_first_seat(subscribers, subscriber->all_rules, rule, first, seat))
        return false;
    subscriber->seat_count++;
    return true;
}

/* NULL when the subscriber, which may be NULL, has none on the list. */
static struct seat *seat_of(const struct subscribers *subscribers, const struct subscriber *subscriber, uint64_t rule)
{
    struct seat *seat = subscriber ? first_seat(subscribers, subscriber->all_rules, rule) : NULL;
    while (seat && seat->subscriber != subscriber)
        seat = seat->next;
    return seat;
}

/* Puts `successor` where `seat` is, if that is on its list. */
static void relink(struct subscribers *subscribers, struct seat *seat, struct seat *successor)
{
    bool all_rules = seat->subscriber->all_rules;
    struct seat *before = first_seat(subscribers, all_rules, seat->rule);
    if (before == seat) {
        replace_first_seat(subscribers, all_rules, seat->rule, seat, successor);
        return;
    }
    while (before && before->next != seat)
        before = before->next;
    if (before)
        before->next = successor;
}

/* In one step, so that a core meets the old seat or the new one, and no match is doubled or lost. */
static void inherit_seat(struct subscribers *subscribers, struct subscriber *subscriber, struct seat *old)
{
    struct seat *seat = &subscriber->seats[subscriber->seat_count++];
    *seat = (struct seat){old->next, subscriber, old->rule};
    relink(subscribers, old, seat);
}

/* A core that is standing on a seat still finds its way on from there. */
static void leave_seats(struct subscribers *subscribers, struct subscriber *subscriber)
{
    for (size_t i = 0; i < subscriber->seat_count; i++)
        relink(subscribers, &subscriber->seats[i], subscriber->seats[i].next);
}

static void withdraw(struct subscribers *subscribers, struct subscriber *subscriber)
{
    leave_seats(subscribers, subscriber);
    table_remove(&subscribers->by_id, hash_word(subscriber->id), subscriber);
}

bool subscribers_add(struct subscribers *subscribers, const struct udp_subscription *subscription,
                     struct neighbour *next_hop, struct subscriber **retired, struct error *error)
{
    *retired = NULL;
    size_t seats = subscription->all_rules ? 1 : subscription->rule_count;
    struct subscriber *old = subscribers_find(subscribers, subscription->id);
    struct subscriber *subscriber = malloc(sizeof *subscriber + seats * sizeof(struct seat));
    _Atomic uint64_t *sequence = old ? old->sequence : calloc(1, sizeof *sequence);
    if (!subscriber || !sequence) {
        free(subscriber);
        free(old ? NULL : (void *)sequence);
        return error_no_memory(error);
    }
    *subscriber = (struct subscriber){
        subscription->id,       endpoint_compact(subscription->to), subscription->encoding, next_hop, sequence,
        subscription->all_rules};
    bool seated = true;
    const uint64_t *rules = subscription->all_rules ? &(const uint64_t){0} : subscription->rules;
    const struct subscriber *forebear = old && old->all_rules == subscriber->all_rules ? old : NULL;
    for (size_t i = 0; seated && i < seats; i++)
        seated = seat_of(subscribers, forebear, rules[i]) || take_seat(subscribers, subscriber, rules[i]);
    if (!seated || !table_add(&subscribers->by_id, hash_word(subscriber->id), subscriber)) {
        leave_seats(subscribers, subscriber);
        *retired = subscriber;
        return error_no_memory(error);
    }
    for (size_t i = 0; i < seats; i++) {
        struct seat *seat = seat_of(subscribers, forebear, rules[i]);
        if (seat)
            inherit_seat(subscribers, subscriber, seat);
    }
    if (old)
        withdraw(subscribers, old);
    *retired = old;
    return true;
}

struct subscriber *subscribers_remove(struct subscribers *subscribers, uint64_t id)
{
    struct subscriber *subscriber = subscribers_find(subscribers, id);
    if (subscriber)
        withdraw(subscribers, subscriber);
    return subscriber;
}

void subscriber_free(const struct subscribers *subscribers, struct subscriber *subscriber)
{
    if (!subscribers_find(subscribers, subscriber->id))
        free((void *)subscriber->sequence);
    free(subscriber);
}

void *subscribers_tag_of(const void *subscribers, uint64_t rule)
{
    return first_seat(subscribers, false, rule);
}

void subscribers_destroy(struct subscribers *subscribers)
{
    struct subscriber *subscriber;
    TABLE_EACH (subscriber, &subscribers->by_id) {
        free((void *)subscriber->sequence);
        free(subscriber);
    }
    table_free(&subscribers->by_id);
    table_free(&subscribers->first_seats);
}
