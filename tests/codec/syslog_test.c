/* Messages arrive at SAMPLE_ARRIVAL, which is 2026-01-05T12:00:00Z. */
#include "tests/codec/expect.h"

#include <stdio.h>
#include <stdlib.h>

#define LOG(members) "{`type`:`L`," members "}"
#define NOTICE "`facility`:1,`severity`:5,"
#define AT_0930 "`ts`:`2026-01-05T09:30:00Z`," NOTICE
#define expect_pairs(line, pairs) expect_ending("<13>a: " line, "`kv`:{" pairs "}}")

static void read_syslog(void)
{
    expect_in_format("format=syslog,type=L");
}

TestSuite(syslog, .init = read_syslog);

static void expect_ending(const char *message, const char *ending)
{
    char *decoded = strdup(decoded_bytes(unquoted(text_of(message)), TEXT("")));
    cr_expect(text_ends_with(text_of(decoded), unquoted(text_of(ending))), "%s\ngives %s", message, decoded);
    expect_bytes(unquoted(text_of(message)), decoded);
    free(decoded);
}

static void expect_time(const char *stated, const char *time)
{
    char message[100], expected[200];
    snprintf(message, sizeof message, "<13>%s h a: t", stated);
    snprintf(expected, sizeof expected, LOG("`ts`:`%s`," NOTICE "`host`:`h`,`app`:`a`,`text`:`t`"), time);
    expect_bytes(text_of(message), expected);
}

Test(syslog, rfc_5424)
{
    expect_decoded("<165>1 2026-01-05T09:30:00.003+02:00 web1 nginx 77 ID4 - \xef\xbb\xbf"
                   "caf\xc3\xa9\n",
                   LOG("`ts`:`2026-01-05T09:30:00.003+02:00`,`facility`:20,`severity`:5,`host`:`web1`,`app`:`nginx`,"
                       "`pid`:77,`msgid`:`ID4`,`text`:`caf\xc3\xa9`"));
    expect_decoded("<0>1 - - - - - -", LOG("`facility`:0,`severity`:0,`text`:``"));
    expect_decoded("<191>1 - 42 007 main 5 - -x",
                   LOG("`facility`:23,`severity`:7,`host`:`42`,`app`:`007`,`pid`:`main`,`msgid`:`5`,`text`:`-x`"));
    expect_decoded("21 <13>1 - - - - - - one\ntwo\0", LOG(NOTICE "`text`:`one\\ntwo`"));
}

Test(syslog, structured_data)
{
    expect_decoded(
        "<13>1 - - - - - [a@1 n=`3` s=`x\\]\\`\\\\\\y]`][origin ip=`10.0.0.1` ip=`10.0.0.2`][bare] t",
        LOG(NOTICE
            "`sd`:{`a@1`:{`n`:3,`s`:`x]\\`\\\\\\\\y]`},`origin`:{`ip`:[`10.0.0.1`,`10.0.0.2`]},`bare`:{}},`text`:`t`"));
    expect_decoded("<13>1 - - - - - [a] [b]", LOG(NOTICE "`sd`:{`a`:{}},`text`:`[b]`"));
    expect_decoded("<13>1 - - - - - [a][b c] t", LOG(NOTICE "`sd`:{`a`:{}},`text`:`[b c] t`"));
    expect_decoded("<13>1 - - - - - no data", LOG(NOTICE "`text`:`no data`"));
}

