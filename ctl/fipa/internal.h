/* What the files of this folder share. */
#pragma once

#include "ctl/delivery/agent_message.h"
#include "ctl/fipa/fipa.h"

/* The most that is kept of an agent's name, or of a conversation's. */
#define AGENT_MAX_TEXT_BYTES 1024

/* On success each has set the reply. */
bool agent_subscribe(struct dialogue *dialogue, struct error *error);
bool agent_unsubscribe(struct dialogue *dialogue, struct error *error);
/* What the caller may do (access.c). Each fails with FAILURE_FORBIDDEN. */
bool dialogue_check_role(struct dialogue *dialogue, struct error *error);
/* With the change begun. A :sender is only a claim, so the name belongs to whoever made its live subscriptions, who is
 * then the `principal`; if there are none, the caller is. */
bool dialogue_check_sender(const struct dialogue *dialogue, struct text *principal, struct error *error);
bool dialogue_check_declarations(const struct dialogue *dialogue, const struct change *change, struct error *error);

/* Adds " :name value" to the content. */
void dialogue_add_slot(struct dialogue *dialogue, const char *name, struct value value);

/* What the agent calls this appliance, and who is to have the replies. */
struct acl_agent dialogue_self(const struct dialogue *dialogue);
const struct acl_agent *dialogue_recipient(const struct dialogue *dialogue);
/* Sets `address` to the recipient's first that may be delivered to, which may be slow. It is no failure to have none
 * at all. */
bool dialogue_find_address(struct dialogue *dialogue, struct error *error);

void dialogue_make_reply(const struct dialogue *dialogue, struct agent_message *made);

/* Both need `address`. See `struct stored_reply` for `leads`. */
bool dialogue_prepare_reply(struct dialogue *dialogue, uint64_t leads, struct store_batch *batch,
                            struct replies *replies, struct error *error);
bool dialogue_post_reply(struct dialogue *dialogue, struct error *error);
