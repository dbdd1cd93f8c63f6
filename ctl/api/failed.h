/* Listing the matches that a subscriber has refused, and sending them again. */
#pragma once

#include "ctl/http/request.h"

bool route_list_failed(struct request *request, struct error *error);
bool route_retry_failed(struct request *request, struct error *error);
