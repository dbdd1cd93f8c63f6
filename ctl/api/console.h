/* The web console's files, which are in ctl/console/, and the routes that were made for it. */
#pragma once

#include "ctl/api/routes.h"

extern const struct route console_routes[];

route_fn route_check_rules, route_network, route_latest_notifications;
