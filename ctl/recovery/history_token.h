/* A place among a query's results. Going on from it means replaying from `anchor` and passing over `skip` results. The
 * anchor follows the scan while the query holds no state, and otherwise stays where the query began. */
#pragma once

#include "ctl/recovery/time_range.h"

struct history_token {
    struct time_range range;
    struct log_cut anchor;
    uint64_t skip;
    /* Under the event clock a late event could change earlier results, so all pages stop where the first did. Under
     * the arrival clock `event_clock` is false and the rest is not kept. */
    struct log_cut end;
};

/* `seal` is a hash of the store and the query. A token is accepted only with the seal that it was written with. */
void history_token_write(struct buffer *out, const struct history_token *token, uint64_t seal);
bool history_token_parse(struct text text, uint64_t seal, struct history_token *token, struct error *error);
