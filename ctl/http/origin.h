/* Telling the appliance's own web pages, and programs, from the pages of other sites. These take headers' values. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Names with commas between. */
struct host_names {
    char list[2048];
};

bool host_names_add(struct host_names *names, const char *text, struct error *error);

/* Whether a Host is one that no other site's DNS can point here: an address, localhost, this machine's name, or one of
 * `names`. No browser leaves it out. */
bool host_is_own(struct text host, const struct host_names *names);

/* Whether an Origin is that of a page served from `host`. It may be https even without `tls`, behind a proxy. */
bool origin_is_own(struct text origin, struct text host, bool tls);
