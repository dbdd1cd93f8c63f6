/* Decoding by a plan, against decoding into members: the same datagrams, sound or damaged, must give the same matches
 * and the same rejections. */
#include "codec/encode.h"
#include "dataplane/pipeline/core.h"
#include "tests/matcher/rig.h"

#define BURST 12
#define ROUNDS 1500

struct trial {
    struct rig *planned, *plain;
    uint64_t seed;
};

static uint64_t draw(struct trial *trial, uint64_t below)
{
    return hash_word(++trial->seed) % below;
}

static void note_rejection(void *context, UNUSED const struct datagram *datagram, const struct event_id *id,
                           const struct error *error)
{
    struct rig *rig = context;
    buffer_printf(&rig->matches, "!%llu.%u %d %s", (unsigned long long)id->number, id->index, error->code,
                  error->message);
    buffer_add_char(&rig->matches, '\0');
}

static struct trial compare(struct pipeline_options options, const char *rules, const char *type)
{
    options.prefilter = false;
    struct trial trial = {rig_create(options, rules), rig_create(options, rules)};
    trial.plain->core->lane->own.rows_resting = SIZE_MAX;
    trial.planned->core->sink.reject = trial.plain->core->sink.reject = note_rejection;
    cr_assert(row_plans_find(&ruleset_view(trial.planned->pipeline->ruleset)->plans, text_of(type)));
    return trial;
}

/* Exactly as large as it needs to be, so that a sanitizer sees any read past it. */
static struct datagram damage(struct trial *trial, struct text sound)
{
    static const char likely[] = "\"\\{}[],:. 019e-\x01\x02\x07\x80\xc3\xff";
    unsigned how = (unsigned)draw(trial, 16);
    size_t length = how == 0 ? 1 + draw(trial, sound.length) : how == 1 ? 2 * sound.length : sound.length;
    char *bytes = malloc(length);
    cr_assert(bytes);
    for (size_t i = 0; i < length; i++)
        bytes[i] = sound.data[i % sound.length];
    if (how == 2 || how == 3)
        bytes[draw(trial, length)] = likely[draw(trial, sizeof likely)];
    return (struct datagram){bytes, (uint32_t)length, {1, 1}};
}

static void send_and_compare(struct trial *trial, const struct text *samples, size_t sample_count)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct datagram burst[BURST];
        for (size_t i = 0, sample = draw(trial, sample_count); i < BURST; i++) {
            sample = draw(trial, 4) ? sample : draw(trial, sample_count);
            burst[i] = damage(trial, samples[sample]);
        }
        trial->planned->core->lane->own.rows_resting = 0;
        pipeline_submit(trial->planned->core, burst, BURST, 0);
        pipeline_submit(trial->plain->core, burst, BURST, 0);
        char *wanted = strdup(rig_take(trial->plain));
        assert_matches(trial->planned, wanted);
        free(wanted);
        for (size_t i = 0; i < BURST; i++)
            free((char *)burst[i].bytes);
    }
    cr_assert_gt(rig_stats(trial->planned, "all").matches, ROUNDS);
    cr_assert_gt(trial->planned->counters.events_rejected, ROUNDS / 4);
    rig_destroy(trial->planned);
    rig_destroy(trial->plain);
}

