#include "client/credentials.h"

#include "base/settings_file.h"
#include "client/support.h"

#include <errno.h>
#include <unistd.h>

static bool set_token(struct credentials *credentials, struct text token, struct error *error)
{
    token = text_trim(token);
    bool valid = token.length;
    for (size_t i = 0; i < token.length; i++)
        valid &= token.data[i] > ' ' && token.data[i] <= '~';
    if (!valid)
        return error_set(error, "a token is one word of ASCII, as `trawlctl token add` prints it");
    free(credentials->token);
    credentials->token = strndup(token.data, token.length);
    return credentials->token || error_no_memory(error);
}

static bool set_token_file(struct credentials *credentials, const char *path, struct error *error)
{
    SCOPED(buffer) content = {0};
    if (!settings_file_read(path, &content, error))
        return false;
    return set_token(credentials, buffer_text(&content), error) || error_wrap(error, "%.200s", path);
}

static bool set_ca_file(struct credentials *credentials, const char *path, struct error *error)
{
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %.200s: %s", path, strerror(errno));
    return setting_keep(&credentials->ca_file, path, error);
}

bool credentials_set(struct credentials *credentials, const char *name, const char *value, struct error *error)
{
    bool set = strcmp(name, "token") == 0        ? set_token(credentials, text_of(value), error)
               : strcmp(name, "token-file") == 0 ? set_token_file(credentials, value, error)
                                                 : set_ca_file(credentials, value, error);
    if (!set)
        error->code = TRAWL_INVALID;
    return set;
}

static bool take_variable(struct credentials *credentials, const char *name, const char *variable, struct error *error)
{
    const char *value = getenv(variable);
    return !value || !*value || credentials_set(credentials, name, value, error) || error_wrap(error, "$%s", variable);
}

bool credentials_from_environment(struct credentials *credentials, struct error *error)
{
    return take_variable(credentials, "token", "TRAWL_TOKEN", error) &&
           (credentials->token || take_variable(credentials, "token-file", "TRAWL_TOKEN_FILE", error)) &&
           take_variable(credentials, "ca-file", "TRAWL_CA_FILE", error);
}

void credentials_free(struct credentials *credentials)
{
    free(credentials->token);
    free(credentials->ca_file);
}
