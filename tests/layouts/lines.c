#include "tests/layouts/lines.h"

struct lines start_lines(const char *b_options, const char *cores, const char *lanes)
{
    static const char *flags[11];
    struct lines lines = {NULL, e2e_free_port(), e2e_free_port()};
    const char *given[] = {"--udp",
                           e2e_format("127.0.0.1:%u,format=feed", lines.a),
                           "--udp",
                           e2e_format("127.0.0.1:%u,format=feed%s", lines.b, b_options),
                           cores ? "--cores" : NULL,
                           cores,
                           "--lanes",
                           lanes,
                           NULL};
    lines.trawl = appliance_start(memcpy(flags, given, sizeof given));
    return lines;
}

void deliver(struct appliance *trawl, uint16_t port, struct text datagram)
{
    long long before = appliance_stat(trawl, "datagrams_received");
    e2e_udp_send(port, datagram);
    WAIT_UNTIL(appliance_stat(trawl, "datagrams_received") > before);
}

const char *column(json_t *matches, const char *path)
{
    const char *values = "";
    for (size_t i = 0; i < json_array_size(matches); i++) {
        char *value = json_dumps(e2e_at(json_array_get(matches, i), path), JSON_ENCODE_ANY);
        values = e2e_format("%s%s ", values, value);
        free(value);
    }
    return values;
}

json_t *await_matches(struct appliance *trawl, const char *rule, size_t count)
{
    json_t *matches;
    WAIT_UNTIL(json_array_size(matches = appliance_notifications(trawl, e2e_format("rule=%s", rule))) >= count);
    return matches;
}

json_t *ctl(struct appliance *trawl, const char *const *arguments)
{
    struct run run = appliance_ctl(trawl, arguments, NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return e2e_json_lines(run.out);
}
