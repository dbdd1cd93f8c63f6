/* The scanner, where the property test's short texts and few rules do not reach. */
#include "base/hash.h"
#include "base/scope.h"
#include "matcher/alpha/substrings.h"
#include "tests/matcher/rig.h"

#include <stdio.h>

static void send_text(struct rig *rig, const char *name, struct text text)
{
    SCOPED(buffer) event = {0};
    buffer_printf(&event, "{\"type\":\"T\",\"n\":0,\"%s\":\"%.*s\"}", name, TEXT_ARGS(text));
    pipeline_submit(rig->core, &(struct datagram){event.data, (uint32_t)event.length}, 1, 0);
}

static struct text repeated(struct buffer *out, char c, size_t count, const char *ending)
{
    buffer_clear(out);
    while (count--)
        buffer_add_char(out, c);
    buffer_add_string(out, ending);
    return buffer_text(out);
}

static bool note_found(void *counts, uint32_t value, UNUSED size_t start)
{
    ((unsigned *)counts)[value]++;
    return true;
}

/* Two letters, so that keys overlap and share their grams all the time. */
Test(scanner, substrings_of_every_length_are_found_wherever_they_are)
{
    enum {
        KEYS = 400,
        LONGEST = 420,
        TEXT_BYTES = 600
    };
    static char letters[KEYS * LONGEST];
    uint64_t seed = 0;
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = hash_word(++seed) % 2 ? 'a' : '\0';
    const size_t counts[] = {KEYS, KEYS / 2, 50, 20, 1};
    for (size_t set = 0; set < 23 * COUNT_OF(counts); set++) {
        struct keyed_value keys[KEYS];
        size_t shortest = 1 + set / COUNT_OF(counts), count = counts[set % COUNT_OF(counts)];
        for (uint32_t i = 0; i < count; i++) {
            size_t length = shortest + hash_word(++seed) % (i % 50 ? 40 : LONGEST - shortest);
            keys[i] = (struct keyed_value){{letters + hash_word(++seed) % TEXT_BYTES, i ? length : shortest}, i};
        }
        struct region region = {0};
        const struct substrings *substrings = substrings_build(&region, keys, count);
        for (int round = 0; round < 20; round++) {
            struct text text = {letters + hash_word(++seed) % 200};
            text.length = hash_word(++seed) % (round % 2 ? TEXT_BYTES : 30);
            unsigned found[KEYS] = {0};
            substring_filter_fn *filter =
                round % 4 < 2 && cpu_has_avx512() ? substrings_filter_wide : substrings_filter;
            cr_assert(substrings_find(substrings, text, &(int64_t){INT64_MAX}, filter,
                                      (struct substring_finder){note_found, found, keys, sizeof *keys}));
            for (size_t i = 0; i < count; i++) {
                unsigned wanted = 0;
                for (size_t at = 0; at < text.length; at++)
                    wanted += text_starts_with(text_after(text, at), keys[i].text);
                if (found[i] != wanted)
                    cr_assert_fail("a key of %zu bytes: %u, not %u", keys[i].text.length, found[i], wanted);
            }
        }
        region_free(&region);
    }
}