Test(syslog, rfc_3164_with_parts_missing)
{
    expect_decoded("<13>Jan  5 09:30:00 web1 postfix/smtpd[12]: hi: there",
                   LOG(AT_0930 "`host`:`web1`,`app`:`postfix/smtpd`,`pid`:12,`text`:`hi: there`"));
    expect_decoded("<13>Jan  5 09:30:00 sshd[12]: hi", LOG(AT_0930 "`app`:`sshd`,`pid`:12,`text`:`hi`"));
    expect_decoded("<13>Jan  5 09:30:00 kernel: hi", LOG(AT_0930 "`app`:`kernel`,`text`:`hi`"));
    expect_decoded("<13>Jan  5 09:30:00 - app[9] hi", LOG(AT_0930 "`app`:`app`,`pid`:9,`text`:`hi`"));
    expect_decoded("<13>Jan  5 09:30:00 fe80::1 see http://x", LOG(AT_0930 "`host`:`fe80::1`,`text`:`see http://x`"));
    expect_decoded("<13>Jan  5 09:30:00 rebooting", LOG(AT_0930 "`text`:`rebooting`"));
    expect_decoded("<13>su: hi", LOG(NOTICE "`app`:`su`,`text`:`hi`"));
    expect_decoded("<13>1 disk is full", LOG(NOTICE "`text`:`1 disk is full`"));
    expect_decoded("<13>Feb 30 09:30:00 h a: t", LOG(NOTICE "`text`:`Feb 30 09:30:00 h a: t`"));
    expect_decoded("Jan  5 09:30:00 h a: t", LOG("`ts`:`2026-01-05T09:30:00Z`,`host`:`h`,`app`:`a`,`text`:`t`"));
}

Test(syslog, headers_of_network_equipment)
{
    expect_decoded("<13>52: r1: *Jan  5 09:30:00 UTC: %SYS-5-CONFIG_I: done",
                   LOG(AT_0930 "`host`:`r1`,`app`:`%SYS-5-CONFIG_I`,`text`:`done`"));
    expect_decoded("<13>52: Jan  5 09:30:00 GMT: %LINK-3-UPDOWN: up",
                   LOG(AT_0930 "`app`:`%LINK-3-UPDOWN`,`text`:`up`"));
    expect_decoded("<13>Jan 05 2026 09:30:00 fw : %ASA-6-302013: Built",
                   LOG(AT_0930 "`host`:`fw`,`app`:`%ASA-6-302013`,`text`:`Built`"));
    expect_decoded("<13>date=2026-01-05 time=09:30:00",
                   LOG(NOTICE "`text`:`date=2026-01-05 time=09:30:00`,`kv`:{`date`:`2026-01-05`,`time`:`09:30:00`}"));
}

Test(syslog, a_missing_year_comes_from_the_arrival)
{
    expect_time("Dec 31 23:59:59", "2025-12-31T23:59:59Z");
    expect_time("Feb 5 00:00:00.25", "2026-02-05T00:00:00.25Z");
    expect_time("Feb  6 00:00:00", "2025-02-06T00:00:00Z");
    expect_time("Feb 29 00:00:00", "2024-02-29T00:00:00Z");
    expect_time("Mar  1 00:00:00 2019", "2019-03-01T00:00:00Z");
    expect_in_format("format=syslog,type=L,year=2015");
    expect_time("Dec 31 23:59:59", "2015-12-31T23:59:59Z");
}

Test(syslog, a_missing_zone_comes_from_the_format)
{
    expect_in_format("format=syslog,type=L,zone=-03:30");
    expect_time("Jan  5 09:30:00", "2026-01-05T09:30:00-03:30");
    expect_time("2026-01-05 09:30:00", "2026-01-05T09:30:00-03:30");
    expect_time("Jan  5 09:30:00 GMT", "2026-01-05T09:30:00Z");
    expect_time("2026-01-05T09:30:00+0100", "2026-01-05T09:30:00+0100");
}

Test(syslog, pairs)
{
    expect_pairs("[UFW BLOCK] IN=eth0 OUT= DPT=22 SYN", "`IN`:`eth0`,`OUT`:``,`DPT`:22");
    expect_pairs("a=`two \\`words\\`` b='x y' c=`7` d=`open", "`a`:`two \\`words\\``,`b`:`x y`,`c`:7,`d`:`\\`open`");
    expect_pairs("to=<a@b>, delay=0.5, list=1,2;ok=true", "`to`:`<a@b>`,`delay`:0.5,`list`:`1,2`,`ok`:true");
    expect_pairs("for root(uid=0) f=g(x) [n=-1]", "`uid`:0,`f`:`g(x)`,`n`:-1");
    expect_pairs("id=007 hex=12e34 big=99999999999999999999 e=1e-3",
                 "`id`:`007`,`hex`:`12e34`,`big`:`99999999999999999999`,`e`:0.001");
    expect_pairs("GET /a?b=1&c=2 1=2 =3 url=/x?y=z", "`url`:`/x?y=z`");
    expect_pairs("rhost=10.0.0.1 user=x rhost=10.9.9.9", "`rhost`:`10.0.0.1`,`user`:`x`");
}

