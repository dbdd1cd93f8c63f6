#include "codec/json.h"
#include "tests/codec/expect.h"

Test(json, values)
{
    expect_decoded(" {\n`a` : [1, -2.50, 3e2, true, null, {}, []] ,`type`:`T`, `o`:{`type`:``}}\r\n",
                   "{`type`:`T`,`a`:[1,-2.5,300.0,true,null,{},[]],`o`:{`type`:``}}");
    expect_decoded("{`type`:`T`,`s`:`\\u00e9\\ud83d\\ude00\\/\\b\\n\\\\\\`ü\\u0000`}",
                   "{`type`:`T`,`s`:`é😀/\\u0008\\n\\\\\\`ü\\u0000`}");
    expect_decoded("{`type`:`T`,`max`:9223372036854775807,`over`:9223372036854775808,`ts`:1700000000.123456789}",
                   "{`type`:`T`,`max`:9223372036854775807,`over`:`9223372036854775808`,`ts`:1700000000.123456789}");
}

Test(json, declarations_apply)
{
    expect_decoded("{`type`:`heat`,`value`:27}", "{`type`:`HeatEvent`,`value`:27}");
    expect_decoded("{`type`:`Quote`,`price`:3.0,`size`:null,`x`:1}", "{`type`:`Quote`,`price`:3,`size`:null,`x`:1}");
    expect_rejection("{`type`:`Quote`,`price`:`3`}", "!wrong_kind", "Quote.price");
}

Test(json, the_last_of_a_repeated_name_counts)
{
    expect_decoded("{`type`:`a`,`x`:1,`y`:{`k`:1,`\\u006b`:2},`x`:3,`type`:`b`}", "{`type`:`b`,`x`:3,`y`:{`k`:2}}");
    expect_decoded("{`type`:`Quote`,`symbol`:`a`,`price`:1,`symbol`:`b`}", "{`type`:`Quote`,`symbol`:`b`,`price`:1}");
    expect_bytes(repeated("{`type`:`a`", ",`x`:%zu,`y`:0", 500, "}"), "{`type`:`a`,`x`:499,`y`:0}");
}

Test(json, type_can_be_an_attribute)
{
    cr_expect_str_eq(decoded_bytes(TEXT("{\"type\":5}"), TEXT("T")), "{\"trawl:type\":\"T\",\"type\":5}");
    expect_decoded("{`trawl:type`:`T`,`type`:5}", "{`trawl:type`:`T`,`type`:5}");
    expect_decoded("{`type`:`T`,`trawl:type`:5}", "{`type`:`T`,`trawl:type`:5}");
}

Test(json, errors_name_the_cause_and_place)
{
    expect_rejection("{`type`:`a`,`x`:NaN}", "!bad_json", "byte 16: expected a JSON value, but found 'NaN}'");
    expect_rejection("{`type`:`a`,`x`:01}", "!bad_json", "byte 17");
    expect_rejection("{`type`:`a`,`x`:1,}", "!bad_json", "a name in double quotes");
    expect_rejection("{`type`:`a`,`x`:1e999}", "!bad_json", "too large");
    expect_rejection("{`type`:`a`,`x`:`C:\\dir`}", "!bad_json", "byte 19: expected an escape");
    expect_rejection("{`type`:`a`,`x`:`\t`}", "!bad_json", "control character 0x09");
    expect_rejection("{`type`:`a`,`x`:`\\ud800`}", "!bad_utf8", "surrogate");
    expect_rejection("{`type`:`a`,`x`:`\\udc00\\ud800`}", "!bad_utf8", "surrogate");
    expect_rejection("{`type`:`a`,`x`:`caf\xe9`}", "!bad_utf8", "byte 20: the byte 0xe9");
    expect_rejection("{`x`:1}", "!no_type", "no \"type\"");
    expect_rejection("{`type`:7}", "!no_type", "an integer");
    expect_rejection("{`type`:``}", "!no_type", "empty");
}

