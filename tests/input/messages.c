#include "base/bounds.h"
#include "tests/input/transcript.h"

#define A "{\"type\":\"a\"}"
#define B "{\"type\":\"b\"}"
#define GOT_A(line) #line " {'type':'a'}\n"
#define GOT_B(line) #line " {'type':'b'}\n"

Test(messages, json_in_every_layout)
{
    EXPECT(READ("x", A "\n\n" B), GOT_A(1) GOT_B(3), "");
    EXPECT(READ("x", "\xef\xbb\xbf" A "\r\n" B "\r\n"), GOT_A(1) GOT_B(2), "");
    EXPECT(READ("x", A "\r" B "\r"), GOT_A(1) GOT_B(2), "");
    EXPECT(READ("x", A B), GOT_A(1) GOT_B(1), "");
    EXPECT(READ("x", "[" A "," B "]"), GOT_A(1) GOT_B(1), "");
    EXPECT(READ("x", "[\n  {\n    \"type\": \"a\"\n  },\n  " B ",\n]\n[]\n"), GOT_A(2) GOT_B(5), "");
    EXPECT(READ("x", "{\n\"type\": \"a\"\n}\n" B), GOT_A(1) GOT_B(4), "");
    EXPECT(READ("x", "```json\n// exported\n" A ",\n# more\n" B "\n```\n"), GOT_A(3) GOT_B(5), "");
    EXPECT(READ("x", "\x1e" A "\n\x1e" B "\n"), GOT_A(1) GOT_B(2), "");
    EXPECT(READ("x", ""), "", "");
}

Test(messages, unindented_nested_objects_are_not_records)
{
    EXPECT(READ("x", "{\"type\":\"a\",\"l\":[\n" B ",\n" B "\n]}\n"),
           "1 {'type':'a','l':[{'type':'b'},{'type':'b'}]}\n", "");
}

Test(messages, a_line_cut_anywhere_harms_no_neighbour)
{
    static const char *const lines[] = {
        "{\"type\":\"c\",\"s\":\"x\\\"}{\",\"l\":[{\"type\":\"b\"},[1,2]],\"o\":{\"type\":\"b\"}}",
        "(c :s \"x)(\" :l (set (b :v 1) 2))",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        for (int cut = 1; cut < (int)strlen(lines[i]); cut++) {
            char file[256];
            snprintf(file, sizeof file, A "\n%.*s\n" B "\n" A "\n", cut, lines[i]);
            EXPECT(transcribe("x", text_of(file), (struct input_options){0}), GOT_A(1) "2 !\n" GOT_B(3) GOT_A(4), "\n");
            snprintf(file, sizeof file, "[\n " A ",\n %.*s\n " B ",\n " A "\n]", cut, lines[i]);
            EXPECT(transcribe("x", text_of(file), (struct input_options){0}), GOT_A(2) "3 !\n" GOT_B(4) GOT_A(5), "\n");
        }
    }
}

Test(messages, each_bad_line_takes_one_position)
{
    EXPECT(READ("x", A "\n{\"a\":\nnonsense\n[INFO] up\n" A "}\n" B), GOT_A(1) "2 !\n3 !\n4 !\n5 !\n" GOT_B(6),
           "not 'nonsense'");
    EXPECT(READ("x", "1,\"b\":2}\n" A "\n" B), "1 !\n" GOT_A(2) GOT_B(3), "expected an event");
    EXPECT(READ("x", "[1,\"a,b\",[2,3]," A "]"), "1 !\n1 !\n1 !\n" GOT_A(1), "not '[2,3]'");
    EXPECT(READ("x", "[{\"a\":1," B "]"), "1 !\n" GOT_B(1), "\n");
}

Test(messages, a_broken_pretty_record_gives_no_inner_events)
{
    EXPECT(READ("x", "{\n  \"s\": \"open,\n  \"l\": [\n    " A "\n  ]\n}\n" B), "1 !\n" GOT_B(7), "lines up to 6");
}

Test(messages, an_array_cut_short_is_reported)
{
    EXPECT(READ("x", "[" A ",\n"), GOT_A(1) "2 !\n", "no closing ']'");
}

