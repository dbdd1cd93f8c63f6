/* Logged datagrams from another node. A run that is accepted names listeners that can exist, and can be written again.
 */
#include "base/events/control_message.h"
#include "ctl/cluster/log_run.h"
#include "tests/fuzz/cluster_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct log_run run, again;
    for (struct byte_reader in = {{(const char *)data, size}}; log_run_get(&in, &run);) {
        for (const struct datagram *datagram = run.datagrams; datagram < run.datagrams + run.burst.count; datagram++)
            require(datagram->origin.listener < MAX_LISTENERS || datagram_is_control(datagram));
        struct buffer first = {0}, second = {0};
        log_run_put(&first, &run.burst, &run.format);
        require(log_run_get(&(struct byte_reader){buffer_text(&first)}, &again));
        log_run_put(&second, &again.burst, &again.format);
        require_same(&first, &second);
    }
    return 0;
}
