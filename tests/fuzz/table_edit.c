/* Any bytes as edits of a table, as a client sends them and the store and the cluster keep them. After those that are
 * accepted, every row must be found by its key. */
#include "base/tables/table_version.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_rows(const struct table_version *version)
{
    struct table_state table = table_latest(version);
    struct table_row row;
    uint64_t count = 0;
    for (uint64_t position = 0; table_next_row(&table, &position, &row); count++) {
        struct member members[TABLE_MAX_COLUMNS];
        char room[NETWORK_TEXT_BYTES];
        table_row_members(table.columns, &row, members, room);
        struct table_probe probe = {table, members[0].value};
        if (table.columns->key == TABLE_NETWORK)
            probe.key = value_string(text_take_until(&(struct text){room, probe.key.length}, "/"));
        table_look_up(&probe, 1);
        if (!probe.found)
            abort();
    }
    if (count != version->rows)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text rest = {(const char *)data, size};
    struct table_version version = {0}, next;
    struct table_edit edit;
    struct error error;
    while (table_edit_read(&rest, &edit, &error) && table_edit_check_rows(&edit, &error) &&
           table_apply(&version, &edit, version.last + 1, &next, &error)) {
        table_release(&version);
        version = next;
        check_rows(&version);
    }
    table_release(&version);
    return 0;
}
