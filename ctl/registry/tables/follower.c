#include "ctl/registry/tables/follower.h"

/* Lanes and nodes take a change up at slightly different moments, so the rows from before it stay this long. */
#define OVERLAP (10 * SECOND)

static void trim(struct table_follower *follower, struct pipeline *pipeline, uint32_t generation)
{
    pipeline_trim_tables(pipeline, generation);
    for (size_t i = 0; i < follower->had.count; i++)
        follower->had.items[i].from = GREATER(follower->had.items[i].from, generation);
}

static size_t count_stores(const struct named_table *table)
{
    const struct table_history *history = table->history;
    return history ? history->count : 0;
}

static bool fetch(struct table_follower *follower, struct pipeline *pipeline, struct text name, uint32_t generation,
                  struct table_loan *loan, struct error *error)
{
    if (!tables_borrow(follower->tables, name, generation, loan, error))
        return false;
    bool shared = !loan->version.store || pipeline_share_table(pipeline, &loan->version, error);
    table_release(&loan->version);
    return shared;
}

static bool extend(struct table_follower *follower, struct pipeline *pipeline, size_t place, uint32_t generation,
                   struct error *error)
{
    const struct named_table *table = ruleset_table_at(pipeline_ruleset(pipeline), place);
    struct generations *had = &follower->had.items[place];
    size_t stores = count_stores(table);
    struct table_loan loan, before;
    if (!fetch(follower, pipeline, table->name, generation, &loan, error))
        return false;
    follower->is_inexact |= loan.is_too_new;
    /* The state that the pipeline began with may hold events from before those rows. */
    if (!had->until && table->looks_back && loan.from &&
        !fetch(follower, pipeline, table->name, loan.from - 1, &before, error))
        return false;
    bool joins = had->until && loan.from <= had->until && had->from <= loan.until;
    *had = joins ? (struct generations){LESSER(had->from, loan.from), GREATER(had->until, loan.until)}
                 : (struct generations){loan.from, loan.until};
    if (stores && count_stores(table) > stores) {
        trim(follower, pipeline, LESSER(follower->last, generation));
        follower->trim_due = clock_monotonic() + OVERLAP;
    }
    return true;
}

bool table_follower_reach(struct table_follower *follower, struct pipeline *pipeline, struct pipeline_core *core,
                          uint32_t generation, struct error *error)
{
    pipeline_read_tables_at(core, generation);
    for (size_t i = 0; follower->tables && ruleset_table_at(pipeline_ruleset(pipeline), i); i++) {
        if (i == follower->had.count && !VECTOR_ADD(&follower->had, (struct generations){0}))
            return error_no_memory(error);
        const struct generations *had = &follower->had.items[i];
        if ((generation < had->from || generation >= had->until) && !extend(follower, pipeline, i, generation, error))
            return false;
    }
    if (follower->trim_due && clock_monotonic() >= follower->trim_due) {
        trim(follower, pipeline, generation);
        follower->trim_due = 0;
    }
    follower->last = generation;
    return true;
}

void table_follower_free(struct table_follower *follower)
{
    free(follower->had.items);
    *follower = (struct table_follower){follower->tables, follower->is_inexact};
}
