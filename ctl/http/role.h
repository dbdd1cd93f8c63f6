/* Who is calling, and what they may do. A route names the roles that it admits, and an admin passes everywhere. */
#pragma once

#include "base/text.h"

enum role {
    ROLE_ADMIN = 1 << 0,
    ROLE_SUBSCRIBE = 1 << 1,
    ROLE_PUBLISH = 1 << 2,
    ROLE_AGENT = 1 << 3,  /* comes with an address in --allow-agents, never with a token */
    ROLE_ANYONE = 1 << 4, /* every caller has it, with a token or without */
};

#define CALLER_MAX_NAME 64

struct caller {
    enum role roles;
    char name[CALLER_MAX_NAME + 1]; /* its token's; "@ADDRESS" for an agent with none; empty without --tokens */
};

static inline bool caller_may(const struct caller *caller, enum role roles)
{
    return (caller->roles | ROLE_ANYONE) & (roles | ROLE_ADMIN);
}

/* Whether it may change what `principal` made. What has no principal is for admins. */
static inline bool caller_owns(const struct caller *caller, struct text principal)
{
    return caller_may(caller, ROLE_ADMIN) || (principal.length && text_equal(principal, text_of(caller->name)));
}
