/* --header: what a subscriber is sent with each match. A header may be a secret, so no message quotes one. */
#pragma once

#include "ctl/tool/options.h"
#include "ctl/tool/output.h"

#include <jansson.h>

/* Sets the body's "headers", if any --header was given. Says what is wrong. */
enum exit_status headers_add(const struct arguments *arguments, json_t *body);