Test(scanner, only_ascii_letters_change_case)
{
    struct rig *rig = rig_create(pipeline_default_options(),
                                 "rule k onEvent T e getData e.n where lower(e.s) contains 'k' or search(e, 'és')\n"
                                 "rule z onEvent T e getData e.n where lower(e.s) endsWith '{' or e.s startsWith 'Zz'");
    static const char *const texts[] = {"\u212a", "ÉS", "é\u017f", "[", "zz", "K", "éS", "Zz"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        send_text(rig, "s", text_of(texts[i]));
    assert_matches(rig, "k(6){'e.n':0} k(7){'e.n':0} z(8){'e.n':0}");
    rig_destroy(rig);
}

Test(scanner, a_number_is_found_by_its_digits)
{
    struct rig *rig =
        rig_create(pipeline_default_options(), "rule r onEvent T e getData 0 as n"
                                               " where search(e.x, '40') or concat(e.x + 0, '') contains '40'\n"
                                               "rule s onEvent T e getData 0 as n"
                                               " where search(e.y, 'y') and not concat(e.x + 0, '') contains '40'");
    static const char *const values[] = {"1404", "'a40'", "41", "[40]", "true"};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        rig_send(rig, "{'type':'T','y':'y','x':%s}", values[i]);
    assert_matches(rig, "r(1){'n':0} r(2){'n':0} s(3){'n':0}");
    cr_assert_eq(rig_stats(rig, "r").misused_lists, 1);
    rig_destroy(rig);
}

Test(scanner, a_value_that_repeats_in_a_burst_is_found_each_time)
{
    struct rig *rig =
        rig_create(pipeline_default_options(),
                   "rule s onEvent T e getData 0 as n where search(e.s, 'one') and not search(e.t, 'x')\n"
                   "rule t onEvent T e getData 0 as n where search(e.t, 'two') or e.t == 3544668469065756977");
    /* The long strings differ only where the memo does not look, and the number has the bytes of a string. */
    static const char *const events[] = {
        "'s':'the first ONE of two that look much alike','t':''",
        "'s':'the first ONE of two that look much alike','t':'x'",
        "'s':'the first TEN of two that look much alike','t':'x'",
        "'s':'the first TEN of two that look much alike','t':''",
        "'s':'','t':'the first ONE of two that look much alike'",
        "'s':'the first ONE of two that look much alike','t':'11111111'",
        "'t':3544668469065756977",
        "'t':3544668469065756977",
        "'t':'11111111'",
    };
    for (int burst = 0; burst < 2; burst++) {
        char texts[COUNT_OF(events)][100];
        struct datagram datagrams[COUNT_OF(events)];
        for (size_t i = 0; i < COUNT_OF(events); i++) {
            /* The second burst has other values where the first had its own. */
            int length = sprintf(texts[i], "{'type':'T',%s}", events[(i + 7 * (size_t)burst) % COUNT_OF(events)]);
            for (char *quote; (quote = strchr(texts[i], '\''));)
                *quote = '"';
            datagrams[i] = (struct datagram){texts[i], (uint32_t)length};
        }
        pipeline_submit(rig->core, datagrams, COUNT_OF(datagrams), 0);
    }
    assert_matches(rig, "s(1){'n':0} s(12){'n':0} s(17){'n':0} s(6){'n':0} "
                        "t(10){'n':0} t(16){'n':0} t(18){'n':0} t(5){'n':0} t(7){'n':0} t(8){'n':0}");
    rig_destroy(rig);
}

Test(scanner, patterns_that_require_little_text)
{
    struct rig *rig =
        rig_create(pipeline_default_options(),
                   "rule a onEvent T e getData e.n where e.s matches /\\s-K\\s/ or search(e.t, 'other')\n"
                   "rule b onEvent T e getData e.n where lower(e.s) matches /\\^.*\\^/\n"
                   "rule c onEvent T e getData e.n where e.s matches /[Rr][Uu]n\\d/ or search(e.t, 'more')\n"
                   "rule d onEvent T e getData e.n where e.u matches /\\d\\d/ or lower(e.u) == 'none'\n"
                   "rule e onEvent T e getData e.n where e.u matches /\\w=/ or lower(e.u) == 'nil'");
    static const char *const texts[] = {"a -K b", "a -k b", "^a^", "^", "rUn1", "ruN1", ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        send_text(rig, "s", text_of(texts[i]));
    send_text(rig, "u", TEXT("12"));
    assert_matches(rig, "a(1){'e.n':0} b(3){'e.n':0} c(5){'e.n':0} d(8){'e.n':0}");
    rig_destroy(rig);
}

Test(scanner, affixes_longer_than_their_keys)
{
    SCOPED(buffer) rules = {0}, text = {0};
    struct text long_text = repeated(&text, 'a', 300, "");
    buffer_printf(&rules,
                  "rule p onEvent T e getData e.n where lower(e.s) startsWith '%.*sb'\n"
                  "rule q onEvent T e getData e.n where lower(e.s) == '%.*sc'\n"
                  "rule s onEvent T e getData e.n where lower(e.s) endsWith 'a%.*s'",
                  TEXT_ARGS(long_text), TEXT_ARGS(long_text), TEXT_ARGS(long_text));
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rules));
    static const char *const endings[] = {"", "B!", "C", "c!", "a"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        send_text(rig, "s", repeated(&text, 'A', 300, endings[i]));
    assert_matches(rig, "p(2){'e.n':0} q(3){'e.n':0} s(5){'e.n':0}");
    rig_destroy(rig);
}

/* Evaluating it would spend its budget many times over. */
Test(scanner, a_rule_of_a_mebibyte_costs_no_work)
{
    SCOPED(buffer) rule = {0};
    buffer_add_string(&rule, "rule big onEvent T e getData e.n where not coalesce(e.s == 'x', false) and (e.n == 1");
    unsigned count = 0;
    while (rule.length < MIB - 100)
        buffer_printf(&rule, " or lower(e.s) contains 'md5=%016llx'", (unsigned long long)hash_word(++count));
    buffer_add_char(&rule, ')');
    struct pipeline_options options = pipeline_default_options();
    options.limits.rule_work = 1;
    struct rig *rig = rig_create(options, buffer_string(&rule));
    for (unsigned i = count - 199; i <= count + 200; i++)
        send_text(rig, "s", text_of(FORMATTED("%600s,MD5=%016llX", "", (unsigned long long)hash_word(i))));
    struct rule_stats stats = rig_stats(rig, "big");
    cr_assert(stats.matches == 200 && !rule_stats_flagged(&stats));
    rig_destroy(rig);
}

Test(scanner, a_text_that_exhausts_the_scan_is_left_to_the_evaluator)
{
    SCOPED(buffer) rules = {0}, text = {0};
    buffer_add_string(&rules, "rule alike onEvent T e getData e.n where search(e.s, 'b')");
    for (size_t length = 2; length < 200; length++)
        buffer_printf(&rules, " and search(e.s, '%.*s')", TEXT_ARGS(repeated(&text, 'a', length, "")));
    buffer_add_string(&rules,
                      "\nrule other onEvent T e getData e.n where lower(e.s) contains 'ac' and not search(e.s, 'cd')");
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rules));
    static const char *const endings[] = {"", "b", "c", "cd"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        send_text(rig, "s", repeated(&text, 'A', 5000, endings[i]));
    assert_matches(rig, "alike(2){'e.n':0} other(3){'e.n':0}");
    rig_destroy(rig);
}

