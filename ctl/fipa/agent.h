/* Conversations with FIPA agents, which docs/agents.md describes. */
#pragma once

#include "codec/mtp.h"
#include "ctl/daemon/daemon.h"
#include "ctl/delivery/agent_message.h"
#include "ctl/http/role.h"
#include "storage/reader.h"

/* The most that is kept of an agent's name, or of a conversation's. */
#define AGENT_MAX_TEXT_BYTES 1024

struct dialogue {
    struct daemon *daemon;
    struct text bytes; /* that `message` was read from */
    struct acl_message *message;
    struct arena *arena;
    struct text origin, own_address; /* by which the agent reached this server, and the same with /acc */
    const struct mtp_message *mtp;   /* NULL for a bare message */
    const struct caller *caller;
    uint64_t client;

    /* The reply. */
    struct text act;
    struct buffer content;
    struct text address; /* the agent's own, once one has been found that may be delivered to */
    bool lacks_role;     /* the caller may not use the act */
    bool posted;         /* the reply is on its way there */
    bool raced; /* there is none, since another node's change came first and the message must be taken afresh */
};

/* Acts on the message, which is unreadable if `unreadable` says why. The reply over MTP goes to the agent's address.
 * Any other is appended, and so is one that cannot go; that is a failure, unless what the message asked was done.
 * A forbidden act always fails, and its reply is appended. */
bool agent_answer(struct dialogue *dialogue, const struct error *unreadable, struct buffer *out, struct error *error);

/* Has the change tell an agent with an address that its subscription is over. */
struct change;
bool agent_announce_end(struct daemon *daemon, struct change *change, const struct stored_subscription *subscription,
                        struct error *error);

/* Takes from the envelope what the message leaves out. */
void dialogue_open_mtp(struct dialogue *dialogue, const struct mtp_message *mtp);

/* ---- What the agent*.c files share ---- */

/* On success each has set the reply. */
bool agent_subscribe(struct dialogue *dialogue, struct error *error);
bool agent_unsubscribe(struct dialogue *dialogue, struct error *error);
/* What the caller may do (agent_access.c). Each fails with FAILURE_FORBIDDEN. */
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
