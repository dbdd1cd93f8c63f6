/* `trawlctl doctor`. */
#include "ctl/doctor/doctor.h"
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"

#include <unistd.h>

#define APPLIANCE_PATIENCE (3 * SECOND)

struct appliance_inquiry {
    const struct arguments *arguments;
    bool asked;
    struct answer answer;
};

/* No appliance need be running, so a failure is not reported. */
static const json_t *appliance_link(void *context)
{
    struct appliance_inquiry *inquiry = context;
    const char *const *options = inquiry->arguments->options;
    bool elsewhere = options[OPTION_ROOT] && !options[OPTION_SERVER];
    struct request request = {"GET", "/v1/server", .max_silence = APPLIANCE_PATIENCE};
    struct error error;
    if (!inquiry->asked && !elsewhere && (client_of(inquiry->arguments, &error) || say_error("%s", error.message)))
        client_send(inquiry->arguments, request, 0, &inquiry->answer);
    inquiry->asked = true;
    return json_object_get(inquiry->answer.json, "link");
}

static void print_advice(const json_t *finding)
{
    const json_t *fix = json_object_get(finding, "fix");
    struct text subject = member_text(finding, "subject"), warning = member_text(finding, "warning");
    if (!json_array_size(fix) && !warning.length)
        return;
    SCOPED(buffer) lines = {0};
    buffer_printf(&lines, "\n%.*s%s%.*s:\n", TEXT_ARGS(member_text(finding, "check")), subject.length ? " " : "",
                  TEXT_ARGS(subject));
    if (warning.length)
        buffer_printf(&lines, "  WARNING: %.*s\n", TEXT_ARGS(warning));
    for (size_t i = 0; i < json_array_size(fix); i++)
        buffer_printf(&lines, "  %s\n", json_string_value(json_array_get(fix, i)));
    write_printable_lines(output_buffer(), buffer_text(&lines));
}

static bool read_request(const struct arguments *arguments, struct doctor_request *request, struct port_spec *port)
{
    const char *const *options = arguments->options;
    struct error error;
    request->root = options[OPTION_ROOT] ? options[OPTION_ROOT] : "";
    request->port = options[OPTION_PORT] ? port : NULL;
    if (request->port && !port_spec_parse(options[OPTION_PORT], port, &error))
        return say_error("--port: %s", error.message);
    if (options[OPTION_CORES] && !core_list_parse(options[OPTION_CORES], &request->cores, &error))
        return say_error("--cores: %s", error.message);
    return true;
}

enum exit_status command_doctor(const struct arguments *arguments)
{
    static const struct listing_column columns[] = {
        {"CHECK", "check"}, {"OF", "subject", .optional = true}, {"STATUS", "status"}, {"DETAIL", "detail"}, {0}};
    struct appliance_inquiry inquiry = {arguments};
    struct doctor_request request = {.appliance_link = appliance_link, .context = &inquiry};
    struct port_spec port;
    if (!read_request(arguments, &request, &port))
        return STATUS_USAGE;
    if (access(FORMATTED("%s/sys/devices", request.root), X_OK) != 0)
        return status_of(say_error(
            "there is no %s/sys/devices; mount sysfs, or give --root a folder that holds a machine's sys and proc",
            request.root));
    json_auto_t *findings = doctor_examine(&request);
    answer_free(&inquiry.answer);
    print_listing(findings, columns, "");
    bool failed = false;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        failed |= text_equal(member_text(finding, "status"), TEXT("fail"));
        if (!output_wants_json())
            print_advice(finding);
    }
    return status_of(!failed);
}