static const char *const json[] = {
    "{\"type\":\"T\",\"ts\":4,\"s\":\"abc\",\"n\":-300,\"x\":0.125,\"b\":true,\"skip\":\"z\"}",
    "{\"type\":\"T\",\"ts\":4,\"s\":\"\",\"n\":72057594037927936,\"x\":7,\"b\":false,\"skip\":\"\u00e9\"}",
    "{\"type\":\"T\",\"ts\":5,\"s\":\"ab\",\"n\":1234567,\"x\":2.50,\"skip\":\"a\\\\b\\n\\\"\\u00e9\u00e9\"}",
    "{\"type\":\"T\",\"ts\":6,\"s\":\"more than sixteen bytes\",\"n\":12345678,\"x\":-3,\"b\":false}\n",
    "{ \"type\" : \"T\" , \"ts\" : 7 , \"n\" : 10 , \"s\" : null , \"other\" : [1, {\"n\": 2}] }",
    "{\"ts\":8,\"n\":9223372036854775807,\"type\":\"T\",\"s\":\"\\t\",\"x\":1e3}",
    "{\"type\":\"T\",\"ts\":9,\"n\":1,\"n\":2,\"s\":\"x\",\"s\":null,\"skip\":7}",
    "{\"type\":\"T\",\"ts\":9,\"n\":3.0,\"x\":12345678901234567890123,\"type\":\"T\"}",
    "{\"type\":\"T\",\"ts\":9,\"n\":0,\"type\":\"U\"}",
    "{\"trawl:type\":\"T\",\"ts\":9,\"type\":\"U\",\"n\":4}",
    "{\"type\":\"T\",\"ts\":9,\"o\":{\"p\":1,\"q\":{\"r\":\"deep\"},\"n\":5},\"n\":6}",
    "{\"type\":\"T\",\"ts\":9,\"o\":{\"p\":1},\"o\":{\"q\":2}}",
    "{\"type\":\"T\",\"ts\":9,\"o\":[{\"p\":1},{\"p\":2}],\"o.q.r\":3}",
    "{\"type\":\"T\",\"ts\":9,\"o\":{\"q.r\":3}}",
    "{\"type\":\"T\",\"ts\":9,\"udp\":{\"port\":5,\"own\":\"a\"},\"skip\":\"\\u005a\"}",
    "[{\"type\":\"T\",\"ts\":9,\"n\":-0},{\"type\":\"T\",\"n\":7}]",
    "{\"type\":\"V\",\"ts\":9.25,\"x\":1.5e-21,\"skip\":1}",
    "{\"type\":\"V\",\"ts\":9.5,\"x\":1.5e-22,\"skip\":300}",
    "{\"type\":\"V\",\"ts\":9,\"x\":2.5e-70,\"skip\":2}",
    "{\"type\":\"V\",\"ts\":9.125,\"x\":900719925474099.3,\"skip\":3}",
    "{\"type\":\"V\",\"ts\":1700000000.000001,\"x\":1,\"skip\":4}",
    "{\"type\":\"V\",\"ts\":9.0000000015,\"x\":1,\"skip\":5}",
    "{\"type\":\"V\",\"ts\":9100000000.5,\"x\":1,\"skip\":6}",
    "{\"type\":\"V\",\"ts\":1700000000123.5,\"x\":1,\"skip\":7}",
    "{\"type\":\"V\",\"ts\":0.0,\"x\":1,\"skip\":8}",
};

static void compare_json(struct pipeline_options options, const char *rules)
{
    struct text samples[COUNT_OF(json)];
    for (size_t i = 0; i < COUNT_OF(json); i++)
        samples[i] = text_of(json[i]);
    struct trial trial = compare(options, rules, "T");
    send_and_compare(&trial, samples, COUNT_OF(samples));
}

#define DECLARED "event T (ts int, s string, n int, x number, b bool, skip string)\n"
#define WIDE "event T (ts int, s string, n int, x number, b bool, skip string, c int, d int, f int)\n"
#define FLAT_RULE "rule all onEvent T e getData e.s, e.n, e.x, e.b\n"
#define PATH_RULE "rule all onEvent T e getData e.s, e.n, e.o.p, e.o.q.r, e.type\n"

Test(rows, json_of_declared_and_undeclared_types)
{
    compare_json(pipeline_default_options(), DECLARED FLAT_RULE);
    compare_json(pipeline_default_options(), PATH_RULE);
    compare_json(rig_event_clock(), FLAT_RULE);
    compare_json(rig_event_clock(), PATH_RULE "rule o onEvent T e getData e.o.q, e.ts");
}

#define WHOLE_RULES                                                                                                    \
    "rule whole onEvent T e getData * where e.n > 5\n"                                                                 \
    "rule sought onEvent T e getData e.n where search(e, 'Z') or search(e, 'sixteen b')\n"                             \
    "rule said onEvent T e getData search(e, 'ab') as has where e.b\n"                                                 \
    "rule sender onEvent T e getData e.udp.port, e.udp.own, e.udp where e.n < 0 or not exists e.n\n"

Test(rows, the_whole_event_and_its_sender)
{
    compare_json(pipeline_default_options(), FLAT_RULE WHOLE_RULES);
    compare_json(rig_event_clock(), DECLARED FLAT_RULE WHOLE_RULES);
}

Test(rows, an_event_is_decoded_whole_only_if_a_rule_needs_it)
{
    struct rig *rig =
        rig_create(pipeline_default_options(), FLAT_RULE "rule whole onEvent T e getData * where e.n > 5");
    const struct batch *batch = &rig->core->lane->own;
    rig_send(rig, "{'type':'T','n':1,'skip':'y'}");
    cr_assert(batch->events->plan);
    rig_send(rig, "{'type':'T','n':6,'skip':'y'}");
    cr_assert_not(batch->events->plan);
    cr_assert(strstr(rig_take(rig), "whole(2){'e':{'n':6,'skip':'y'}}"));
    rig_destroy(rig);
}

