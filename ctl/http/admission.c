#include "ctl/http/admission.h"

#include "ctl/http/tokens.h"

#include <arpa/inet.h>
#include <microhttpd.h>

static void log_news(const char *message)
{
    log_line("%s", message);
}

bool admission_open(struct daemon *daemon, struct error *error)
{
    const struct access_options *access = &daemon->options.access;
    bool exposed = !address_is_loopback(daemon->options.http.address);
    if (!access->tokens[0]) {
        if (exposed)
            log_line("warning: the API asks for no credentials, so anyone who can reach it can change the rules");
        return true;
    }
    if (!(daemon->tokens = tokens_open(access->tokens, log_news, error))) {
        error_prefix(error, "--tokens");
        return false;
    }
    if (!tokens_count(daemon->tokens))
        log_line("warning: %s has no tokens yet; make one with `trawlctl token add`", access->tokens);
    if (exposed && !access_uses_tls(access))
        log_line("warning: without --tls-cert, tokens cross the network unencrypted");
    return true;
}

/* Empty for any other scheme. */
static struct text bearer_of(const struct request *request)
{
    struct text header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION), scheme = TEXT("Bearer ");
    if (!text_equal_caseless((struct text){header.data, LESSER(header.length, scheme.length)}, scheme))
        return TEXT("");
    return text_trim((struct text){header.data + scheme.length, header.length - scheme.length});
}

static bool identify_agent(struct request *request)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (!allow_list_has(&request->daemon->options.access.agents, peer))
        return false;
    request->caller = (struct caller){ROLE_AGENT, "@"};
    return inet_ntop(AF_INET, &((const struct sockaddr_in *)peer)->sin_addr, request->caller.name + 1, CALLER_MAX_NAME);
}

/* A browser says which page made a request: in Origin, or for an image, script or link only in Sec-Fetch-Site. */
static bool check_page(const struct request *request, const struct route *route, struct error *error)
{
    struct text origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (origin.length && !origin_is_own(origin, request_header(request, MHD_HTTP_HEADER_HOST),
                                        access_uses_tls(&request->daemon->options.access)))
        return error_set_code(error, FAILURE_FORBIDDEN, "requests from the web page at %.*s are refused",
                              BRIEFLY(origin));
    struct text site = request_header(request, "Sec-Fetch-Site");
    bool links_to_console =
        route->roles & ROLE_ANYONE && text_equal(request_header(request, "Sec-Fetch-Dest"), TEXT("document"));
    return !site.length || text_equal(site, TEXT("same-origin")) || text_equal(site, TEXT("none")) ||
           links_to_console ||
           error_set_code(error, FAILURE_FORBIDDEN, "requests from a web page on another site are refused");
}

/* A page whose name has been pointed here counts as the same origin. It has no token, but it has the caller's place. */
static bool check_host(const struct request *request, struct error *error)
{
    struct text host = request_header(request, MHD_HTTP_HEADER_HOST);
    return host_is_own(host, &request->daemon->options.access.hosts) ||
           error_set_code(error, FAILURE_FORBIDDEN,
                          "'%.*s' is not known as this appliance's name; use its address, or give trawld the name "
                          "with --allow-host",
                          BRIEFLY(host));
}

static bool check_role(const struct caller *caller, const struct route *route, struct error *error)
{
    return caller_may(caller, route->roles) ||
           error_set_code(error, FAILURE_FORBIDDEN, "%s %s needs the role %s%sadmin, which the token of '%s' lacks",
                          route->method, route->path, route->roles & ROLE_SUBSCRIBE ? "subscribe or " : "",
                          route->roles & ROLE_PUBLISH ? "publish or " : "", caller->name);
}

static bool check_caller(struct request *request, const struct route *route, struct error *error)
{
    struct tokens *tokens = request->daemon->tokens;
    if (!tokens) {
        request->caller.roles = ROLE_ADMIN;
        return check_host(request, error);
    }
    struct text secret = bearer_of(request);
    if (tokens_identify(tokens, secret, &request->caller))
        return check_role(&request->caller, route, error);
    if (route->roles & ROLE_ANYONE)
        return true;
    if (secret.length)
        return error_set_code(error, FAILURE_UNAUTHORIZED,
                              "the bearer token is not one of this appliance's; it may have been withdrawn");
    if (route->roles & ROLE_AGENT && identify_agent(request))
        return check_host(request, error);
    return error_set_code(error, FAILURE_UNAUTHORIZED,
                          "this appliance needs a token: send `Authorization: Bearer TOKEN`, or set $TRAWL_TOKEN or "
                          "$TRAWL_TOKEN_FILE%s",
                          route->roles & ROLE_AGENT ? ". An agent that cannot must be within --allow-agents" : "");
}

bool admission_check(struct request *request, const struct route *route, struct error *error)
{
    if (check_page(request, route, error) && check_caller(request, route, error))
        return true;
    request->daemon->requests_refused++;
    return false;
}

bool admission_holds(const struct request *request)
{
    enum role had = request->caller.roles;
    struct caller now;
    return !request->daemon->tokens || !had || had == ROLE_AGENT ||
           (tokens_identify(request->daemon->tokens, bearer_of(request), &now) &&
            (now.roles & ROLE_ADMIN || (now.roles & had) == had));
}
