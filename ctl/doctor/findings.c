#include "ctl/doctor/exam.h"

#include "base/utf8.h"

static json_t *printable(const char *text)
{
    SCOPED(buffer) clean = {0};
    utf8_write_printable(&clean, text_of(text));
    return json_string(buffer_string(&clean));
}

static json_t *latest(const struct exam *exam)
{
    return json_array_get(exam->findings, json_array_size(exam->findings) - 1);
}

void find(struct exam *exam, const char *check, const char *subject, enum verdict verdict, const char *format, ...)
{
    static const char *const names[] = {"ok", "note", "warn", "fail"};
    if (!exam->request->port)
        verdict = LESSER(verdict, VERDICT_WARN);
    SCOPED(buffer) detail = {0};
    BUFFER_ADD_ARGUMENTS(&detail, format);
    json_array_append_new(exam->findings, json_pack("{s:s,s:o?,s:s,s:o,s:n,s:[]}", "check", check, "subject",
                                                    json_string(subject), "status", names[verdict], "detail",
                                                    printable(buffer_string(&detail)), "warning", "fix"));
}

void advise(struct exam *exam, const char *format, ...)
{
    SCOPED(buffer) command = {0};
    BUFFER_ADD_ARGUMENTS(&command, format);
    json_array_append_new(json_object_get(latest(exam), "fix"), printable(buffer_string(&command)));
}

void warn_first(struct exam *exam, const char *warning)
{
    json_object_set_new(latest(exam), "warning", printable(warning));
}

void advise_boot_options(struct exam *exam, const char *topic, const char *options)
{
    advise(exam, "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s\"' | sudo tee /etc/default/grub.d/trawl-%s.cfg",
           options, topic);
    advise(exam, "sudo update-grub  # and then reboot");
}

struct phrase shell_word(const char *name)
{
    struct phrase word = {""};
    for (; *name; name++) {
        bool plain = ascii_is_word(*name) || strchr("-.:", *name) || *name & 0x80;
        phrase_add(&word, "", FORMATTED("%s%c", plain ? "" : "\\", *name));
    }
    return word;
}
