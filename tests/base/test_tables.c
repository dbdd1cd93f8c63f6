/* The store of a table, against a list of every row that was ever put. */
#include "base/hash.h"
#include "base/tables/table_version.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>

#define EDITS 600
#define ROWS_PER_EDIT 12

static const struct field fields[] = {{{"net", 3}, FIELD_STRING}, {{"n", 1}, FIELD_INT}};
static const struct table_columns columns = {TABLE_NETWORK, COUNT_OF(fields), fields};

static unsigned below(unsigned limit)
{
    static uint64_t counter;
    return (unsigned)(hash_word(++counter) % limit);
}

Test(addresses, are_read_as_inet_pton_reads_them)
{
    static const char *const pieces[] = {"0",   "1",   "9",   "10",   "01",    "99", "100", "255",
                                         "256", "999", "000", "fF0a", "12345", "g",  "",    "\xba"};
    static const char *const joints[] = {"::", ".", ":", " ", ""};
    unsigned taken[2] = {0};
    for (int round = 0; round < 400000; round++) {
        char spelling[128];
        struct buffer out = buffer_fixed(spelling, sizeof spelling);
        bool is_six = round % 2;
        for (unsigned left = is_six ? 1 + below(9) : 3 + below(3); left--;) {
            buffer_add_string(&out, pieces[below(below(4) ? 8 : COUNT_OF(pieces))]);
            if (left || !below(10))
                buffer_add_string(&out, joints[below(8) ? 1U + is_six : below(COUNT_OF(joints))]);
        }
        uint8_t four[16] = {0}, six[16];
        bool as_four = inet_pton(AF_INET, buffer_string(&out), four), as_six = inet_pton(AF_INET6, spelling, six);
        struct network address;
        if (address_parse(buffer_text(&out), &address) != (as_four || as_six) ||
            (as_four && (address.size != 4 || memcmp(address.bytes, four, 16) != 0)) ||
            (as_six && (address.size != 16 || memcmp(address.bytes, six, 16) != 0)))
            cr_assert_fail("'%s'", spelling);
        taken[as_six] += as_four || as_six;
    }
    cr_expect(taken[0] > 10000 && taken[1] > 10000);
}

static struct change {
    struct network network;
    bool removed;
} changes[EDITS * ROWS_PER_EDIT];

/* Few bits vary, so that networks nest and keys repeat. */
static struct network any_address(void)
{
    struct network address = below(2) ? (struct network){.size = 4, 32} : (struct network){.size = 16, 128};
    for (int i = 0; i < 3; i++)
        address.bytes[below(address.size)] |= (uint8_t)(1 << below(8));
    return address;
}

static struct table_version apply_changes(const struct table_version *old, uint32_t edit_number, bool whole_addresses)
{
    struct buffer bytes = {0};
    struct error error;
    struct table_editor editor = table_edit_begin(&bytes, text_of("T"), columns, 0);
    for (unsigned i = edit_number * ROWS_PER_EDIT; i < (edit_number + 1) * ROWS_PER_EDIT; i++) {
        changes[i] = (struct change){i && !below(3) ? changes[below(i)].network : any_address(), !below(4)};
        if (!whole_addresses && below(2))
            network_truncate(&changes[i].network, below(changes[i].network.prefix + 1U));
        char room[NETWORK_TEXT_BYTES];
        struct value values[] = {value_string(network_text(&changes[i].network, room)), value_int(i)};
        cr_assert(changes[i].removed ? table_edit_remove(&editor, values, &error)
                                     : table_edit_put(&editor, values, 0, &error));
    }
    struct table_edit edit;
    struct table_version next;
    cr_assert(table_edit_end(&editor, &error));
    struct text rest = buffer_text(&bytes);
    cr_assert(table_edit_read(&rest, &edit, &error) && table_edit_check_rows(&edit, &error) &&
                  table_apply(old, &edit, edit_number + 1, &next, &error),
              "%s", error.message);
    buffer_free(&bytes);
    return next;
}

static int64_t expected_row(const struct network *address, uint32_t generation)
{
    int64_t by_prefix[129];
    memset(by_prefix, 0xff, sizeof by_prefix);
    for (unsigned i = 0; i < generation * ROWS_PER_EDIT; i++)
        if (network_contains(&changes[i].network, address))
            by_prefix[changes[i].network.prefix] = changes[i].removed ? -1 : (int64_t)i;
    int prefix = 128;
    while (prefix && by_prefix[prefix] < 0)
        prefix--;
    return by_prefix[prefix];
}

static void check_moment(const struct table_version *version, uint32_t generation)
{
    struct table_probe probes[8];
    struct network addresses[COUNT_OF(probes)];
    char rooms[COUNT_OF(probes)][NETWORK_TEXT_BYTES];
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        addresses[i] = i % 2 ? any_address() : changes[below(version->last * ROWS_PER_EDIT)].network;
        addresses[i].prefix = (uint8_t)(addresses[i].size * 8);
        probes[i] =
            (struct table_probe){table_as_of(version, generation), value_string(network_text(&addresses[i], rooms[i]))};
    }
    table_look_up(probes, COUNT_OF(probes));
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        int64_t found = probes[i].found ? table_row_cell(&columns, &probes[i].row, 1, rooms[i]).integer : -1;
        if (found != expected_row(&addresses[i], generation))
            cr_assert_fail("%s as of %u of %u", rooms[i], generation, version->last);
    }
}

Test(tables, give_the_longest_prefix_as_of_any_edit)
{
    struct table_version version = {0};
    for (uint32_t i = 0; i < EDITS; i++) {
        struct table_version next = apply_changes(&version, i, i < 50);
        if (i) /* a reader may still have it */
            check_moment(&version, i);
        table_release(&version);
        version = next;
        check_moment(&version, version.first + below(version.last - version.first + 1));
    }
    cr_expect_gt(version.first, 1, "the rows never moved to a new store");

    struct table_state table = table_latest(&version);
    struct table_row row;
    uint64_t count = 0;
    for (uint64_t position = 0; table_next_row(&table, &position, &row);)
        count++;
    cr_expect_eq(count, version.rows);
    table_release(&version);
}