Test(rows, an_event_that_waits_for_another_source_is_held_whole)
{
    struct pipeline_options options = rig_event_clock();
    options.watermarks.by_source = true;
    struct rig *rig =
        rig_create(options, "event T (ts int, n int)\n"
                            "rule pair onEvent T a -> T b getData * where a.n == 1 and b.n == 2 within 1m");
    static const char *const messages[] = {
        "{\"type\":\"T\",\"ts\":1,\"n\":0}",
        "{\"type\":\"T\",\"ts\":5,\"n\":2,\"s\":\"b\"} {\"type\":\"T\",\"ts\":6,\"n\":2}",
        "{\"type\":\"T\",\"ts\":3,\"n\":1,\"s\":\"a\"}"};
    for (uint32_t i = 0; i < COUNT_OF(messages); i++)
        pipeline_submit(rig->core, &(struct datagram){messages[i], (uint32_t)strlen(messages[i]), {i % 2 + 1, 1}}, 1,
                        0);
    pipeline_finish(rig->core, false);
    assert_matches(rig, "pair(3,2){'a':{'ts':3,'n':1,'s':'a'},'b':{'ts':5,'n':2,'s':'b'}} "
                        "pair(3,2){'a':{'ts':3,'n':1,'s':'a'},'b':{'ts':6,'n':2}}");
    rig_destroy(rig);
}

