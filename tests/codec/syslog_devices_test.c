/* The header forms of network equipment, with made-up names and text. Messages arrive on 2026-01-05. */
#include "tests/codec/expect.h"

#include <stdio.h>

#define AT "2026-01-05T09:30:00Z"

/* "ts|host|app|text", with nothing for an attribute that is missing. */
static const char *header_of(struct decoder *decoder, const char *message)
{
    static const char *const names[] = {"ts", "host", "app", "text"};
    static char room[400];
    struct buffer out = buffer_fixed(room, sizeof room);
    struct event event;
    struct error error;
    decoder_start(decoder, text_of(message));
    cr_assert_eq(decoder_next(decoder, &event, &error), DECODE_EVENT, "%s: %s", message, error.message);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct value *value = event_find(&event, text_of(names[i]));
        buffer_add_string(&out, i ? "|" : "");
        buffer_add_text(&out, value ? value_text(value) : TEXT(""));
    }
    return buffer_string(&out);
}

static void expect_headers(const char *options, bool in_file, const char *const cases[][2], size_t count)
{
    struct message_format format;
    struct decoder decoder = sample_decoder(options, &format);
    decoder.reads_file = in_file;
    for (size_t i = 0; i < count; i++) {
        const char *got = header_of(&decoder, cases[i][0]);
        cr_expect_str_eq(got, cases[i][1], "%s\ngives %s", cases[i][0], got);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t length = 1; length <= strlen(cases[i][0]); length++) {
            const char *failure = check_decoding_as(options, (struct text){cases[i][0], length});
            cr_assert_null(failure, "%.*s: %s", (int)length, cases[i][0], failure);
        }
    }
}

#define EXPECT_HEADERS_IN(options, in_file, ...)                                                                       \
    expect_headers("format=syslog" options, in_file, (const char *const[][2]){__VA_ARGS__},                            \
                   COUNT_OF(((const char *const[][2]){__VA_ARGS__})))
#define EXPECT_HEADERS(...) EXPECT_HEADERS_IN("", false, __VA_ARGS__)

Test(syslog_devices, cisco_ios)
{
    EXPECT_HEADERS({"<189>41: r1: 000038: Jan  5 2026 09:30:00 UTC: %SYS-5-A: t", AT "|r1|%SYS-5-A|t"},
                   {"<189>41: 000038: *Jan  5 09:30:00: %SYS-5-A: t", AT "||%SYS-5-A|t"},
                   {"<189>41: 192.0.2.1: .Jan  5 09:30:00 2026: %SYS-SW1-5-A: t", AT "|192.0.2.1|%SYS-SW1-5-A|t"},
                   {"<189>41: 2001:db8::1: 1d02h: %SYS-5-A: t", "|2001:db8::1|%SYS-5-A|t"},
                   {"<189>41: 3w2d: %SYS-5-A: t", "||%SYS-5-A|t"}, {"<189>00:41:07: %SYS-5-A: t", "||%SYS-5-A|t"},
                   {"<189>41: r1: %SYS-5-A: t", "|r1|%SYS-5-A|t"},
                   {"<189>r1: Jan  5 09:30:00: %SYS-5-A: t", AT "|r1|%SYS-5-A|t"},
                   {"<189>: Jan  5 09:30:00 UTC: %SYS-5-A: t", AT "||%SYS-5-A|t"},
                   {"<191>41: r1: Jan  5 09:30:00: OSPF: hello", AT "|r1|OSPF|hello"},
                   {"<189>wlc: *spamTask1: Jan 05 09:30:00: %LWAPP-3-A: t", AT "|wlc|%LWAPP-3-A|t"},
                   {"Jan  5 09:30:00 192.0.2.1 41: *Mar  1 00:00:07: %SYS-5-A: t", AT "|192.0.2.1|%SYS-5-A|t"},
                   {"Jan  5 11:11:11 192.0.2.1 41: r1: Jan  5 09:30:00 UTC: %SYS-5-A: t", AT "|r1|%SYS-5-A|t"});
}

Test(syslog_devices, cisco_nx_os)
{
    EXPECT_HEADERS({"<189>: 2026 Jan  5 09:30:00 UTC: %ETHPORT-5-A: t", AT "||%ETHPORT-5-A|t"},
                   {"<189>sw1: 2026 Jan  5 09:30:00 UTC: %ETHPORT-5-A: t", AT "|sw1|%ETHPORT-5-A|t"},
                   {"<189>sw1: 2026 Jan  5 09:30:00 UTC: last message", AT "|sw1||last message"},
                   {"2026 Jan  5 09:30:00 sw1 %ETHPORT-5-A: t", AT "|sw1|%ETHPORT-5-A|t"},
                   {"<189>Jan  5 11:11:11 sw1 : 2026 Jan  5 09:30:00 UTC: %ETHPORT-5-A: t", AT "|sw1|%ETHPORT-5-A|t"},
                   {"<189>Jan  5 09:30:00 sw1 UTC: %ETHPORT-5-A: t", AT "|sw1|%ETHPORT-5-A|t"});
}

