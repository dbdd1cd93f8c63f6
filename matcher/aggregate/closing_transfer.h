/* The entries of windows that close, in a shard's exported state. rete/transfer.c has the form around them. */
#pragma once

#include "base/bytes.h"
#include "matcher/rete/export.h"

void closing_export(struct buffer *out, const struct moment *moment, const struct node *node, const struct entry *entry,
                    nanos lost_at);
/* A group must come before its panes, and a pane before its items, as they do in an export. */
void closing_import(struct shard *shard, struct node *node, struct byte_reader *in);
