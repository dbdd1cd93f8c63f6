/* The API's own description, which the build makes from docs/openapi.yaml. */
#include "ctl/api/api.h"

static const char description[] = {
#include "ctl/api/openapi.inc"
};

bool route_openapi(struct request *request, struct error *error)
{
    struct buffer body = {0};
    buffer_add(&body, description, sizeof description);
    return respond_bytes(request, 200, JSON_TYPE, &body, error);
}
