/* What the writers of RDL share. */
#pragma once

#include "base/events/fixed_layout.h"

/* In backticks if it needs them. */
void rdl_write_name(struct buffer *out, struct text name);

void rdl_write_layout(struct buffer *out, const struct fixed_layout *layout);
