/* Whether a request is let in: who sent it, from what page, and whether they may use its route. docs/security.md gives
 * the rules. */
#pragma once

#include "ctl/api/routes.h"

/* Reads --tokens into `daemon->tokens`, and warns of what is left open. */
bool admission_open(struct daemon *daemon, struct error *error);

/* Sets the request's `caller`. Fails with FAILURE_UNAUTHORIZED or FAILURE_FORBIDDEN. */
bool admission_check(struct request *request, const struct route *route, struct error *error);

/* For an answer that goes on for long: false once its token has been withdrawn, or has lost a role. */
bool admission_holds(const struct request *request);
