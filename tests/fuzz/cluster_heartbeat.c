/* A heartbeat. One that is accepted names a node that can be asked and shown, and can be written again. */
#include "ctl/cluster/membership.h"
#include "tests/fuzz/cluster_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct member_state member;
    struct buffer first = {0}, second = {0};
    struct error error;
    if (!heartbeat_read((struct text){(const char *)data, size}, 1, &member, &error))
        return 0;
    require(member.number && *member.name);
    for (const char *at = member.name; *at; at++)
        require(*at > ' ' && *at <= 'z' && !strchr(".*>", *at));
    heartbeat_write(&first, &member);
    require(heartbeat_read(buffer_text(&first), 1, &member, &error));
    heartbeat_write(&second, &member);
    require_same(&first, &second);
    return 0;
}
