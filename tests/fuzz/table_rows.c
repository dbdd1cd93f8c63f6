/* Any bytes as a file of a table's rows. The first byte chooses the table and the options. What is accepted must make
 * an edit that an appliance takes. */
#include "ctl/input/table_rows.h"
#include "rdl/rdl.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct rdl_unit *unit;
    if (!unit)
        unit = rdl_compile(TEXT("table A (net network, reason string) table B (name string)\n"
                                "table C (id int, n number, b bool) table D (n number, s string)"),
                           &(struct rdl_options){0});
    if (!size)
        return 0;
    const struct declaration *table = catalog_at(unit->catalog, data[0] & 3);
    struct error error;
    struct input *input =
        input_open_memory(data[0] & 4 ? "x.csv" : "x", (struct text){(const char *)data + 1, size - 1},
                          &(struct input_options){0}, &error);
    if (!input)
        abort();
    struct buffer bytes = {0};
    struct table_editor editor = table_edit_begin(&bytes, table->source.name, table_columns_of(table), 0);
    bool read = input_read_rows(input, &(struct row_options){MIB, .is_typed = data[0] & 8}, &editor, &error);
    if (table_edit_end(&editor, &error) && read) {
        struct text rest = buffer_text(&bytes);
        struct table_edit edit;
        if (!table_edit_read(&rest, &edit, &error) || !table_edit_check_rows(&edit, &error))
            abort();
    }
    input_close(input);
    buffer_free(&bytes);
    return 0;
}
