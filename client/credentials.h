/* The bearer token that a client sends, and the authorities that it trusts. No message quotes the token. */
#pragma once

#include "base/error.h"

/* Either may be NULL. */
struct credentials {
    char *token, *ca_file;
};

/* "token", "token-file" and "ca-file". */
bool credentials_set(struct credentials *credentials, const char *name, const char *value, struct error *error);
/* $TRAWL_TOKEN, or else $TRAWL_TOKEN_FILE; and $TRAWL_CA_FILE. */
bool credentials_from_environment(struct credentials *credentials, struct error *error);
void credentials_free(struct credentials *credentials);