/* The source is an attribute that a rule reads, the time, one that is only declared, and one that is not even that. */
Test(rows, an_event_that_names_its_source_is_a_row)
{
    static const struct {
        const char *path;
        unsigned sources;
    } cases[] = {{"n", 1}, {"ts", 4}, {"host", 2}, {"site", 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pipeline_options options = rig_event_clock();
        options.watermarks = (struct watermark_settings){true, 10 * SECOND};
        memcpy(options.watermarks.source_path, cases[i].path, strlen(cases[i].path));
        struct rig *rig = rig_create(options, "event T (ts number, n int, host string)\n"
                                              "rule r onEvent T e getData e.n where e.n == 1");
        for (int event = 0; event < 4; event++)
            rig_send(rig, "{'type':'T','ts':%d,'n':1,'host':'h%d','site':%d}", 4 - event, event % 2, event % 3);
        cr_assert_eq(rig->core->lane->ordering.marks.table.holding, cases[i].sources, "%s", cases[i].path);
        cr_assert_eq(rig_stats(rig, "r").matches, 4);
        rig_destroy(rig);
    }
}

Test(rows, json_whose_type_the_listener_gives)
{
    static struct listener_formats formats = {.count = 1};
    struct error error;
    cr_assert(message_format_parse(TEXT("format=json,type=T"), formats.of, &error), "%s", error.message);
    struct pipeline_options options = pipeline_default_options();
    options.formats = &formats;
    compare_json(options, PATH_RULE);
}

static void compare_binary(struct pipeline_options options, const char *rules)
{
    struct trial trial = compare(options, rules, "T");
    struct arena arena;
    struct error error;
    cr_assert(arena_init(&arena, MIB, &error));
    struct buffer encoded[COUNT_OF(json)] = {0};
    struct text samples[COUNT_OF(json)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(json); i++) {
        struct decoder decoder = {trial.planned->catalog, &arena};
        struct event event;
        decoder_start(&decoder, text_of(json[i]));
        if (decoder_next(&decoder, &event, &error) == DECODE_EVENT &&
            encode_event(&encoded[i], ENCODING_BINARY, &event, &error))
            samples[count++] = buffer_text(&encoded[i]);
    }
    cr_assert_gt(count, COUNT_OF(json) / 2);
    send_and_compare(&trial, samples, count);
    for (size_t i = 0; i < COUNT_OF(json); i++)
        buffer_free(&encoded[i]);
    arena_destroy(&arena);
}

Test(rows, binary)
{
    compare_binary(pipeline_default_options(), DECLARED FLAT_RULE);
    compare_binary(rig_event_clock(), DECLARED FLAT_RULE);
    compare_binary(rig_event_clock(), WIDE FLAT_RULE);
    compare_binary(rig_event_clock(), DECLARED FLAT_RULE WHOLE_RULES);
}

Test(rows, binary_of_two_types_in_one_burst)
{
    compare_binary(rig_event_clock(), "event V (ts number, x number, skip int)\n" DECLARED FLAT_RULE
                                      "rule other onEvent V v getData v.x, v.ts");
}

/* The clock soon stands at the latest time, so it is the rejections that show what each time was taken for. */
Test(rows, binary_whose_time_no_rule_reads)
{
    static const nanos latest[] = {9250 * MILLISECOND - 1, 9250 * MILLISECOND, 1700000000 * SECOND + MICROSECOND - 1,
                                   1700000000 * SECOND + MICROSECOND, NANOS_MAX};
    for (size_t i = 0; i < COUNT_OF(latest); i++) {
        struct pipeline_options options = rig_event_clock();
        options.latest = latest[i];
        compare_binary(options, "event V (ts number, x number, skip int)\n" DECLARED FLAT_RULE
                                "rule other onEvent V v getData v.x");
    }
}

static void compare_layout(const char *layout, const char *more_items, const struct text *samples, size_t count)
{
    static struct listener_formats formats = {.count = 1};
    struct error error;
    cr_assert(message_format_parse(TEXT("format=wire"), formats.of, &error), "%s", error.message);
    struct pipeline_options options = pipeline_default_options();
    options.formats = &formats;
    struct phrase rules = phrase_of(
        "%s\nrule all onEvent T e getData e.n, e.s, e.big%s\nrule u onEvent U e getData e.k", layout, more_items);
    struct trial trial = compare(options, rules.string, "T");
    send_and_compare(&trial, samples, count);
}

#define MESSAGES                                                                                                       \
    "message 1 T (n i16 at 1, s text(4), skip text(2), big u64) message 2 U (k u8 at 1 scale 1, pad text(15)) ignore " \
    "7"
#define FIRST                                                                                                          \
    "\x01\xff\x02"                                                                                                     \
    "ab  xy\x01\0\0\0\0\0\0\x01"
#define SECOND_KIND                                                                                                    \
    "\x02\x05"                                                                                                         \
    "fifteen bytes.."

Test(rows, layouts)
{
    const struct text bare[] = {TEXT(FIRST), TEXT(SECOND_KIND)};
    compare_layout("layout wire bigEndian type u8 at 0 " MESSAGES, "", bare, COUNT_OF(bare));
    const struct text framed[] = {TEXT("\x01\0\x09\x11\0" FIRST), TEXT("\x01\0\x08\x11\0" SECOND_KIND),
                                  TEXT("\x02\0\x07\x11\0" FIRST "\x11\0" FIRST)};
    compare_layout(
        "layout wire littleEndian header 3 (h u8 at 2) count u16 at 0 length u16 prefix type u8 at 0 " MESSAGES,
        ", e.h", framed, COUNT_OF(framed));
    compare_layout(
        "layout wire littleEndian header 3 (h u8 at 2) count u16 at 0 length u16 prefix type u8 at 0 " MESSAGES,
        "\nrule whole onEvent T e getData * where e.h == 7", framed, COUNT_OF(framed));
}

/* The index proves these without the evaluator, except on a bound or too near one to tell. */
Test(rows, the_index_proves_only_what_is_true)
{
    struct rig *rig =
        rig_create(pipeline_default_options(),
                   "rule a onEvent T e getData e.v where e.k == \"abcd\" and e.v > 0 and e.v < 1000000000\n"
                   "rule b onEvent T e getData e.v where e.k == \"abcd\" and e.v >= 2000000000\n"
                   "rule c onEvent T e getData e.v where e.k == \"abcd\" and e.v > \"x\"\n"
                   "rule d onEvent T e getData e.v where e.k == \"abcd\" and e.v < -5 and e.v != -7\n"
                   "rule f onEvent T e getData e.v where e.k == 1 and e.v > 5\n"
                   "rule g onEvent T e getData e.v where e.k == true\n"
                   "rule h onEvent T e getData e.v where e.k in (\"\", 2)");
    pipeline_compact(rig->pipeline);
    static const char *const cases[][3] = {{"'abcd'", "0", ""},
                                           {"'abcd'", "0.001", "a"},
                                           {"'abcd'", "500000000", "a"},
                                           {"'abcd'", "1000000000", ""},
                                           {"'abcd'", "1999999999", ""},
                                           {"'abcd'", "2000000000", "b"},
                                           {"'abcd'", "1e+300", "b"},
                                           {"'abcd'", "'y'", "c"},
                                           {"'abcd'", "-7", ""},
                                           {"'abcd'", "-8", "d"},
                                           {"'abcdd'", "5", ""},
                                           {"1", "5", ""},
                                           {"1.0", "6", "f"},
                                           {"true", "6", "g"},
                                           {"''", "6", "h"},
                                           {"0", "6", ""},
                                           {"2.0", "6", "h"},
                                           {"'\\u0000'", "6", ""},
                                           {"[3,1]", "6", "f"},
                                           {"null", "6", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_send(rig, "{'type':'T','k':%s,'v':%s}", cases[i][0], cases[i][1]);
        struct phrase wanted = phrase_of("%s(%zu){'e.v':%s}", cases[i][2], i + 1, cases[i][1]);
        assert_matches(rig, *cases[i][2] ? wanted.string : "");
    }
    rig_destroy(rig);
}
