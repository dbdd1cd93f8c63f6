/* Finds the lists of events in JSON that wraps them, as CloudTrail's {"Records":[...]} does. It takes the text a piece
 * at a time and keeps none of it, so a wrapper may have any size. The path is names with dots between. It passes
 * through any list on its way, and a name may itself hold dots. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdint.h>

#define RECORDS_MAX_DEPTH 32
#define RECORDS_CUT_SHORT "the JSON around the records is not closed, so it may be cut short"

/* Zeroed, it is between wrappers. */
struct records_finder {
    uint8_t depth;                       /* of the open brackets that are on the path */
    uint8_t followed[RECORDS_MAX_DEPTH]; /* for each, how many bytes of the path lead to it */
    uint32_t objects;                    /* a bit for each that is an object */
    uint64_t depth_off_path;
    uint8_t name_end; /* how far along the path the latest string goes */
    bool name_fits, in_string, escaped, has_list;
};

enum records_step {
    RECORDS_HUNGRY,   /* it took all of the text */
    RECORDS_LIST,     /* it took a list's '['. The caller reads the events and the ']' */
    RECORDS_DONE,     /* it took the end of a wrapper */
    RECORDS_REJECTED, /* `error` says why; go on */
};

/* Takes what it reads off the start of `text`. */
enum records_step records_find(struct records_finder *finder, const char *path, struct text *text, struct error *error);
