/* The files that a table's rows come in. */
#include "ctl/input/table_rows.h"
#include "rdl/rdl.h"

#include <criterion/criterion.h>

/* The rows as "key=cell;", or else the error. */
static void transcribe(const char *declaration, const char *file, struct buffer *out)
{
    struct rdl_unit *unit = rdl_compile(text_of(declaration), &(struct rdl_options){0});
    struct table_columns columns = table_columns_of(catalog_at(unit->catalog, 0));
    struct error error;
    struct buffer bytes = {0};
    struct input *input = input_open_memory("rows", text_of(file), &(struct input_options){0}, &error);
    struct table_editor editor = table_edit_begin(&bytes, TEXT("T"), columns, 0);
    bool read = input_read_rows(input, &(struct row_options){MIB}, &editor, &error);
    if (!table_edit_end(&editor, &error) || !read)
        buffer_add_string(out, error.message);
    for (struct byte_reader in = {text_after(buffer_text(&bytes), editor.rows_start)}; read && in.rest.length;) {
        struct table_row row = table_row_read(&in);
        for (unsigned i = 0; i < 2; i++) {
            char room[NETWORK_TEXT_BYTES];
            struct value cell = table_row_cell(&columns, &row, i, room);
            buffer_add_text(out, cell.kind == VALUE_STRING ? value_text(&cell) : TEXT("?"));
            buffer_add_char(out, "=;"[i]);
        }
    }
    input_close(input);
    buffer_free(&bytes);
    rdl_unit_free(unit);
}

#define NETWORKS "table T (net network, reason string)"
#define NAMES "table T (name string, code string)"

Test(table_rows, are_read_from_files_as_people_have_them)
{
    static const char *const cases[][3] = {
        {NETWORKS, "; DROP list\r\n1.10.16.0/20 ; SBL256894\r\n\r\n# six\r\n2001:DB8:0::/32\r\n",
         "1.10.16.0/20=?;2001:db8::/32=?;"},
        {NETWORKS, "10.0.0.9/8\n10.0.0.1 # seen twice", "10.0.0.0/8=?;10.0.0.1=?;"},
        {NETWORKS, "Daily feed\nseen;Reason;NET\nx;\"a; b\"; 10.0.0.1 \n", "10.0.0.1=a; b;"},
        {NETWORKS, "[{\"net\":\"::1\",\"reason\":\"self\",\"other\":1}]", "::1=self;"},
        {NAMES, "name,code\n007,NA\n=1+1,1e5\n", "007=NA;=1+1=1e5;"},
        {NAMES, "Ann Lee\n007\n", "Ann Lee=?;007=?;"},
        {NETWORKS, "10.0.0.1\n10.0.0.256\n", "rows:2: '10.0.0.256' is not an address"},
        {NETWORKS, "{\"reason\":\"x\"}", "rows:1: the row has no 'net'"},
        {NETWORKS, "[\n \"10.0.0.1\"]", "rows: this is a JSON list of strings"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        transcribe(cases[i][0], cases[i][1], &out);
        struct text got = buffer_text(&out), wanted = text_of(cases[i][2]);
        cr_expect(text_starts_with(wanted, TEXT("rows")) ? text_starts_with(got, wanted) : text_equal(got, wanted),
                  "%s gave %s", cases[i][1], buffer_string(&out));
        buffer_free(&out);
    }
}
