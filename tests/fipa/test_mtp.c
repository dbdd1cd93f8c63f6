/* The multipart body and its envelope. */
#include "tests/codec/properties.h"
#include "tests/fipa/platform.h"

#define TYPE "multipart/mixed; boundary=B"
#define FROM(name) "<from><agent-identifier><name>" name "</name></agent-identifier></from>"
#define ENVELOPE(fields) "<envelope><params index=\"1\">" fields "</params></envelope>"
#define BODY(envelope, message) "--B\r\n\r\n" envelope "\r\n--B\r\n\r\n" message "\r\n--B--\r\n"

static struct mtp_message mtp;
static struct error error;

static bool read_mtp(const char *type, const char *body)
{
    return mtp_read(text_of(type), text_of(body), scratch_arena(), &mtp, &error);
}

Test(mtp, the_forms_that_platforms_write)
{
    const char *cases[][4] = {
        {"Multipart/Mixed ; x=\"a;boundary=c\";\r\n BOUNDARY = \"B\"", BODY(ENVELOPE(FROM("a")), "(x)"), "a", "(x)"},
        {TYPE, "--B \nContent-Type: application/xml\n" ENVELOPE(FROM("a")) "\n--B\nX-A: b\n\n(x)\n--B--", "a", "(x)"},
        {TYPE, BODY(ENVELOPE(""), "(x\r\n--Bz\r\n --B\r\n--B--z)") "epilogue", "", "(x\r\n--Bz\r\n --B\r\n--B--z)"},
        {TYPE, BODY(ENVELOPE(FROM("R&D &amp; zo\xeb")), "(x)"), "R&D & zo\xc3\xab", "(x)"},
        {TYPE,
         BODY("<envelope><params index=\"2\">" FROM("new") "</params><params index=\"1\">" FROM(
                  "old") "</params></envelope>",
              "(x)"),
         "new", "(x)"},
        {TYPE, BODY("\xef\xbb\xbf<!DOCTYPE envelope SYSTEM \"e.dtd\"><!-- c -->" ENVELOPE(FROM("a")), "(x)"), "a",
         "(x)"},
        {TYPE,
         BODY(ENVELOPE("<payload-encoding>windows-1251</payload-encoding>"),
              "<?xml version=\"1.0\" encoding=\"windows-1251\"?><\xe4/>"),
         "", "<\xd0\xb4/>"},
        {TYPE,
         "--B\r\n\r\n" ENVELOPE("") "\r\n--B\r\ncontent-type: text/plain;\r\n\tcharset=latin1\r\n\r\n(\xb0)\r\n--B--",
         "", "(\xc2\xb0)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(read_mtp(cases[i][0], cases[i][1]), "%zu: %s", i, error.message);
        cr_expect_str_eq(string_of(mtp.from.name), cases[i][2]);
        cr_expect_str_eq(string_of(mtp.payload), cases[i][3]);
    }
}

Test(mtp, errors_name_the_cause)
{
    const char *cases[][3] = {
        {"multipart/mixed", BODY(ENVELOPE(""), "(x)"), "needs a boundary"},
        {TYPE, "", "lacks an envelope"},
        {TYPE, "--B\r\n\r\n" ENVELOPE("") "\r\n--B\r\n\r\n(x", "cut short"},
        {TYPE, BODY(ENVELOPE(""), "(x)\r\n--B\r\n\r\n(y)"), "one message in each request"},
        {TYPE, BODY("(x)", "(x)"), "<envelope>"},
        {TYPE, BODY("", "(x)"), "<envelope>"},
        {TYPE, BODY("<letter/>", "(x)"), "not <letter>"},
        {TYPE, e2e_format(BODY("<envelope>%*s</envelope>", "(x)"), 256 * 1024, ""), "limit of 256 KiB"},
        {TYPE, BODY(ENVELOPE("<payload-encoding>runes</payload-encoding>"), "(x)"), "'runes' is not known"},
        {TYPE, BODY(ENVELOPE("<payload-encoding>latin1//IGNORE</payload-encoding>"), "(x)"), "is not known"},
        {TYPE, BODY(ENVELOPE("<payload-encoding>EUC-JP</payload-encoding>"), "(\xff)"), "byte 1 of the message"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(read_mtp(cases[i][0], cases[i][1]), "%zu", i);
        ASSERT_HAS(error.message, cases[i][2]);
    }
}

Test(mtp, any_content_comes_back_from_what_is_written)
{
    const char *contents[] = {"a<b & c>d", "a]]>b<", "\"<\\\"", "\\\"<\\\"",
                              "a\r\n<b",   "]]<]]",  "&lt;",    ".\r\n--B--\r\n."};
    for (size_t i = 0; i < 3 * COUNT_OF(contents); i++) {
        struct acl_message message = {i % 3, TEXT("inform"), .content = text_of(contents[i / 3])};
        struct buffer payload = {0}, body = {0};
        acl_write(&payload, &message);
        mtp_write(&body, &(struct mtp_message){{TEXT("<\xe2\x82\xac>")}, {TEXT("b")}, buffer_text(&payload)},
                  1767605400 * SECOND + 7 * MILLISECOND);
        ASSERT_HAS(buffer_string(&body), "<date>20260105T093000007Z</date>");
        cr_assert(read_mtp(mtp_type_of(buffer_text(&body)).string, buffer_string(&body)), "%s", error.message);
        cr_assert_str_eq(string_of(mtp.from.name), "<\xe2\x82\xac>");
        cr_assert(acl_parse(mtp.payload, scratch_arena(), &message, &error), "%s", error.message);
        cr_assert_str_eq(string_of(message.content), contents[i / 3], "%s", buffer_string(&body));
        buffer_free(&payload);
        buffer_free(&body);
    }
}
