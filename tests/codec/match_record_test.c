#include "base/scope.h"
#include "codec/encode.h"
#include "codec/json.h"
#include "codec/stored_match.h"
#include "tests/codec/expect.h"

static const struct event_id events[] = {{UINT64_MAX, UINT32_MAX, UINT16_MAX, 255, 255}, {1, 1}};
static const char *const rules[] = {"r", "a \"quoted\",\"name\" \\ \x01 \xc3\xa9"};
static const char *const data[] = {
    "{}",
    "{`n`:null,`t`:true,`f`:false,`i`:[0,-1,63,-64,9223372036854775807,-9223372036854775808]}",
    "{`d`:[0.1,-0.0,1.0,1e21,5e-324,1.7976931348623157e308],`long id`:`92233720368547758080`}",
    "{`s`:`\\u0000\\n\\u007f\\uffff<&>`,``:``,`o`:{`l`:[[],{},[{`syslog_severity`:2}]]},`syslog_severity`:1}",
};

static struct notification sample(size_t which, struct text json)
{
    struct notification match = {text_of(rules[which % 2]), 7, 3, .time = which % 2 ? -1 : 1767605400123456789};
    match.events = events;
    match.event_count = 2;
    match.overdue = which & 1;
    match.gap = which & 2;
    cr_assert(json_parse(json, scratch_arena(), &match.data, &(struct error){0}));
    return match;
}

static void expect_same_output(const struct notification *original, struct text record)
{
    struct stored_match read;
    struct error error;
    cr_assert(stored_match_read(&read, record, &error), "%s", error.message);
    for (enum encoding encoding = ENCODING_JSON; encoding <= ENCODING_SYSLOG; encoding++) {
        struct buffer direct = {0}, stored = {0};
        if (encoding == ENCODING_BINARY)
            continue;
        encode_notification(&direct, encoding, original, NULL);
        encode_notification(&stored, encoding, &read.parsed.notification, NULL);
        cr_expect(text_equal(buffer_text(&direct), buffer_text(&stored)), "%.300s", buffer_string(&stored));
        buffer_free(&direct);
        buffer_free(&stored);
    }
    stored_match_free(&read);
    struct rule_name_room room;
    struct text head = match_record_head(record);
    cr_expect(text_equal(stored_match_rule(head, &room), original->rule));
    cr_expect_lt(head.length, 2 * original->rule.length + 16);
}

static void expect_both_formats(const struct notification *match)
{
    struct buffer record = {0}, json = {0};
    match_record_write(&record, match);
    encode_notification(&json, ENCODING_JSON, match, NULL);
    expect_same_output(match, buffer_text(&record));
    expect_same_output(match, buffer_text(&json));
    buffer_free(&record);
    buffer_free(&json);
}

Test(match_record, binary_and_older_json_give_the_bytes_of_the_match_itself)
{
    for (size_t i = 0; i < COUNT_OF(data); i++) {
        struct notification match = sample(i, unquoted(text_of(data[i])));
        expect_both_formats(&match);
    }
}

Test(match_record, one_with_many_values)
{
    static const struct value nulls[20000];
    struct member list = member_of(TEXT("l"), value_list(nulls, COUNT_OF(nulls)));
    struct notification match = sample(0, TEXT("{}"));
    match.data = value_object(&list, 1);
    expect_both_formats(&match);
}

Test(match_record, labels_are_kept_and_stay_text_in_every_encoding)
{
    static char padding[300];
    memset(padding, 'x', sizeof padding);
    const struct value tags[] = {value_string(TEXT("a\") :X-gap \"<&>\\")), value_double(2.5), value_bool(true)};
    const struct member members[] = {member_of(TEXT("a b"), value_list(tags, COUNT_OF(tags))),
                                     member_of(TEXT("syslog_severity"), value_int(2)),
                                     member_of(TEXT("long"), value_string((struct text){padding, sizeof padding}))};
    struct notification match = sample(0, TEXT("{}"));
    for (size_t count = 3; count >= 2; count--) {
        struct value labels = value_object(members, count);
        SCOPED(buffer) record = {0};
        match.labels = &labels;
        match_record_write(&record, &match);
        expect_same_output(&match, buffer_text(&record));
    }
    static const struct {
        enum encoding encoding;
        const char *part;
    } wanted[] = {
        {ENCODING_JSON,
         "\"data\":{},\"labels\":{\"a b\":[\"a\\\") :X-gap \\\"<&>\\\\\",2.5,true],\"syslog_severity\":2},"},
        {ENCODING_SYSLOG, "<130>1 "},
        {ENCODING_CONTENT,
         "((matched (r)) (labels (object :\"a b\" (sequence #16\"a\") :X-gap \"<&>\\ 2.5 true) :syslog_severity 2)))"},
        {ENCODING_ACL,
         " :X-labels \"(object :\\\"a b\\\" (sequence #16\\\"a\\\") :X-gap \\\"<&>\\ 2.5 true) :syslog_severity 2)\""},
        {ENCODING_XML,
         "<X-labels>(object :\"a b\" (sequence #16\"a\") :X-gap \"&lt;&amp;&gt;\\ 2.5 true) :syslog_severity 2)<"},
    };
    struct value labels = value_object(members, 2);
    match.labels = &labels;
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        SCOPED(buffer) out = {0};
        encode_notification(&out, wanted[i].encoding, &match, NULL);
        cr_expect(strstr(buffer_string(&out), wanted[i].part), "%s", buffer_string(&out));
    }
}

static bool is_readable(struct text record)
{
    struct stored_match match;
    bool read = stored_match_read(&match, record, &(struct error){0});
    stored_match_free(&match);
    return read;
}

Test(match_record, the_layout_is_fixed_and_skips_parts_that_it_does_not_know)
{
    struct notification match = {TEXT("r"), .time = 258, .events = &(struct event_id){300, 2, 5, 3, 1},
                                 .event_count = 1};
    match.known_id = &(struct match_id){10, 11};
    match.gap = true;
    cr_assert(json_parse(TEXT("{\"v\":[-2,\"x\"]}"), scratch_arena(), &match.data, &(struct error){0}));
    struct buffer record = {0};
    match_record_write(&record, &match);
    cr_expect(text_equal(buffer_text(&record), TEXT("\1\1r"
                                                    "\2\1\0\0\0\0\0\0\12\0\0\0\0\0\0\0\13\0\0\0\0\0\0\0"
                                                    "\2\1\1\2\3\254\2\5"
                                                    "\6\1\1v\5\2\2\3\4\1x")));
    buffer_add_text(&record, TEXT("\11\3abc"));
    expect_same_output(&match, buffer_text(&record));
    record.data[0]++;
    cr_expect_not(is_readable(buffer_text(&record)));
    buffer_free(&record);
}

Test(match_record, a_record_that_is_cut_short_is_refused)
{
    struct notification match = sample(3, unquoted(text_of(data[3])));
    struct buffer records[2] = {0};
    match_record_write(&records[0], &match);
    encode_notification(&records[1], ENCODING_JSON, &match, NULL);
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        for (size_t length = 0; length < records[i].length; length++)
            cr_assert_not(is_readable((struct text){records[i].data, length}), "%zu bytes", length);
        buffer_free(&records[i]);
    }
}
