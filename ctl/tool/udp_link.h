/* Sends datagrams no faster than an appliance reads them, by the counts of GET /v1/flow. Each function says what went
 * wrong before it returns false. */
#pragma once

#include "base/net/endpoint.h"
#include "client/support.h"
#include "ctl/tool/client.h"

#define LINK_MAX_OUTSTANDING 4096

struct udp_link {
    int socket; /* the caller sets it to -1 at first */
    struct endpoint_text address;
    size_t max_datagram;  /* that the appliance takes */
    size_t good_datagram; /* worth filling with several events */

    struct client *client;        /* NULL when no server reports on this address */
    bool shared;                  /* others are publishing too, so the counts no longer tell what became of ours */
    uint64_t sent, settled, lost; /* datagrams; those settled were received or lost */
    uint64_t received_before, dropped_before;
    uint64_t work_done; /* by the appliance, at the last look */
    size_t window, charged;
    uint32_t charges[LINK_MAX_OUTSTANDING];
    nanos next_blind_send;
};

/* `address` is NULL for the server's usual one, and `is_listed` says that it is the server's own word for one. `client`
 * and `server` (the answer to GET /v1/server) are NULL without one. */
bool udp_link_open(struct udp_link *link, const char *address, bool is_listed, struct client *client,
                   const json_t *server);
void udp_link_close(struct udp_link *link);

/* The one of a server's listeners that has this address; NULL when none has. */
const json_t *udp_link_find_listener(const char *address, struct client *client, const json_t *listeners);

/* Waits for room first. With no server, `gently` holds to a rate that any receiver should bear. */
bool udp_link_send(struct udp_link *link, struct text datagram, bool gently);

/* Returns when every datagram sent has been received or is known to be lost. */
bool udp_link_settle(struct udp_link *link);

void sleep_until(nanos monotonic_time);