Test(scanner, marks_are_cleared_when_their_values_run_out)
{
    struct rig *rig = rig_create(pipeline_default_options(),
                                 "rule r onEvent T e getData e.n where search(e.s, 'left') and search(e.s, 'right')");
    send_text(rig, "s", TEXT("left"));
    for (unsigned i = 0; i < UINT16_MAX + 2; i++)
        send_text(rig, "s", TEXT("right"));
    send_text(rig, "s", TEXT("left right"));
    cr_assert_eq(rig_stats(rig, "r").matches, 1);
    rig_destroy(rig);
}

/* The index of a removed rule stays for a while, and its slots go to other attributes. */
Test(scanner, a_removed_rule_reads_nothing)
{
    SCOPED(buffer) rules = {0};
    for (int i = 0; i < 100; i++)
        buffer_printf(&rules, "rule r%d onEvent T e getData e.n where search(e.s, 'word%d.')\n", i, i);
    buffer_add_string(&rules, "rule gone onEvent T e getData e.n where search(e, 'word')");
    struct rig *rig = rig_create(pipeline_default_options(), buffer_string(&rules));
    rig_remove(rig, "gone");
    rig_add(rig, "rule new onEvent T e getData e.n where search(e.t, 'word')");
    send_text(rig, "t", TEXT("a word"));
    send_text(rig, "s", TEXT("word7."));
    assert_matches(rig, "new(1){'e.n':0} r7(2){'e.n':0}");
    rig_destroy(rig);
}
