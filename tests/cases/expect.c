#include "tests/cases/expect.h"

static bool same_value(json_t *a, json_t *b)
{
    const char *key;
    size_t index;
    json_t *value;
    if (json_is_number(a) && json_is_number(b) && (json_is_real(a) || json_is_real(b)))
        return json_number_value(a) == json_number_value(b);
    if (json_is_object(a) && json_is_object(b) && json_object_size(a) == json_object_size(b)) {
        json_object_foreach (a, key, value)
            if (!same_value(value, json_object_get(b, key)))
                return false;
        return true;
    }
    if (json_is_array(a) && json_is_array(b) && json_array_size(a) == json_array_size(b)) {
        json_array_foreach (a, index, value)
            if (!same_value(value, json_array_get(b, index)))
                return false;
        return true;
    }
    return json_equal(a, b);
}

/* An expected time of 0 means that the input had no times, and a time or labels left out are not compared. */
static bool same_notification(json_t *wanted, json_t *got)
{
    static const char *const members[] = {"rule", "events", "data", "time"};
    bool timeless = !json_object_get(wanted, "time") || !strcmp(e2e_string(wanted, "time"), "1970-01-01T00:00:00Z");
    for (size_t i = 0; i < COUNT_OF(members) - timeless; i++)
        if (!same_value(json_object_get(wanted, members[i]), json_object_get(got, members[i])))
            return false;
    return !json_object_get(wanted, "labels") ||
           same_value(json_object_get(wanted, "labels"), json_object_get(got, "labels"));
}

void expect_notifications(const char *what, struct run run, const char *expected)
{
    cr_assert_eq(run.status, 0, "%s: %s", what, run.err);
    json_t *wanted = e2e_json_lines(expected), *got = e2e_json_lines(run.out), *notification;
    size_t index;
    cr_assert_gt(json_array_size(wanted), 0, "%s expects nothing", what);
    json_array_foreach (wanted, index, notification) {
        size_t at = 0;
        while (at < json_array_size(got) && !same_notification(notification, json_array_get(got, at)))
            at++;
        cr_assert_eq(json_array_remove(got, at), 0, "%s: notification %zu is not among:\n%s", what, index + 1, run.out);
    }
    cr_assert_eq(json_array_size(got), 0, "%s: more notifications than expected:\n%s", what, run.out);
}
