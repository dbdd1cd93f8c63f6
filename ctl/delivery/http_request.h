/* What every request to a subscriber has in common: where it may go, whom it trusts, and the subscriber's own headers.
 */
#pragma once

#include "base/timestamp.h"
#include "ctl/registry/target.h"

#include <curl/curl.h>
#include <jansson.h>

#define DELIVERY_MAX_HEADERS 32
#define DELIVERY_MAX_HEADER_BYTES (16 * KIB)
/* How long deliveries go on once trawld is told to stop. The rest wait in the store for the next start. */
#define DELIVERY_CLOSING_TIME (2 * SECOND)
/* A body that is refused this often is not sent again. */
#define DELIVERY_MOST_REFUSALS 3

struct delivery_guard {
    const struct target_policy *policy;
    const char *ca_file;  /* trusted besides the system's authorities; "" for none */
    struct error refusal; /* why an address was not connected to */
    char detail[CURL_ERROR_SIZE];
    CURL *request;
    bool has_length, hung_up; /* of the answer */
};

/* Makes `request` check each address just before it connects, verify certificates, ignore the answer's body, and follow
 * no redirect or proxy. The guard must outlast it. */
bool delivery_client_configure(CURL *request, struct delivery_guard *guard);
/* Starts to post `body`, which must last until the request is over. False when out of memory. */
bool delivery_begin(struct delivery_guard *guard, CURLM *transfers, struct text body);
/* Moves the requests on. Each that is over is taken off, and its CURLOPT_PRIVATE is given to `finish`. Returns whether
 * there was one. */
typedef void delivery_finish_fn(void *context, void *owner, CURLcode result);
bool delivery_run(CURLM *transfers, delivery_finish_fn *finish, void *context);
/* Why a request failed, or NULL if the subscriber took it. */
const char *delivery_failure(struct delivery_guard *guard, CURLcode result);
/* The status, if the subscriber refused that very body: a 4xx that is not about credentials, the address or timing.
 * Otherwise 0. */
unsigned delivery_refusal(const struct delivery_guard *guard, CURLcode result);
/* Lengthens `*delay`, which starts at 0, and gives the monotonic time of the next try. */
nanos delivery_back_off(nanos *delay);

/* A subscription keeps its headers as lines of "Name: value\n". The values are secrets, and no message quotes one. */
bool delivery_read_headers(json_t *object, struct buffer *lines, struct error *error);
json_t *delivery_header_names(struct text lines);
/* Adds a Content-Type, unless `lines` has its own, and replaces `*list`. False when out of memory. */
bool delivery_set_headers(CURL *request, struct curl_slist **list, struct text lines, const char *content_type);