#define CEF_RECORD "0|Acme|Fire\\|wall|1.0|100|Worm stopped|10|src=10.0.0.1 msg=a\\=b c=d=e\\nf  spt=1232"
#define CEF_MEMBERS                                                                                                    \
    "`cef`:{`version`:0,`vendor`:`Acme`,`product`:`Fire|wall`,`product_version`:`1.0`,`class_id`:`100`,`name`:`Worm "  \
    "stopped`,`severity`:10},`kv`:{`src`:`10.0.0.1`,`msg`:`a=b`,`c`:`d=e\\nf`,`spt`:1232}}"

Test(syslog, cef)
{
    expect_ending("<13>Jan  5 09:30:00 h CEF:" CEF_RECORD, CEF_MEMBERS);
    expect_ending("<13>Jan  5 09:30:00 CEF:" CEF_RECORD, CEF_MEMBERS);
    expect_ending("<13>1 - h CEF - - -  " CEF_RECORD, CEF_MEMBERS);
    expect_ending("<13>CEF:0|a|b|c|d|e|Low|msg=two words", "`severity`:3},`kv`:{`msg`:`two words`}}");
    expect_ending("CEF:0|a|b|c|d|e|very-high", "`severity`:10}}");
    expect_ending("CEF:0|a|b|c|d|e|Unknown|", "`name`:`e`}}");
    expect_ending("<13>Jan  5 09:30:00 gw.example fw CEF:" CEF_RECORD, CEF_MEMBERS);
    expect_ending("<13>sshd[1]: Invalid user CEF:0|a|b|c|d|e|9|", "`text`:`Invalid user CEF:0|a|b|c|d|e|9|`}");
    expect_ending("<13>CEF:0|cut|a=1", "`text`:`CEF:0|cut|a=1`,`kv`:{`a`:1}}");
}

#define LEEF_PAIRS "`event_id`:`in`},`kv`:{`user`:`Ann Lee`,`n`:2}}"

Test(syslog, leef)
{
    expect_ending("<13>Jan  5 09:30:00 h LEEF:1.0|Acme|Gate|2.1|in|user=Ann Lee\tn=2\t",
                  "`leef`:{`version`:1.0,`vendor`:`Acme`,`product`:`Gate`,`product_version`:`2.1`," LEEF_PAIRS);
    expect_ending("<13>1 2026-01-05T09:30:00Z h LEEF:2.0|a|b|c|in|^|user=Ann Lee^n=2", LEEF_PAIRS);
    expect_ending("LEEF:2.0|a|b|c|in|0x5E|user=Ann Lee^n=2", LEEF_PAIRS);
    expect_ending("LEEF:2.0|a|b|c|in|x7c|user=Ann Lee|n=2", LEEF_PAIRS);
    expect_ending("LEEF:2.0|a|b|c|in||user=Ann Lee\tn=2", LEEF_PAIRS);
    expect_ending("LEEF:2.0|a|b|c|in|user=Ann Lee\tn=2", LEEF_PAIRS);
    expect_ending("<13>Jan  5 09:30:00 h LEEF: 1.0|a|b|c|in|user=Ann Lee#011n=2", LEEF_PAIRS);
    expect_ending("LEEF:1.0|a|b|c|in|user=Ann Lee n=2", LEEF_PAIRS);
    expect_ending("LEEF:2.0|a|b|c|in|^|q=x^2 y=1^n=2", "`kv`:{`q`:`x^2 y=1`,`n`:2}}");
}

Test(syslog, json_as_the_text)
{
    expect_ending("<13>a: {`b`:{`c`:[1]}} ", "`json`:{`b`:{`c`:[1]}}}");
    expect_decoded("<13>@cee: {`b`:1}", LOG(NOTICE "`text`:`@cee: {\\`b\\`:1}`,`json`:{`b`:1}"));
    expect_ending("<13>a: {`b`:1} c", "`text`:`{\\`b\\`:1} c`}");
    expect_ending("<13>a: {`b`:", "`text`:`{\\`b\\`:`}");
}

