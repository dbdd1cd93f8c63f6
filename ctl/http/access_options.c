#include "ctl/http/access_options.h"

#define LEAST_TIMEOUT (100 * MILLISECOND)

bool access_options_check(const struct access_options *access, struct endpoint http, struct error *error)
{
    if (!access->tls_cert[0] != !access->tls_key[0])
        return error_set(error, "--tls-cert and --tls-key go together; they may name the same file");
    if (LESSER(access->header_timeout, access->body_timeout) < LEAST_TIMEOUT)
        return error_set(error, "--header-timeout and --body-timeout must be at least 100ms");
    if (access->tokens[0])
        return !access->anonymous || error_set(error, "give --tokens or --allow-anonymous, not both");
    if (access->agents.count)
        return error_set(error, "--allow-agents needs --tokens, without which every caller is an admin");
    return endpoint_is_loopback(http) || access->anonymous ||
           error_set(error,
                     "--http %s is beyond loopback, where anyone could change the rules. Give --tokens FILE (make one "
                     "with `trawlctl token add FILE NAME admin`), or --allow-anonymous to ask for no credentials",
                     endpoint_format(http).string);
}
