/* The file of bearer tokens, whose lines are `NAME ROLES SECRET` (docs/security.md). Only digests are kept in memory,
 * and no message quotes the file, since a misplaced secret could be in any column. Any thread may use a `tokens`. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "ctl/http/role.h"

struct tokens;

/* `report` is told when the file is read again, or cannot be. */
struct tokens *tokens_open(const char *path, void (*report)(const char *message), struct error *error);
void tokens_free(struct tokens *tokens);
size_t tokens_count(struct tokens *tokens);

/* First takes up any change to the file. Its time does not depend on how much of any token `secret` has right. */
bool tokens_identify(struct tokens *tokens, struct text secret, struct caller *caller);

/* The secret in an Authorization header. Empty for any scheme but Bearer. */
struct text token_from_header(struct text header);

/* Makes a new secret, and the line of the file that admits it, with no newline. */
bool token_make(const char *name, const char *roles, struct buffer *secret, struct buffer *line, struct error *error);
