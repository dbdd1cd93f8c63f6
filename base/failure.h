/* How trawld's work can fail: the `code` of its errors, each with its name in the API and its HTTP status. */
#pragma once

#include "base/error.h"

#define FAILURES(X)                                                                                                    \
    X(INTERNAL, internal, 500)                                                                                         \
    X(DISK_FULL, disk_full, 507)                                                                                       \
    X(BAD_TOKEN, bad_token, 400)                                                                                       \
    X(TOKEN_EXPIRED, token_expired, 410)                                                                               \
    X(BAD_REQUEST, bad_request, 400)                                                                                   \
    X(UNAUTHORIZED, unauthorized, 401)                                                                                 \
    X(FORBIDDEN, forbidden, 403)                                                                                       \
    X(NOT_FOUND, not_found, 404)                                                                                       \
    X(BAD_METHOD, bad_method, 405)                                                                                     \
    X(CONFLICT, conflict, 409)                                                                                         \
    X(RACED, raced, 409)                                                                                               \
    X(TOO_LARGE, too_large, 413)                                                                                       \
    X(UNSUPPORTED, unsupported, 415)                                                                                   \
    X(BAD_RULES, bad_rules, 422)                                                                                       \
    X(BAD_QUERY, bad_query, 422)                                                                                       \
    X(QUERY_LIMIT, query_limit, 422)                                                                                   \
    X(UNAVAILABLE, unavailable, 503)

enum failure {
#define X(upper, lower, status) FAILURE_##upper,
    FAILURES(X)
#undef X
};

static inline bool failure_no_dataplane(struct error *error)
{
    return error_set_code(error, FAILURE_UNAVAILABLE,
                          "the dataplane is not running; try again shortly, and see trawld's messages if it lasts");
}
