/* Keeping the network aware of a DPDK port: gratuitous ARP and IGMP, at the start and whenever the link comes back. */
#include "dataplane/port/device_port.h"

#include <stdio.h>
#include <time.h>

#define ANNOUNCEMENTS 3 /* a switch may discard the first frames on a link that has just come up */
#define LEAVES 2
#define TEND_PERIOD (10 * MILLISECOND)
#define LINK_PERIOD (40 * MILLISECOND)
#define DRAIN_TIME (20 * MILLISECOND)

static void send_igmp(void *context, uint32_t destination, struct text message)
{
    struct device_queue *queue = context;
    const struct device_port *port = queue->port;
    struct packet_route route = port->route;
    route.source.address = port->address_count ? port->addresses[0] : 0;
    route.destination.address = destination;
    route.destination_mac = packet_group_mac(destination);
    if (device_send_control(queue, &route, PACKET_IGMP, &(struct packet){message.data, (uint32_t)message.length}))
        counter_add(&queue->base.counters->igmp_reports_sent, 1);
}

bool device_presence_init(struct device_port *port, const struct dataplane_settings *settings, struct error *error)
{
    struct presence *presence = &port->presence;
    membership_init(&presence->membership, settings, send_igmp, port->base.queues[0]);
    struct mac macs[DATAPLANE_MAX_LISTENERS + 1] = {packet_group_mac(IGMP_ALL_HOSTS)};
    unsigned count = 1;
    bool wanted = false;
    for (unsigned i = 0; i < settings->listener_count; i++)
        wanted |= endpoint_is_group(settings->listeners[i].endpoint);
    for (unsigned i = 0; i < presence->membership.group_count; i++)
        macs[count++] = packet_group_mac(presence->membership.groups[i].address);
    return !wanted || device_admit_groups(&port->device, macs, count, error);
}

static void announce(struct device_queue *queue)
{
    struct device_port *port = queue->port;
    /* The other end of a memif is one program, with no switch between. */
    for (unsigned i = 0; i < port->address_count && port->owns_device && port->device.kind != PORT_MEMIF; i++) {
        struct packet_route route = port->route;
        route.source.address = route.destination.address = port->addresses[i];
        device_send_control(queue, &route, PACKET_ARP_REQUEST, NULL);
    }
    membership_join(&port->presence.membership, queue->now);
}

void device_presence_tend(struct device_queue *lane_zero)
{
    struct presence *presence = &lane_zero->port->presence;
    nanos now = lane_zero->now;
    presence->tend_at = now + TEND_PERIOD;
    if (atomic_exchange(&presence->link_returned, false)) {
        presence->announcements_left = ANNOUNCEMENTS;
        presence->announce_at = now;
    }
    if (presence->announcements_left && now >= presence->announce_at) {
        presence->announcements_left--;
        presence->announce_at = now + IGMP_REPEAT_PERIOD;
        announce(lane_zero);
    }
    membership_answer(&presence->membership, now);
}

void device_presence_watch(struct device_port *port, struct core_counters *counters)
{
    struct presence *presence = &port->presence;
    nanos now = clock_monotonic();
    if (now < presence->look_at || port->device.kind == PORT_PCAP)
        return;
    presence->look_at = now + LINK_PERIOD;
    struct carrier carrier = device_carrier(&port->device);
    bool was_up = counter_read(&counters->carrier_up);
    counters->carrier_mbps = carrier.mbps;
    counters->carrier_up = carrier.up;
    counters->link_looks++;
    if (carrier.up == was_up)
        return;
    if (!carrier.up)
        counter_add(&counters->link_flaps, 1);
    else
        presence->link_returned = true;
    if (counter_read(&counters->link_flaps) && port->device.kind != PORT_MEMIF)
        fprintf(stderr, "trawld: the port's link is %s\n", carrier.up ? "up again" : "down");
}

void device_presence_end(struct device_port *port)
{
    struct presence *presence = &port->presence;
    if (!presence->tend_at || !presence->membership.group_count)
        return;
    for (int i = 0; i < LEAVES; i++) {
        membership_leave(&presence->membership, ((struct device_queue *)port->base.queues[0])->now);
        /* Stopping a NIC discards what it has yet to send. */
        nanosleep(&(struct timespec){0, DRAIN_TIME}, NULL);
    }
}
