/* Judges whether a machine is set up for a port and some cores. It only reads files, mostly under /sys and /proc. */
#pragma once

#include "ctl/doctor/request.h"

/* An array of findings, each with `check`, `subject`, `status`, `detail`, `warning` and `fix`. */
json_t *doctor_examine(const struct doctor_request *request);
