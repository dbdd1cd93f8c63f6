/* A record of the output stream, as matches and as a mark. A node must count just the matches that it keeps. */
#include "tests/fuzz/cluster_rig.h"

#define PARTITIONS 1

static void read_matches(struct text record)
{
    struct output_mark mark = {0};
    struct buffer fresh = {0};
    struct error error;
    if (output_read_new(record, &mark, &fresh, &error)) {
        struct byte_reader in = {buffer_text(&fresh)};
        for (uint64_t i = 0; i < mark.position; i++) {
            output_get_match(&in);
            bytes_get_varint(&in);
        }
        require(!in.failed && !in.rest.length);
        uint64_t count = mark.position;
        require(output_read_new(record, &mark, &fresh, &error) && mark.position == count); /* all are duplicates now */
    }
    buffer_free(&fresh);
}

static void read_mark(struct text record)
{
    struct output_mark mark, again;
    struct buffer written = {0};
    struct error error;
    if (!output_read_mark(record, &mark, PARTITIONS, &error))
        return;
    output_put_mark(&written, &mark, PARTITIONS);
    require(output_read_mark(buffer_text(&written), &again, PARTITIONS, &error) &&
            memcmp(&mark, &again, sizeof mark) == 0);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_matches((struct text){(const char *)data, size});
    read_mark((struct text){(const char *)data, size});
    return 0;
}
