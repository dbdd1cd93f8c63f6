#include "codec/json.h"
#include "tests/codec/expect.h"

Test(content, arguments_take_declared_names)
{
    expect_decoded("(heat 27)\n", "{`type`:`HeatEvent`,`value`:27}");
    expect_decoded("((Quote AB 3.0 :size 4))", "{`type`:`Quote`,`symbol`:`AB`,`price`:3,`size`:4}");
    expect_decoded("(other on)", "{`type`:`other`,`value`:`on`}");
    cr_expect_str_eq(decoded_bytes(TEXT("(x AB 1)"), TEXT("Quote")),
                     "{\"type\":\"Quote\",\"symbol\":\"AB\",\"price\":1}");
    expect_rejection("(other 1 2)", "!bad_content", "byte 9: 'other' has several arguments");
    expect_rejection("(heat 1 2)", "!bad_content", "than the 1 declared");
}

Test(content, words_and_numbers)
{
    expect_decoded("(a (set +5 007 -.5 5. +.99E-23 1e3 -0 TRUE false null))",
                   "{`type`:`a`,`value`:[5,7,-0.5,5.0,9.9e-24,1000.0,0,true,false,null]}");
    expect_decoded(
        "(a (sequence 10.0.0.1 2026-01-05T09:30:00Z 5e - . 0x1F #1 `5` `true` `` çay))",
        "{`type`:`a`,`value`:[`10.0.0.1`,`2026-01-05T09:30:00Z`,`5e`,`-`,`.`,`0x1F`,`#1`,`5`,`true`,``,`çay`]}");
}

Test(content, the_numbers_that_jade_writes)
{
    expect_decoded("(a (set 31.5F -1.0E10F 5000000000L -7L 12F 1.5L 20261229T222131000Z))",
                   "{`type`:`a`,`value`:[31.5,-10000000000.0,5000000000,-7,`12F`,`1.5L`,`20261229T222131000Z`]}");
    expect_decoded("(Quote 2L 2L)", "{`type`:`Quote`,`symbol`:`2L`,`price`:2}");
}

Test(content, long_ids_are_strings_unless_declared_numbers)
{
    expect_decoded("(a (set 17293822569102704641 -9223372036854775809 -9223372036854775808 000000000000000000007))",
                   "{`type`:`a`,`value`:[`17293822569102704641`,`-9223372036854775809`,-9223372036854775808,7]}");
    expect_decoded("(Mixed :name 10000000000000000000 :n1 10000000000000000000)",
                   "{`type`:`Mixed`,`name`:`10000000000000000000`,`n1`:1e+19}");
    expect_decoded("{`type`:`heat`,`value`:10000000000000000000}", "{`type`:`HeatEvent`,`value`:1e+19}");
    expect_decoded("<heat>10000000000000000000</heat>", "{`type`:`HeatEvent`,`value`:1e+19}");
    expect_rejection("(Mixed :count -9223372036854775809)", "!wrong_kind", "declared int");
}

Test(content, strings_have_one_escape)
{
    expect_decoded("(a :s `x \\`y\\` \\n \\\\ z` :t #4`(`)\\ :`odd name` 1)",
                   "{`type`:`a`,`s`:`x \\`y\\` \\\\n \\\\\\\\ z`,`t`:`(\\`)\\\\`,`odd name`:1}");
}

Test(content, frames_are_objects)
{
    expect_decoded("(a : at (point :x 1 :y (SET)) :q (Quote AB) :x 1 :x (`set` 2))",
                   "{`type`:`a`,`at`:{`x`:1,`y`:[]},`q`:{`symbol`:`AB`},`x`:{`value`:2}}");
}

Test(content, acts_can_be_types)
{
    expect_decoded(
        "(request :url x)(cancel 5)(failure)((inform :content x))",
        "{`type`:`request`,`url`:`x`} {`type`:`cancel`,`value`:5} {`type`:`failure`} {`type`:`inform`,`content`:`x`}");
    expect_rejection("(request :protocol http)", "!not_inform", "double the parentheses");
}

Test(content, errors_name_the_cause_and_place)
{
    expect_rejection("(heat 27", "!bad_content", "byte 8: expected ')'");
    expect_rejection("(a :x)", "!bad_content", "':x' has no value");
    expect_rejection("(a :x :y 1)", "!bad_content", "byte 6: expected a value");
    expect_rejection("(a `open)", "!bad_content", "starts at byte 3 has no closing quote");
    expect_rejection("(a #99999999999999999999999`x)", "!bad_content", "shorter than its count");
    expect_rejection("(a 1e999)", "!bad_content", "too large");
    expect_rejection("(a #1`é)", "!bad_utf8", "byte 6");
    expect_rejection("()", "!bad_content", "the event's type");
    expect_rejection("(``)", "!no_type", "empty");
}

Test(content, expressions_keep_their_shape)
{
    struct value value;
    struct error error;
    struct buffer out = {0};
    cr_assert(acl_parse_content(TEXT("((class Quote :k (set 1)) true)"), scratch_arena(), &value, &error));
    json_write_value(&out, &value);
    cr_assert(acl_parse_content(TEXT(" (class Quote)"), scratch_arena(), &value, &error));
    json_write_value(&out, &value);
    expect_written(&out, "[{`name`:`class`,`arguments`:[`Quote`],`slots`:{`k`:[1]}},true]"
                         "[{`name`:`class`,`arguments`:[`Quote`],`slots`:{}}]");
    cr_expect_not(acl_parse_content(TEXT("(a) b"), scratch_arena(), &value, &error));
}
