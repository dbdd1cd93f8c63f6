#include "matcher/expr/table_history.h"

#include <stdlib.h>

void table_history_free(struct table_history *history)
{
    for (size_t i = 0; history && i < history->count; i++)
        table_release(&history->versions[i]);
    free(history);
}

bool named_table_as_of(const struct named_table *table, uint32_t generation, struct table_state *state)
{
    const struct table_history *history = atomic_load_explicit(&table->history, memory_order_acquire);
    *state = (struct table_state){0};
    if (!history)
        return true;
    const struct table_version *version = &history->versions[history->count - 1];
    while (version->first > generation && version > history->versions)
        version--;
    if (version->first > generation && !table_has_past(version))
        return true;
    *state = table_as_of(version, generation);
    return version->first <= generation;
}