Test(syslog_devices, cisco_asa_and_ftd)
{
    EXPECT_HEADERS({"<166>%ASA-6-302013: t", "||%ASA-6-302013|t"}, {"<166>fw %ASA-6-302013: t", "|fw|%ASA-6-302013|t"},
                   {"<166>fw : %ASA-6-302013: t", "|fw|%ASA-6-302013|t"},
                   {"<166>Jan 05 2026 09:30:00: %ASA-6-302013: t", AT "||%ASA-6-302013|t"},
                   {"<166>Jan 05 2026 09:30:00 fw: %ASA-6-302013: t", AT "|fw|%ASA-6-302013|t"},
                   {"<166>:Jan 05 09:30:00 UTC: %ASA-session-6-302013: t", AT "||%ASA-session-6-302013|t"},
                   {"<166>2026-01-05T09:30:00Z ftd1  : %FTD-6-430002: t", AT "|ftd1|%FTD-6-430002|t"},
                   {"<166>2026-01-05T09:30:00Z  %FTD-6-430002: t", AT "||%FTD-6-430002|t"},
                   {"<166>2026-01-05T09:30:00Z: %FTD-6-430002: t", AT "||%FTD-6-430002|t"});
}

Test(syslog_devices, meraki)
{
    EXPECT_HEADERS({"<134>1 1767605400.000000001 MX84 flows src=a", "2026-01-05T09:30:00.000000001Z|MX84|flows|src=a"},
                   {"1767605400.000000000 MR18 events type=x", AT "|MR18|events|type=x"},
                   {"Jan  5 11:11:11 192.0.2.1 1 1767605400.0 MX84 urls t", AT "|MX84|urls|t"},
                   {"Jan  5 11:11:11 1 1767605400.0 MX84 urls t", AT "|MX84|urls|t"});
}

Test(syslog_devices, sophos)
{
    EXPECT_HEADERS({"<30>2026:01:05-09:30:00 utm ulogd[7]: id=1", AT "|utm|ulogd|id=1"},
                   {"Jan  5 09:30:00 192.0.2.1 2026:01:05-09:29:59 utm ulogd[7]: t", AT "|utm|ulogd|t"},
                   {"<30>device_name=\"SFW\" timestamp=\"2026-01-05T10:30:00+0100\"",
                    "2026-01-05T10:30:00+0100|||device_name=\"SFW\" timestamp=\"2026-01-05T10:30:00+0100\""},
                   {"device=\"SFW\" date=2026-01-05 time=06:30:00 timezone=\"-03\"",
                    "2026-01-05T06:30:00-03:00|||device=\"SFW\" date=2026-01-05 time=06:30:00 timezone=\"-03\""});
}

Test(syslog_devices, unifi)
{
    EXPECT_HEADERS({"<30>Jan  5 09:30:00 U7,02000000000a,v4.0: hostapd[5]: t", AT "|U7,02000000000a,v4.0|hostapd|t"},
                   {"<30>Jan  5 09:30:00 US8,02000000000a,v4.0 switch: t", AT "|US8,02000000000a,v4.0|switch|t"},
                   {"<30>Jan  5 09:30:00 (\"U7,02000000000a,v3\") kernel: t", AT "|U7,02000000000a,v3|kernel|t"},
                   {"<30>Jan  5 09:30:00 Hall 02000000000a,U6-Pro-6.5+14: : wevent[9]: t", AT "|Hall|wevent|t"},
                   {"<30>Jan  5 09:30:00 UDM UDM dnsmasq[2]: t", AT "|UDM|dnsmasq|t"},
                   {"Jan  5 11:11:11 2026-01-05T09:30:00Z Front Door CEF:0|Ubiquiti|b|c|d|e|1|",
                    AT "|Front Door||CEF:0|Ubiquiti|b|c|d|e|1|"});
}

Test(syslog_devices, esxi)
{
    EXPECT_HEADERS({"<166>2026-01-05T09:30:00Z esx1 Hostd[20]: [O@6876 sub=a] t", AT "|esx1|Hostd|[O@6876 sub=a] t"},
                   {"2026-01-05T09:30:00Z In(166) Hostd[20]: t", AT "||Hostd|t"},
                   {"2026-01-05T09:30:00Z Wa(180)[+] vmkwarning: t", AT "||vmkwarning|t"},
                   {"2026-01-05T09:30:00Z In(05) vmx - t", AT "|||In(05) vmx - t"},
                   {"2026-01-05T09:30:00Z info hostd[20] t", AT "|||info hostd[20] t"});
}

