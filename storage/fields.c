#include "storage/fields.h"

static void mark_damaged(struct fields *fields)
{
    fields->damaged = true;
    fields->rest.length = 0;
}

static struct text take(struct fields *fields, uint64_t length)
{
    if (length > fields->rest.length) {
        mark_damaged(fields);
        return TEXT("");
    }
    struct text taken = {fields->rest.data, length};
    fields->rest = (struct text){taken.data + length, fields->rest.length - length};
    return taken;
}

uint64_t field_get_number(struct fields *fields)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && fields->rest.length; shift += 7) {
        unsigned char byte = (unsigned char)take(fields, 1).data[0];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    mark_damaged(fields);
    return 0;
}

struct text field_get_text(struct fields *fields)
{
    return take(fields, field_get_number(fields));
}
