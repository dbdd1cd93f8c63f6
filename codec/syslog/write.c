#include "codec/syslog/write.h"

#include "base/number.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#define FACILITY_LOCAL0 16
#define SEVERITY_WARNING 4
#define SEVERITY_DEBUG 7
#define MAX_MESSAGE_ID 32
#define MAX_SEQUENCE_ID INT32_MAX

static char host_name[HOST_NAME_MAX + 1];

static void find_host_name(void)
{
    if (gethostname(host_name, sizeof host_name - 1) != 0)
        host_name[0] = '\0';
}

/* Not plain `severity`: under `getData *`, whoever sends a log line could then choose how loud its alert is. */
static uint64_t severity_of(const struct notification *notification)
{
    const struct value *chosen = value_member(&notification->data, TEXT("syslog_severity"));
    if (!chosen && notification->labels)
        chosen = value_member(notification->labels, TEXT("syslog_severity"));
    bool valid = chosen && chosen->kind == VALUE_INT && chosen->integer >= 0 && chosen->integer <= SEVERITY_DEBUG;
    return valid ? (uint64_t)chosen->integer : SEVERITY_WARNING;
}

/* A header's field is printable ASCII with no space, or a dash. */
static void write_field(struct buffer *out, struct text text, size_t most)
{
    buffer_add_char(out, ' ');
    for (size_t i = 0; i < LESSER(text.length, most); i++)
        buffer_add(out, text.data[i] > ' ' && text.data[i] <= '~' ? &text.data[i] : "_", 1);
    if (!text.length)
        buffer_add_char(out, '-');
}

void syslog_write_header(struct buffer *out, const struct notification *notification, uint64_t sequence)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_host_name);
    buffer_add_char(out, '<');
    number_write_unsigned(out, (uint64_t)FACILITY_LOCAL0 * 8 + severity_of(notification));
    buffer_add_text(out, TEXT(">1 "));
    nanos below = notification->time % MICROSECOND; /* the RFC allows six decimals */
    timestamp_write(out, nanos_add(notification->time, below < 0 ? -below - MICROSECOND : -below));
    write_field(out, text_of(host_name), HOST_NAME_MAX);
    buffer_add_text(out, TEXT(" trawl -"));
    write_field(out, notification->rule, MAX_MESSAGE_ID);
    if (!sequence) {
        buffer_add_text(out, TEXT(" - "));
        return;
    }
    buffer_add_text(out, TEXT(" [meta sequenceId=\""));
    number_write_unsigned(out, (sequence - 1) % MAX_SEQUENCE_ID + 1);
    buffer_add_text(out, TEXT("\"] "));
}
