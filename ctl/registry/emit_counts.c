#include "ctl/registry/emit_counts.h"

#include "base/id_table.h"
#include "base/scope.h"
#include "ctl/registry/replication.h"
#include "storage/rule_counts.h"

/* For more than this, one walk over all the rules is quicker than a question about each. */
#define MAX_QUESTIONS 16

/* A rule's counts at the last reading. */
struct reading {
    uint64_t id;
    uint32_t version;
    uint64_t epoch, of_link, of_partitions;
    uint64_t summed; /* while the partitions are being read */
};

struct update {
    struct registry *registry;
    nanos clock;
    struct table readings; /* borrowed: those that are wanted */
};

static const struct rule *find_emitter(const struct registry *registry, uint64_t id)
{
    const struct rule *rule = rule_index_find_id(&registry->rules, id);
    return rule && rule->digest.only_emits ? rule : NULL;
}

static void want(struct update *update, uint64_t id)
{
    struct table *all = &update->registry->emit_counts;
    const struct rule *rule = find_emitter(update->registry, id);
    struct reading *reading = id_table_find(all, id);
    if (rule && !reading && (reading = malloc(sizeof *reading))) {
        *reading = (struct reading){id};
        if (!id_table_add(all, reading)) {
            free(reading);
            return;
        }
    }
    if (!rule || !reading)
        return;
    if (reading->version != rule->version || reading->epoch != update->registry->epoch)
        *reading = (struct reading){id, rule->version, update->registry->epoch, 0, reading->of_partitions};
    reading->summed = 0;
    id_table_add(&update->readings, reading);
}

static void forget_others(struct update *update)
{
    struct table *all = &update->registry->emit_counts;
    struct reading *reading;
    TABLE_EACH (reading, all)
        if (!id_table_find(&update->readings, reading->id))
            free(reading);
    table_free(all);
    *all = update->readings;
    update->readings = (struct table){0};
}

static void add_gain(const struct update *update, const struct reading *reading, uint64_t gain)
{
    if (gain)
        store_add_rule_count(update->registry->store,
                             (struct rule_count){reading->id, reading->version, gain, update->clock});
}

static void read_link(struct update *update, enum rule_selection selection, uint64_t id)
{
    AUTO_FREE struct rule_stats *stats = NULL;
    size_t count;
    if (!update->registry->link ||
        !link_rule_stats(update->registry->link, selection, id, &stats, &count, IGNORE_ERROR))
        return;
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = id_table_find(&update->readings, stats[i].id);
        if (reading && stats[i].matches > reading->of_link) {
            add_gain(update, reading, stats[i].matches - reading->of_link);
            reading->of_link = stats[i].matches;
        }
    }
}

static void add_partition(void *readings, UNUSED struct text name, const struct rule_stats *stats)
{
    struct reading *reading = id_table_find(readings, stats->id);
    if (reading)
        reading->summed += stats->matches;
}

/* A sum that has fallen has lost a partition, or has begun again if the rule has only the one. */
static void read_partitions(struct update *update)
{
    struct replication *replication = update->registry->replication;
    replication->each_rule(replication, add_partition, &update->readings);
    struct reading *reading;
    TABLE_EACH (reading, &update->readings) {
        if (reading->summed >= reading->of_partitions)
            add_gain(update, reading, reading->summed - reading->of_partitions);
        else if (find_emitter(update->registry, reading->id)->home)
            add_gain(update, reading, reading->summed);
        reading->of_partitions = reading->summed;
    }
}

void emit_counts_update(struct registry *registry, uint64_t id, nanos clock)
{
    HOLD_LOCK(&registry->flagging);
    struct update update = {registry, clock};
    const struct rule_link *emitter;
    const struct reading *reading;
    if (id)
        want(&update, id);
    else
        TABLE_EACH (emitter, &registry->rules.links)
            want(&update, emitter->id);
    if (update.readings.count > MAX_QUESTIONS)
        read_link(&update, RULES_ALL, 0);
    else
        TABLE_EACH (reading, &update.readings)
            read_link(&update, RULES_ONE, reading->id);
    if (registry->replication && update.readings.count)
        read_partitions(&update);
    if (!id)
        forget_others(&update);
    table_free(&update.readings);
}
