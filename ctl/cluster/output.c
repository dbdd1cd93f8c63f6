#include "ctl/cluster/output.h"

#define WHAT "a notification"

void output_put_header(struct buffer *out, const struct output_header *header)
{
    const uint64_t numbers[] = {CLUSTER_FIRST_FORMAT, OUTPUT_MATCHES,  header->partition,
                                header->owner,        header->through, (uint64_t)header->made};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        field_put_number(out, numbers[i]);
}

static struct output_header get_header(struct fields *in)
{
    uint64_t partition = field_get_number(in);
    struct output_header header = {(unsigned)partition, field_get_number(in)};
    header.through = field_get_number(in);
    header.made = (nanos)field_get_number(in);
    in->damaged |= partition >= MATCHER_PARTITIONS;
    return header;
}

void output_put_match(struct buffer *out, const struct output_match *match)
{
    field_put_number(out, match->position);
    field_put_number(out, match->node);
    match_put(out, &match->stored);
}

struct output_match output_get_match(struct fields *in)
{
    struct output_match match = {field_get_number(in)};
    match.node = (uint8_t)field_get_number(in);
    match.stored = match_get(in);
    return match;
}

void output_put_mark(struct buffer *out, const struct output_mark *mark, unsigned partitions)
{
    field_put_number(out, CLUSTER_FIRST_FORMAT);
    field_put_number(out, OUTPUT_MARK);
    field_put_number(out, mark->sequence);
    field_put_number(out, mark->position);
    for (unsigned i = 0; i < partitions; i++)
        field_put_number(out, mark->through[i]);
}

bool output_read_mark(struct text record, struct output_mark *mark, unsigned partitions, struct error *error)
{
    struct fields in = {record};
    if (!record_read_format(&in, WHAT, error))
        return false;
    in.damaged |= field_get_number(&in) != OUTPUT_MARK;
    *mark = (struct output_mark){field_get_number(&in)};
    mark->position = field_get_number(&in);
    for (unsigned i = 0; i < partitions; i++)
        mark->through[i] = field_get_number(&in);
    return !in.damaged || record_damaged("a mark among the notifications", error);
}

bool output_read_header(struct fields *in, struct output_header *header, struct error *error)
{
    *header = (struct output_header){0};
    if (!record_read_format(in, WHAT, error))
        return false;
    if (field_get_number(in) == OUTPUT_MATCHES)
        *header = get_header(in);
    else
        in->rest.length = 0;
    return !in->damaged || record_damaged(WHAT, error);
}

bool output_read_new(struct text record, struct output_mark *mark, struct buffer *fresh, struct error *error)
{
    struct fields in = {record};
    struct output_header header;
    if (!output_read_header(&in, &header, error))
        return false;
    uint64_t *through = &mark->through[header.partition];
    while (in.rest.length && !in.damaged) {
        struct output_match match = output_get_match(&in);
        if (match.position > *through) {
            output_put_match(fresh, &match);
            field_put_number(fresh, (uint64_t)header.made);
            mark->position++;
        }
    }
    *through = GREATER(*through, header.through);
    return in.damaged ? record_damaged(WHAT, error) : !fresh->failed || error_no_memory(error);
}
