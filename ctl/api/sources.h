/* The sources that the event clock has heard from, and how far each is behind. */
#pragma once

#include "ctl/api/api.h"

void sources_add_stats(struct registry *registry, json_t *stats);
