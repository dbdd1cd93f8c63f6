/* The jobs in examples/, run as docs/examples.md says. */
#include "tests/listeners/support.h"

#include <unistd.h>

static void run_job(const char *name, const char *options, const char *clock, long long events, const char *expected)
{
    uint16_t port = e2e_free_port();
    /* The arrival clock takes no --idle. */
    const char *idle = strcmp(clock, "event") == 0 ? "--idle=2s" : NULL;
    struct appliance *trawl = appliance_start(ARGS("--udp", listener_on(port, options), "--clock", clock, idle));
    const char *folder = e2e_format(TRAWL_SOURCE_DIR "/examples/%s", name);
    ctl_output(trawl, ARGS("rule", "add", e2e_format("%s/rules.rdl", folder)), NULL);
    struct run sent = e2e_run(ARGS(e2e_format("%s/send", folder), "127.0.0.1", e2e_format("%u", port)), NULL);
    cr_assert_eq(sent.status, 0, "%s", sent.err);
    WAIT_UNTIL(appliance_stat(trawl, "events_received") == events);
    cr_expect_eq(appliance_stat(trawl, "events_rejected"), 0);
    expect_stored(trawl, expected);
    appliance_stop(trawl);
}

Test(examples, security)
{
    char host[256] = "";
    cr_assert_eq(gethostname(host, sizeof host - 1), 0);
    run_job("security", "format=syslog,type=Log", "arrival", 18,
            e2e_format("port_scan {`client`:`203.0.113.9`,`ports`:5}\n"
                       "password_guessing {`client`:`203.0.113.9`,`failures`:5,`hosts`:1}\n"
                       "login_after_guessing "
                       "{`client`:`203.0.113.9`,`user`:`deploy`,`host`:`%.*s`,`reported_by`:`127.0.0.1`,`failures`:6}\n"
                       "password_guessing {`client`:`203.0.113.77`,`failures`:6,`hosts`:1}\n",
                       (int)strcspn(host, "."), host));
}

Test(examples, sensors)
{
    run_job("sensors", "type=Reading", "event", 40,
            "too_hot {`device`:`boiler`,`celsius`:81}\n"
            "changing_fast {`device`:`freezer`,`degrees_a_minute`:90.0}\n"
            "dead {`device`:`pump`,`address`:`127.0.0.1`}\n"
            "cooled {`device`:`boiler`,`celsius`:74}\n");
}
