#include "ctl/cluster/output.h"
#include "base/fields.h"

#define WHAT "a notification"

void output_put_header(struct buffer *out, const struct output_header *header)
{
    PUT_FIELDS(out, CLUSTER_FORMAT, OUTPUT_MATCHES, header->partition, header->owner, header->through,
               (uint64_t)header->made);
}

void output_put_match(struct buffer *out, const struct output_match *match)
{
    PUT_FIELDS(out, match->position, match->node);
    notification_put(out, &match->stored);
}

struct output_match output_get_match(struct byte_reader *in)
{
    struct output_match match = {bytes_get_varint(in)};
    match.node = (uint8_t)bytes_get_varint(in);
    match.stored = match_get(in);
    return match;
}

void output_put_mark(struct buffer *out, const struct output_mark *mark, unsigned partitions)
{
    PUT_FIELDS(out, CLUSTER_FIRST_FORMAT, OUTPUT_MARK, mark->sequence, mark->position);
    for (unsigned i = 0; i < partitions; i++)
        bytes_put_varint(out, mark->through[i]);
}

bool output_read_mark(struct text record, struct output_mark *mark, unsigned partitions, struct error *error)
{
    struct byte_reader in = {record};
    if (!record_read_format(&in, WHAT, error))
        return false;
    in.failed |= bytes_get_varint(&in) != OUTPUT_MARK;
    *mark = (struct output_mark){bytes_get_varint(&in)};
    mark->position = bytes_get_varint(&in);
    for (unsigned i = 0; i < partitions; i++)
        mark->through[i] = bytes_get_varint(&in);
    return !in.failed || record_damaged("a mark among the notifications", error);
}

bool output_read_header(struct byte_reader *in, struct output_header *header, struct error *error)
{
    *header = (struct output_header){0};
    if (!record_read_format(in, WHAT, error))
        return false;
    uint64_t partition = 0;
    if (bytes_get_varint(in) == OUTPUT_MATCHES)
        GET_FIELDS(in, partition, header->owner, header->through, header->made);
    else
        in->rest.length = 0;
    header->partition = (unsigned)partition;
    return bytes_require(in, partition < MATCHER_PARTITIONS) || record_damaged(WHAT, error);
}

bool output_read_new(struct text record, struct output_mark *mark, struct buffer *fresh, struct error *error)
{
    struct byte_reader in = {record};
    struct output_header header;
    if (!output_read_header(&in, &header, error))
        return false;
    uint64_t *through = &mark->through[header.partition];
    while (in.rest.length && !in.failed) {
        struct output_match match = output_get_match(&in);
        if (bytes_require(&in, match.position <= header.through) && match.position > *through) {
            output_put_match(fresh, &match);
            bytes_put_varint(fresh, (uint64_t)header.made);
            mark->position++;
        }
    }
    *through = GREATER(*through, header.through);
    return in.failed ? record_damaged(WHAT, error) : !fresh->failed || error_no_memory(error);
}
