#include "dataplane/core/subscribers.h"
#include "base/id_table.h"

#include <stdlib.h>

struct subscriber *subscribers_find(const struct subscribers *subscribers, uint64_t id)
{
    return id_table_find(&subscribers->by_id, id);
}

static struct subscriber_entry *first_entry(const struct subscribers *subscribers, bool all_rules, uint64_t rule)
{
    return all_rules ? subscribers->of_all_rules : id_table_find(&subscribers->first_entries, rule);
}

/* Either entry may be NULL. Only a rule's very first entry can make the table grow, and so fail. */
static bool replace_first_entry(struct subscribers *subscribers, bool all_rules, uint64_t rule,
                                struct subscriber_entry *old, struct subscriber_entry *entry)
{
    if (all_rules) {
        subscribers->of_all_rules = entry;
        return true;
    }
    if (old)
        id_table_remove(&subscribers->first_entries, old);
    if (entry && !id_table_add(&subscribers->first_entries, entry))
        return false;
    ruleset_tag(subscribers->ruleset, rule, entry);
    return true;
}

static bool add_entry(struct subscribers *subscribers, struct subscriber *subscriber, uint64_t rule)
{
    struct subscriber_entry *first = first_entry(subscribers, subscriber->all_rules, rule);
    if (first && first->subscriber == subscriber)
        return true; /* it names the rule twice */
    struct subscriber_entry *entry = &subscriber->entries[subscriber->entry_count];
    *entry = (struct subscriber_entry){rule, first, subscriber};
    if (!replace_first_entry(subscribers, subscriber->all_rules, rule, first, entry))
        return false;
    subscriber->entry_count++;
    return true;
}

/* NULL when the subscriber, which may be NULL, has none on the list. */
static struct subscriber_entry *entry_of(const struct subscribers *subscribers, const struct subscriber *subscriber,
                                         uint64_t rule)
{
    struct subscriber_entry *entry = subscriber ? first_entry(subscribers, subscriber->all_rules, rule) : NULL;
    while (entry && entry->subscriber != subscriber)
        entry = entry->next;
    return entry;
}

/* Puts `successor` where `entry` is, if that is on its list. */
static void relink(struct subscribers *subscribers, struct subscriber_entry *entry, struct subscriber_entry *successor)
{
    bool all_rules = entry->subscriber->all_rules;
    struct subscriber_entry *before = first_entry(subscribers, all_rules, entry->rule);
    if (before == entry) {
        replace_first_entry(subscribers, all_rules, entry->rule, entry, successor);
        return;
    }
    while (before && before->next != entry)
        before = before->next;
    if (before)
        before->next = successor;
}

/* In one step, so that a core meets the old entry or the new one, and no match is doubled or lost. */
static void inherit_entry(struct subscribers *subscribers, struct subscriber *subscriber, struct subscriber_entry *old)
{
    struct subscriber_entry *entry = &subscriber->entries[subscriber->entry_count++];
    *entry = (struct subscriber_entry){old->rule, old->next, subscriber};
    relink(subscribers, old, entry);
}

/* A core that is at an entry still finds its way on from there. */
static void remove_entries(struct subscribers *subscribers, struct subscriber *subscriber)
{
    for (size_t i = 0; i < subscriber->entry_count; i++)
        relink(subscribers, &subscriber->entries[i], subscriber->entries[i].next);
}

static void withdraw(struct subscribers *subscribers, struct subscriber *subscriber)
{
    remove_entries(subscribers, subscriber);
    id_table_remove(&subscribers->by_id, subscriber);
}

bool subscribers_add(struct subscribers *subscribers, const struct udp_subscription *subscription,
                     struct neighbour *next_hop, struct subscriber **retired, struct error *error)
{
    *retired = NULL;
    size_t entries = subscription->all_rules ? 1 : subscription->rule_count;
    struct subscriber *old = subscribers_find(subscribers, subscription->id);
    struct subscriber *subscriber = malloc(sizeof *subscriber + entries * sizeof(struct subscriber_entry));
    _Atomic uint64_t *sequence = old ? old->sequence : calloc(1, sizeof *sequence);
    if (!subscriber || !sequence) {
        free(subscriber);
        free(old ? NULL : (void *)sequence);
        return error_no_memory(error);
    }
    *subscriber = (struct subscriber){
        subscription->id,       endpoint_compact(subscription->to), subscription->encoding, next_hop, sequence,
        subscription->all_rules};
    bool added = true;
    const uint64_t *rules = subscription->all_rules ? &(const uint64_t){0} : subscription->rules;
    const struct subscriber *forebear = old && old->all_rules == subscriber->all_rules ? old : NULL;
    for (size_t i = 0; added && i < entries; i++)
        added = entry_of(subscribers, forebear, rules[i]) || add_entry(subscribers, subscriber, rules[i]);
    if (!added || !id_table_add(&subscribers->by_id, subscriber)) {
        remove_entries(subscribers, subscriber);
        *retired = subscriber;
        return error_no_memory(error);
    }
    for (size_t i = 0; i < entries; i++) {
        struct subscriber_entry *entry = entry_of(subscribers, forebear, rules[i]);
        if (entry)
            inherit_entry(subscribers, subscriber, entry);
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
    return first_entry(subscribers, false, rule);
}

void subscribers_destroy(struct subscribers *subscribers)
{
    struct subscriber *subscriber;
    TABLE_EACH (subscriber, &subscribers->by_id)
        free((void *)subscriber->sequence);
    id_table_free_all(&subscribers->by_id);
    table_free(&subscribers->first_entries);
}