Test(syslog_devices, what_is_not_recognised_stays_in_the_text)
{
    EXPECT_HEADERS({"<189>41: r1: no time", "|||41: r1: no time"},
                   {"<189>41: RP/0/CPU0:Jan  5 09:30:00 UTC: a[1]: t", "|||41: RP/0/CPU0:Jan  5 09:30:00 UTC: a[1]: t"},
                   {"<13>Jan  5 09:30:00: link down", AT "|||link down"},
                   {"<13>Jan  5 09:30:00 last message repeated 2 times", AT "|||last message repeated 2 times"},
                   {"<13>Jan  5 09:30:00 Front Door CEF:0|a", AT "|||Front Door CEF:0|a"},
                   {"<13>Jan  5 09:30:00 web1 app: %SYS-5-A: t", AT "|web1|app|%SYS-5-A: t"},
                   {"<13>app: 2026-01-05 09:30:00: t", "||app|2026-01-05 09:30:00: t"},
                   {"<13>Jan  5 09:30:00 WEST sshd[1]: t", AT "|WEST|sshd|t"});
}

Test(syslog_devices, zone_names)
{
    EXPECT_HEADERS({"<189>1: Jan  5 01:30:00 PST: %A-5-B: t", "2026-01-05T01:30:00-08:00||%A-5-B|t"},
                   {"<13>Jan  5 10:30:00 CET h a: t", "2026-01-05T10:30:00+01:00|h|a|t"},
                   {"<13>2026-01-05 10:30:00,5 +01:00 h a: t", "2026-01-05T10:30:00.5+01:00|h|a|t"},
                   {"<189>1: Jan  5 09:30:00 IST: %A-5-B: t", "||%A-5-B|t"},
                   {"<189>Jan  5 09:30:00 Oslo: %A-5-B: t", "||%A-5-B|t"});
    EXPECT_HEADERS_IN(",zone=Europe/Oslo", false, {"<13>Jan  5 10:30:00 h a: t", "2026-01-05T10:30:00+01:00|h|a|t"},
                      {"<13>Jul  5 10:30:00 h a: t", "2025-07-05T10:30:00+02:00|h|a|t"},
                      {"<189>1: Jul  5 10:30:00 Oslo: %A-5-B: t", "2025-07-05T10:30:00+02:00||%A-5-B|t"},
                      {"<189>1: Oct 26 02:30:00 CEST: %A-5-B: t", "2025-10-26T02:30:00+02:00||%A-5-B|t"},
                      {"<189>1: Jul  5 10:30:00 CST: %A-5-B: t", "||%A-5-B|t"});
}

Test(syslog_devices, the_hour_that_comes_twice)
{
    EXPECT_HEADERS_IN(
        ",zone=Europe/Oslo", true, {"Oct 26 02:10:00", "2025-10-26T02:10:00+02:00|||"},
        {"Oct 26 02:59:58", "2025-10-26T02:59:58+02:00|||"}, {"Oct 26 02:00:01", "2025-10-26T02:00:01+01:00|||"},
        {"Oct 26 02:59:59", "2025-10-26T02:59:59+02:00|||"}, {"Oct 26 02:10:00", "2025-10-26T02:10:00+01:00|||"});
    struct message_format format;
    struct decoder decoder = sample_decoder("format=syslog,zone=Europe/Oslo", &format);
    cr_assert(timestamp_parse(TEXT("2026-10-25T00:30:02Z"), &decoder.arrived));
    cr_expect_str_eq(header_of(&decoder, "Oct 25 02:30:00"), "2026-10-25T02:30:00+02:00|||");
    decoder.arrived += 3595 * SECOND;
    cr_expect_str_eq(header_of(&decoder, "Oct 25 02:30:00"), "2026-10-25T02:30:00+01:00|||");
}

Test(syslog_devices, the_lines_of_an_old_file_stay_together)
{
    EXPECT_HEADERS_IN("", true, {"Feb  5 23:59:59", "2026-02-05T23:59:59Z|||"},
                      {"Feb  6 00:00:01", "2026-02-06T00:00:01Z|||"}, {"Dec 20 00:00:00", "2025-12-20T00:00:00Z|||"});
}

Test(syslog_devices, a_given_year_is_that_of_the_first_line)
{
    EXPECT_HEADERS_IN(",year=2019", true, {"Jan  9 00:00:00", "2019-01-09T00:00:00Z|||"},
                      {"Oct  1 00:00:00", "2019-10-01T00:00:00Z|||"}, {"Sep  1 00:00:00", "2019-09-01T00:00:00Z|||"},
                      {"Dec 31 23:59:58", "2019-12-31T23:59:58Z|||"}, {"Jan  1 00:00:02", "2020-01-01T00:00:02Z|||"},
                      {"Dec 31 23:59:59", "2019-12-31T23:59:59Z|||"}, {"Feb 29 00:00:00", "2020-02-29T00:00:00Z|||"});
}
