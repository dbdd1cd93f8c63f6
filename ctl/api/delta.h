/* Delta queries over the event log. */
#pragma once

#include "ctl/api/routes.h"

extern const struct route delta_routes[];
