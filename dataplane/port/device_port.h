/* A port on a DPDK device, for the files that make it up. Each lane has a receive and a transmit queue. Lane 0 also
 * does the ARP asking and the IGMP reporting, and transmits for the cores that are not lanes. */
#pragma once

#include "dataplane/port/device.h"
#include "dataplane/port/kernel_sender.h"
#include "dataplane/port/membership.h"
#include "dataplane/port/neighbours.h"
#include "dataplane/port/port.h"

#include <rte_ethdev.h>

#define TRANSMIT_BACKLOG 2048 /* frames that a lane keeps while the device is busy */
#define HANDOVER_FRAMES 4096

struct handover {
    struct rte_mbuf *frame;
    uint64_t next_hop; /* its address, or 0 when the frame is ready to go */
};

/* The packets that a listener takes. A mask leaves out what may be anything. */
struct acceptance {
    uint64_t addresses, address_mask; /* the destination above the source */
    uint16_t port, port_mask;
};

struct presence {
    struct membership membership;
    atomic_bool link_returned;
    nanos look_at;              /* the control thread's */
    nanos tend_at, announce_at; /* lane 0's */
    unsigned announcements_left;
};

struct device_port {
    struct port base;
    struct device device;
    bool owns_device;
    unsigned listener_count;
    struct acceptance accepted[DATAPLANE_MAX_LISTENERS];
    unsigned address_count;
    uint32_t addresses[DATAPLANE_MAX_LISTENERS]; /* those that it answers ARP and ping for */
    struct packet_route route;                   /* with no destination */
    unsigned trust;
    struct allow_list sources;
    struct rte_ring *handover; /* frames from other cores to lane 0 */
    int send_socket;
    CACHE_ALIGNED struct presence presence;
};

struct device_queue {
    struct port_queue base;
    struct device_port *port;
    uint16_t index;
    nanos now;           /* as of the last flush */
    nanos stalled_since; /* when the device began to refuse frames, or 0 */
    unsigned frame_count;
    struct rte_mbuf *frames[TRANSMIT_BACKLOG];
    struct kernel_sender kernel;
};

size_t device_receive(struct port_queue *base, struct datagram *datagrams, size_t *count, struct receipt *receipt);
void device_release(struct port_queue *base, const struct datagram *datagrams, size_t count);
void device_send(struct port_queue *base, struct endpoint4 to, struct neighbour *next_hop, struct text payload);
bool device_flush(struct port_queue *base, nanos now);
void device_trace(const struct datagram *datagram, struct return_path *path);
bool device_reply(struct port_queue *base, const struct return_path *path, struct text payload);

/* Sends an ARP request or reply, the answer to the ping in `packet`, or the IGMP message there. False, and counted,
 * when it cannot. */
bool device_send_control(struct device_queue *queue, const struct packet_route *route, enum packet_kind kind,
                         const struct packet *packet);

struct neighbour_actions device_neighbour_actions(struct device_queue *lane_zero);

bool device_owns_address(const struct device_port *port, uint32_t address);

/* Once the queues exist. */
bool device_presence_init(struct device_port *port, const struct dataplane_settings *settings, struct error *error);
/* When `tend_at` has come. */
void device_presence_tend(struct device_queue *lane_zero);
/* For the control thread: looks at the link. */
void device_presence_watch(struct device_port *port, struct core_counters *counters);
/* Leaves the groups, once the cores have stopped. */
void device_presence_end(struct device_port *port);
