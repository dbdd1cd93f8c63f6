/* The first line is an Authorization header, and the rest a file of tokens. A caller is admitted only by a secret or a
 * digest that the file has, under a well-formed name, and only with roles that a token can have. */
#include "ctl/http/tokens.h"
#include "base/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool contains(struct text text, struct text part)
{
    return memmem(text.data, text.length, part.data, part.length);
}

static void check_caller(const struct caller *caller, struct text secret, struct text file)
{
    struct text name = text_of(caller->name);
    if (!name.length || name.data[0] == '@' || !contains(file, name) || !caller->roles ||
        caller->roles & (ROLE_AGENT | ROLE_ANYONE) || !(contains(file, secret) || contains(file, TEXT("sha256:"))))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    struct text header = {(const char *)data, (size_t)(end - data)};
    struct text content = {(const char *)end + 1, size - header.length - 1}, secret = token_from_header(header);
    int file = memfd_create("tokens", 0);
    if (file < 0 || fchmod(file, 0600) != 0 || write(file, content.data, content.length) != (ssize_t)content.length)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct error error;
    struct caller caller;
    struct tokens *tokens = tokens_open(path, NULL, &error);
    if (!tokens && !utf8_valid(text_of(error.message)))
        abort();
    if (tokens && tokens_identify(tokens, secret, &caller))
        check_caller(&caller, secret, content);
    tokens_free(tokens);
    close(file);
    return 0;
}
