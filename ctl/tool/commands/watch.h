/* Following matches, for the commands that watch. */
#pragma once

#include "ctl/tool/options.h"

/* Prints the matches of the rules that the arguments name, until there have been `wanted` or `may_go_on` says no. That
 * may be NULL, and is asked about once a second. False after saying what went wrong. */
bool watch_follow(const struct arguments *arguments, uint64_t wanted, bool (*may_go_on)(void));