Test(messages, a_record_over_the_limit_is_passed_over)
{
    static const char *const forms[][2] = {{A "\n{\"s\":\"", "\"}\n" B}, {"[" A ",{\"s\":\"", "\"}," B "]"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct buffer file = {0};
        buffer_printf(&file, "%s%*s%s", forms[i][0], (int)(5 * EVENT_MAX_BYTES), "", forms[i][1]);
        EXPECT(transcribe("x", buffer_text(&file), (struct input_options){0}),
               i ? GOT_A(1) "1 !\n" GOT_B(1) : GOT_A(1) "2 !\n" GOT_B(3), "1 MiB");
        buffer_free(&file);
    }
}

Test(messages, a_one_line_array_longer_than_the_window)
{
    struct buffer file = {0};
    for (int i = 0; i < 300000; i++)
        buffer_printf(&file, "%c{\"type\":\"a\",\"s\":\"\\\\\\\"%d\"}", i ? ',' : '[', i);
    buffer_add_char(&file, ']');
    struct transcript transcript = transcribe("x", buffer_text(&file), (struct input_options){0});
    cr_expect_eq(transcript.events, 300000);
    cr_expect_str_empty(transcript.messages);
    buffer_free(&file);
}

Test(messages, content_and_acl)
{
    EXPECT(READ("x", "(a)\n((a) (b))\n(inform\n :content \"((b))\")\n(inform :content #3\"(a))\n"),
           GOT_A(1) GOT_A(2) GOT_B(2) GOT_B(3) GOT_A(5), "");
    EXPECT(READ("x", "(a :s \"one\n(two\")\n(b)"), "1 {'type':'a','s':'one\\n(two'}\n" GOT_B(3), "");
    EXPECT(READ("x", "(request :content x)\n(b)"), "1 !\n" GOT_B(2), "only inform");
}

#define XML(content) "<fipa-message act=\"inform\">\n <content>" content "</content>\n</fipa-message>\n"

Test(messages, xml)
{
    EXPECT(READ("x", "<?xml version=\"1.0\"?>\n" XML("(a)") XML("(b)")), GOT_A(1) GOT_B(5), "");
    EXPECT(READ("x", XML("<![CDATA[(a :s \"</fipa-message>\")]]>") XML("(b)")),
           "1 {'type':'a','s':'</fipa-message>'}\n" GOT_B(4), "");
    EXPECT(READ("x", "<fipa-message act=\"inform\">\n <cont\n" XML("(b)")), "1 !\n" GOT_B(3), "\n");
    EXPECT(READ("x", "<fipa-message act=\"inform\"/>\n" XML("(b)")), "1 !\n" GOT_B(2), "no content");
}

Test(messages, types_and_declarations)
{
    EXPECT(READ("x", "{\"v\":1}"), "1 !\n", "--type");
    EXPECT(READ("x", "{\"v\":1}", TYPED), "1 {'type':'T','v':1}\n", "");
    EXPECT(READ("x", "(t 3.0)\n(t 3.5)", .catalog = declare("event T as t (v int)")), "1 {'type':'T','v':3}\n2 !\n",
           "declared int");
    EXPECT(READ("x", "{\"type\":\"caf\xe9\"}"), "1 !\n", "--charset");
}

#define WRAPPED TYPED, .datagrams.records = "a.r"
#define MEMBER(line, n) #line " {'type':'T','n':" #n "}\n"

Test(messages, records_in_a_list)
{
    EXPECT(
        READ("x",
             "{\n \"r\": [{\"n\":0}],\n \"a\": {\"r\": [\n  {\n   \"n\": 1\n  },\n  {\"n\":2}\n ]},\n \"z\": [1]\n}\n"
             "# more\n{\"a\":{\"r\":[]}}\n[{\"a\":{\"r\":[{\"n\":3}]}}]\n",
             WRAPPED),
        MEMBER(4, 1) MEMBER(7, 2) MEMBER(13, 3), "");
    EXPECT(READ("x", "{\"n\":1}\nwords\n{\"a\":{\"r\":[{\"n\":2}]}}", WRAPPED), "1 !\n2 !\n" MEMBER(3, 2),
           "no list of records at 'a.r'");
    EXPECT(READ("x", "{\"a\":{\"r\":[{\"n\":1},{\"n\n{\"a\":{\"r\":[{\"n\":2}]}}\n", WRAPPED),
           MEMBER(1, 1) "1 !\n" MEMBER(2, 2), "JSON");
    EXPECT(READ("x", "{\"a\":{\"r\":[{\"n\":1}", WRAPPED), MEMBER(1, 1) "1 !\n", "cut short");
}

Test(messages, a_wrapper_may_be_longer_than_the_window)
{
    struct buffer file = {0};
    buffer_printf(&file, "{\"pad\":\"%*s\",\"a\":{\"r\":[{}", 4 << 20, "");
    for (int i = 0; i < 5000; i++)
        buffer_printf(&file, ",{\"n\":1%1000s}", "");
    buffer_add_string(&file, "]}}");
    struct transcript read = transcribe("x", buffer_text(&file), (struct input_options){WRAPPED});
    cr_expect(read.events == 5001 && !*read.messages, "%zu events: %s", read.events, read.messages);
    buffer_free(&file);
}