Test(syslog, repeated_messages)
{
    expect_ending("<13>a: message repeated 12 times: [ bad user=x]",
                  "`text`:`message repeated 12 times: [ bad user=x]`,`repeated`:12,`kv`:{`user`:`x`}}");
    expect_ending("<13>a: message repeated 2 times: [ {`b`:1}]", "`repeated`:2,`json`:{`b`:1}}");
    expect_ending("<13>a: user message repeated 2 times: [ x]", "`text`:`user message repeated 2 times: [ x]`}");
}

Test(syslog, bad_utf8_is_replaced)
{
    expect_decoded(
        "<13>1 - h\xff - - - [a b=`\xc3`] k=\xe9\x80!",
        LOG(NOTICE "`host`:`h\uFFFD`,`sd`:{`a`:{`b`:`\uFFFD`}},`text`:`k=\uFFFD\uFFFD!`,`kv`:{`k`:`\uFFFD\uFFFD!`}"));
}

Test(syslog, a_declaration_gives_the_kinds)
{
    expect_in_format("format=syslog,type=Mixed");
    expect_decoded("<13>2026-01-05T09:30:00.25Z h a: t",
                   "{`type`:`Mixed`,`ts`:1767605400.25," NOTICE "`host`:`h`,`app`:`a`,`text`:`t`}");
    expect_in_format("format=syslog");
    expect_decoded("<13>t", "{`type`:`Syslog`," NOTICE "`text`:`t`}");
}

Test(syslog, refusals)
{
    expect_rejection("", "!bad_syslog", "expected a priority");
    expect_rejection("{`type`:`a`}", "!bad_syslog", "expected a priority such as <13>, or a time");
    expect_rejection("<192>x", "!bad_syslog", "from <0> to <191>");
    expect_rejection("<>x", "!bad_syslog", "from <0> to <191>");
    expect_rejection("<13>1 2026-13-05T09:30:00Z h a - - - t", "!bad_syslog", "at byte 6: expected a time");
    expect_rejection("<13>1 - h a", "!bad_syslog", "the process id");
    expect_bytes(repeated("<13>", " k%zu=1", 1100, ""), "!over_limit");
}

Test(formats, text)
{
    expect_in_format("format=text,type=L");
    expect_decoded("(a)\r\n \n\xb1 b \0", LOG("`text`:`(a)`") " " LOG("`text`:`\uFFFD b `"));
    expect_rejection(" \n", "!unknown_encoding", "empty");
}

Test(formats, records_in_a_list)
{
    expect_in_format("type=L,records=a.b");
    expect_decoded("{`b`:[{`n`:0}],`x`:`\\`a`,`a`:{`ab`:[0],`b`:[{`n`:1}, {`n`:2} ],`c`:[{}]}}\n{`a.b`:[{`n`:3}]}",
                   LOG("`n`:1") " " LOG("`n`:2") " " LOG("`n`:3"));
    expect_decoded("[{`a`:[{`b`:[]},{`b`:[{`n`:1}]}]},{`a`:{}}]", LOG("`n`:1") " !bad_json");
    expect_decoded("{`a`:{`b`:[7,{`n`:1}]}}", "!bad_json " LOG("`n`:1"));
    expect_rejection("{`n`:1}", "!bad_json", "no list of records at 'a.b'");
    expect_rejection("{`a`:{`c`:", "!bad_json", "cut short");
    expect_rejection("(a)", "!bad_json", "expected a whole JSON object");
}

Test(formats, json_and_xml_take_nothing_else)
{
    expect_in_format("format=json,type=L");
    expect_decoded("{`type`:1}\n(a)\n[{`b`:2}]", "{`trawl:type`:`L`,`type`:1} !bad_json " LOG("`b`:2"));
    expect_rejection("\xb1", "!bad_json", "as the format is json");
    expect_in_format("format=xml");
    expect_decoded("<a/><fipa-message act=`inform`><content>(b)</content></fipa-message>", "{`type`:`a`} {`type`:`b`}");
    expect_rejection("(inform :content `(a)`)", "!bad_xml", "as the format is xml");
    expect_rejection("[{`type`:`a`}]", "!bad_xml", "as the format is xml");
}