Test(json, parse_takes_any_one_value)
{
    struct value value;
    struct error error;
    struct buffer out = {0};
    cr_assert(json_parse(TEXT(" 12 "), scratch_arena(), &value, &error));
    cr_expect_eq(value.integer, 12);
    cr_assert(json_parse(TEXT("[0.10,\"a\"]"), scratch_arena(), &value, &error));
    json_write_value(&out, &value);
    expect_written(&out, "[0.1,`a`]");
    cr_expect_not(json_parse(TEXT("1 2"), scratch_arena(), &value, &error));
    cr_expect_not(json_parse((struct text){0}, scratch_arena(), &value, &error));
    cr_assert(json_parse(repeated("{`a`:0", ",`k%zu`:1", 100000, "}"), scratch_arena(), &value, &error));
    cr_expect_eq(value.length, 100001);
}

Test(json, strings_are_safe_on_a_terminal)
{
    struct buffer out = {0};
    json_write_string(&out, TEXT("\x1b[0m\x7f\xc2\x9b\xff"));
    expect_written(&out, "`\\u001b[0m\\u007f\\u009b\uFFFD`");
}

/* Runs of backslashes, and every other escape, fall on each side of every edge of a block. */
Test(json, escapes_are_read_and_written_at_any_place)
{
    static const struct {
        const char *sent, *written;
    } pieces[] = {
        {"\\\\", "\\\\"},
        {"\\\"", "\\\""},
        {"\\n", "\\n"},
        {"\\r", "\\r"},
        {"\\t", "\\t"},
        {"n", "n"},
        {"~", "~"},
        {"\\/", "/"},
        {"\\b", "\\u0008"},
        {"\\u001f", "\\u001f"},
        {"\\u0000", "\\u0000"},
        {"\x7f", "\\u007f"},
        {"é", "é"},
    };
    uint64_t seed = 0;
    for (size_t round = 0; round < 10000; round++) {
        struct buffer sent = {0}, written = {0};
        buffer_add_string(&sent, "{\"type\":\"T\",\"o\":{\"s\":\"");
        buffer_add_text(&written, buffer_text(&sent));
        size_t kinds = 1 + round % COUNT_OF(pieces), rarity = 1 + hash_word(++seed) % 4 * 20;
        for (size_t left = hash_word(++seed) % 200; left; left--) {
            size_t piece = hash_word(++seed) % (kinds * rarity);
            buffer_add_string(&sent, piece < kinds ? pieces[piece].sent : "a");
            buffer_add_string(&written, piece < kinds ? pieces[piece].written : "a");
        }
        buffer_add_string(&sent, "\",\"t\":\"\\\\\"}}");
        buffer_add_string(&written, "\",\"t\":\"\\\\\"}}");
        expect_written(&written, decoded_bytes(buffer_text(&sent), TEXT("")));
        buffer_free(&sent);
    }
}

Test(json, a_quote_is_escaped_at_any_place_in_any_length)
{
    for (size_t length = 1; length < 40; length++) {
        for (size_t place = 0; place < length; place++) {
            char text[40];
            memset(text, 'a', sizeof text);
            text[place] = '"';
            struct buffer out = {0};
            json_write_string(&out, (struct text){text, length});
            cr_assert(out.length == length + 3 && out.data[place + 1] == '\\');
            buffer_free(&out);
        }
    }
}

Test(json, an_object_is_written_whole_or_fails_in_any_room)
{
    const struct value items[] = {value_string(TEXT("a\\")), value_int(INT64_MAX), value_int(-1)};
    const struct member members[] = {member_of(TEXT("a"), value_list(items, 2)), member_of(TEXT("b"), items[1]),
                                     member_of(TEXT("c"), value_list(items, 3)),
                                     member_of(TEXT("d"), value_list(items, 0)),
                                     member_of(TEXT("e"), value_list(items + 1, 1))};
    const struct value object = value_object(members, COUNT_OF(members));
    const struct text wanted = TEXT("{\"a\":[\"a\\\\\",9223372036854775807],\"b\":9223372036854775807,"
                                    "\"c\":[\"a\\\\\",9223372036854775807,-1],\"d\":[],\"e\":[9223372036854775807]}");
    for (size_t size = 1; size < 300; size++) {
        char room[400] = "";
        struct buffer out = buffer_fixed(room, size);
        json_write_value(&out, &object);
        cr_assert(out.failed ? size <= wanted.length : text_equal(buffer_text(&out), wanted), "%zu bytes", size);
        for (size_t i = size; i < sizeof room; i++)
            cr_assert_eq(room[i], 0);
    }
}
