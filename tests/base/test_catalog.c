#include "base/events/event.h"

#include <criterion/criterion.h>

static const struct field value_int_field = {{"value", 5}, FIELD_INT},
                          value_number_field = {{"value", 5}, FIELD_NUMBER};
static const struct field room_field = {{"room", 4}, FIELD_STRING};

static struct catalog *readings(void)
{
    struct error error;
    struct catalog *catalog = catalog_copy(NULL, &error);
    cr_assert(
        catalog_declare(catalog, &(struct declaration_source){TEXT("Reading"), .fields = &value_int_field, 1}, &error));
    cr_assert(catalog_declare(
        catalog, &(struct declaration_source){TEXT("Heat"), TEXT("heat"), TEXT("Reading"), &room_field, 1}, &error));
    return catalog;
}

Test(catalog, a_changed_parent_renews_its_children_and_old_versions_stay)
{
    struct error error;
    struct catalog *catalog = readings();
    const uint32_t first = 0x207d2cb9; /* zlib's CRC-32 of "Heat(value int,room string)" */
    cr_assert(catalog_declare(catalog, &(struct declaration_source){TEXT("Reading"), .fields = &value_number_field, 1},
                              &error));
    struct buffer bytes = {0};
    catalog_write(&bytes, catalog);
    struct catalog *copy = catalog_read(buffer_text(&bytes), &error);
    cr_assert(copy && catalog_count(copy) == 4);

    const struct declaration *heat = catalog_find(copy, TEXT("heat")), *old = catalog_find_fingerprint(copy, first);
    cr_assert(heat->version == 2 && heat->fields[0].kind == FIELD_NUMBER);
    cr_assert(old && old->fields[0].kind == FIELD_INT && old->current == heat);
    cr_assert(declaration_is_a(heat, catalog_find(copy, TEXT("Reading"))));

    bytes.length--;
    cr_assert_null(catalog_read(buffer_text(&bytes), &error));
    cr_assert(strstr(error.message, "damaged"));
    buffer_free(&bytes);
    catalog_free(copy);
    catalog_free(catalog);
}

Test(catalog, refuses_clashes_and_cycles)
{
    const struct {
        struct declaration_source source;
        const char *problem;
    } cases[] = {
        {{TEXT("heat")}, "already names"},
        {{TEXT("Cold"), .parent = TEXT("Nothing")}, "not declared"},
        {{TEXT("Reading"), .parent = TEXT("Heat")}, "extend itself"},
        {{TEXT("Cold"), .parent = TEXT("Heat"), &value_int_field, 1}, "from its parent"},
        {{TEXT("Reading"), .fields = &room_field, 1}, "from its parent"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct catalog *catalog = readings();
        cr_assert_not(catalog_declare(catalog, &cases[i].source, &error));
        cr_assert(strstr(error.message, cases[i].problem), "%s", error.message);
        catalog_free(catalog);
    }
}

Test(event, conforms_to_its_declared_kinds)
{
    struct error error;
    struct catalog *catalog = readings();
    struct member members[] = {member_of(TEXT("other"), value_bool(true)), member_of(TEXT("room"), value_unknown()),
                               member_of(TEXT("value"), value_double(3))};
    struct event event = {TEXT("heat"), .members = members, .member_count = COUNT_OF(members)};
    cr_assert(event_conform(&event, catalog, &error) && text_equal(event.type, TEXT("Heat")));
    cr_assert(members[0].field == MEMBER_UNDECLARED && members[1].field == 1 && members[2].value.kind == VALUE_INT);
    members[2].value = value_double(3.5);
    cr_assert_not(event_conform(&event, catalog, &error));
    cr_assert_str_eq(error.message, "Heat.value is declared int, but the event has 3.5");
    catalog_free(catalog);
}
