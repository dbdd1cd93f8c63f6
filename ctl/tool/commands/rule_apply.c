/* `trawlctl rule apply`: sends the files, and shows what differs. */
#include "base/charset.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"
#include "ctl/tool/rule_file.h"
#include "ctl/tool/walk.h"

#include <stdio.h>

#define CONTEXT_LINES 2

struct search {
    struct rule_files files;
    const char *operand;
};

static bool add_file(void *context, const char *path)
{
    struct search *search = context;
    return (strcmp(path, search->operand) != 0 && !is_rule_file(path)) || rule_files_add(&search->files, path);
}

static bool find_files(const struct arguments *arguments, struct search *search)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        char *path = arguments->operands[i];
        size_t before = search->files.list.count;
        search->operand = path;
        bool is_walked = strcmp(path, "-") != 0 && !text_starts_with(text_of(path), TEXT("/dev/fd/")) &&
                         strcmp(path, "/dev/stdin") != 0;
        if (!(is_walked ? walk_files(path, TEXT(""), add_file, search) : add_file(search, path)))
            return false;
        /* With --prune, a wrong path would remove every rule. */
        if (search->files.list.count == before)
            return say_error("%s has no .rdl files", path);
    }
    return true;
}

static bool write_file(struct buffer *body, const struct rdl_file *file)
{
    SCOPED(buffer) text = {0};
    if (!charset_decode(file->source, NULL, &text, &(struct error){0}) || text.failed)
        return say_error("out of memory");
    /* JSON cannot carry it, and the compiler says best what is wrong. */
    if (utf8_valid_length(buffer_text(&text)) < text.length) {
        rdl_unit_free(rule_file_compile_source(file->name, file->source, NULL));
        return false;
    }
    buffer_add_string(body, "{\"name\":");
    json_write_string(body, text_of(file->name));
    buffer_add_string(body, ",\"text\":");
    json_write_string(body, buffer_text(&text));
    buffer_add_char(body, '}');
    return true;
}

static bool write_body(const struct arguments *arguments, struct buffer *body)
{
    struct search search = {0};
    bool going = find_files(arguments, &search);
    for (size_t i = 0; going && i < search.files.list.count; i++) {
        buffer_add_string(body, i ? "," : "{\"files\":[");
        going = write_file(body, &search.files.list.items[i]);
    }
    buffer_add_string(body, "]}");
    rule_files_free(&search.files);
    return going && (!body->failed || say_error("out of memory"));
}

static void print_lines(char sign, struct text lines)
{
    while (lines.length) {
        output_printf("  %c ", sign);
        write_printable_lines(output_buffer(), text_take_until(&lines, "\n"));
    }
}

static struct text first_line(struct text text)
{
    const char *end = memchr(text.data, '\n', text.length);
    return end ? text_between(text.data, end + 1) : text;
}

static struct text last_line(struct text text)
{
    const char *before = text.length ? memrchr(text.data, '\n', text.length - 1) : NULL;
    return before ? text_after(text, (size_t)(before + 1 - text.data)) : text;
}

/* The lines between those that both begin and end with, and a few of these. */
static void print_difference(struct text before, struct text after)
{
    struct text leading = {before.data, 0}, trailing = TEXT("");
    for (int kept = 0; before.length && text_equal(first_line(before), first_line(after));) {
        size_t length = first_line(before).length;
        leading.length += length;
        if (++kept > CONTEXT_LINES)
            leading = text_after(leading, first_line(leading).length);
        before = text_after(before, length), after = text_after(after, length);
    }
    for (int kept = 0; before.length && text_equal(last_line(before), last_line(after));) {
        struct text line = last_line(before);
        trailing = (struct text){line.data, line.length + trailing.length};
        if (++kept > CONTEXT_LINES)
            trailing.length -= last_line(trailing).length;
        before.length -= line.length, after.length -= line.length;
    }
    print_lines(' ', leading);
    print_lines('-', before);
    print_lines('+', after);
    print_lines(' ', trailing);
}

static void print_changes(const json_t *result)
{
    const json_t *changes = json_object_get(result, "changes");
    uint64_t count = member_count(result, "change_count");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        output_printf("%s %s ", member_text(change, "action").data, member_text(change, "what").data);
        write_printable_lines(output_buffer(), member_text(change, "name"));
        if (member_text(change, "before").length && member_text(change, "after").length)
            print_difference(member_text(change, "before"), member_text(change, "after"));
    }
    if (count > json_array_size(changes))
        output_printf("and %" PRIu64 " more\n", count - json_array_size(changes));
    if (!count)
        output_printf("nothing differs\n");
    else
        output_printf("%s %" PRIu64 " change%s\n",
                      json_is_true(json_object_get(result, "dry_run")) ? "would make" : "made", COUNTED(count));
}

enum exit_status command_rule_apply(const struct arguments *arguments)
{
    SCOPED(buffer) body = {0};
    if (!write_body(arguments, &body))
        return status_of(say_error("nothing was changed"));
    SCOPED(answer) answer;
    char route[64];
    snprintf(route, sizeof route, "/v1/rules/apply?prune=%s&dry_run=%s",
             arguments->options[OPTION_PRUNE] ? "true" : "false",
             arguments->options[OPTION_DRY_RUN] ? "true" : "false");
    const char *path = arguments->operands[0];
    if (!client_send(arguments, (struct request){"POST", route, buffer_text(&body), "application/json"}, 0, &answer))
        return status_of(
            say_error("%s", rule_file_say_refusal(path, answer.json) ? "nothing was changed" : answer.failure.message));
    rule_file_say_warnings(path, answer.json);
    warn_of_lost_state(json_object_get(answer.json, "state"));
    if (!print_if_json(answer.json))
        print_changes(answer.json);
    uint64_t others = member_count(answer.json, "not_in_file");
    if (others)
        say("trawlctl: the appliance has %" PRIu64 " more rule%s, which --prune would remove", COUNTED(others));
    return STATUS_OK;
}
