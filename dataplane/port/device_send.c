/* From notifications to frames on a DPDK device. */
#include "dataplane/port/device_port.h"

#include <rte_ring_elem.h>

/* How long the device may take no frame at all before those waiting for it are dropped. */
#define TRANSMIT_PATIENCE (100 * MILLISECOND)

static void set_length(struct rte_mbuf *frame, size_t length)
{
    frame->pkt_len = frame->data_len = (uint16_t)length;
}

/* Gives the device as many frames as it takes. */
static bool transmit(struct device_queue *queue)
{
    unsigned sent = 0;
    for (uint16_t taken = 1; taken && sent < queue->frame_count; sent += taken)
        taken = rte_eth_tx_burst(queue->port->device.id, queue->index, queue->frames + sent,
                                 (uint16_t)LESSER(queue->frame_count - sent, PIPELINE_BURST));
    if (!sent)
        return false;
    counter_add(&queue->base.counters->pipeline.notifications_sent, sent);
    queue->frame_count -= sent;
    memmove(queue->frames, queue->frames + sent, queue->frame_count * sizeof *queue->frames);
    queue->stalled_since = 0;
    return true;
}

static void refuse(struct device_queue *queue, struct rte_mbuf *frame)
{
    counter_add(&queue->base.counters->notification_not_sent, 1);
    rte_pktmbuf_free(frame);
}

static void enqueue(struct device_queue *queue, struct rte_mbuf *frame)
{
    if (queue->frame_count && queue->frame_count % PIPELINE_BURST == 0)
        transmit(queue);
    if (LIKELY(queue->frame_count < TRANSMIT_BACKLOG))
        queue->frames[queue->frame_count++] = frame;
    else
        refuse(queue, frame);
}

static void dispatch(struct device_queue *queue, struct handover item)
{
    struct device_port *port = queue->port;
    if (LIKELY(!item.next_hop && queue->index < port->base.facts.lanes))
        enqueue(queue, item.frame);
    else if (queue->index == 0)
        neighbours_send(port->base.neighbours, (uint32_t)item.next_hop, item.frame, queue->now);
    else if (rte_ring_enqueue_elem(port->handover, &item, sizeof item) != 0)
        refuse(queue, item.frame);
}

void device_send(struct port_queue *base, struct endpoint4 to, struct neighbour *next_hop, struct text payload)
{
    struct device_queue *queue = (struct device_queue *)base;
    struct device_port *port = queue->port;
    if (!next_hop) {
        kernel_sender_add(&queue->kernel, to, payload);
        return;
    }
    if (UNLIKELY(payload.length > port->base.facts.max_datagram)) {
        counter_add(&base->counters->notification_over_mtu, 1);
        return;
    }
    struct rte_mbuf *frame = rte_pktmbuf_alloc(port->device.pool);
    if (UNLIKELY(!frame)) {
        counter_add(&base->counters->notification_not_sent, 1);
        return;
    }
    struct packet_route route = port->route;
    route.destination = to;
    bool ready = neighbour_ready(next_hop, &route.destination_mac);
    set_length(frame, packet_write_udp(rte_pktmbuf_mtod(frame, void *), &route, payload));
    dispatch(queue, (struct handover){frame, ready ? 0 : neighbour_address(next_hop)});
}

static bool take_handovers(struct device_queue *queue)
{
    struct handover items[PIPELINE_BURST];
    unsigned total = 0;
    for (unsigned count = 1; count && total < HANDOVER_FRAMES; total += count) {
        count = rte_ring_dequeue_burst_elem(queue->port->handover, items, sizeof *items, PIPELINE_BURST, NULL);
        for (unsigned i = 0; i < count; i++)
            dispatch(queue, items[i]);
    }
    return total > 0;
}

static void give_up_if_stalled(struct device_queue *queue)
{
    if (!queue->stalled_since)
        queue->stalled_since = queue->now;
    if (queue->now - queue->stalled_since < TRANSMIT_PATIENCE)
        return;
    while (queue->frame_count)
        refuse(queue, queue->frames[--queue->frame_count]);
    queue->stalled_since = 0;
}

bool device_flush(struct port_queue *base, nanos now)
{
    struct device_queue *queue = (struct device_queue *)base;
    bool worked = false;
    queue->now = now;
    if (queue->index == 0 && queue->port->base.neighbours) {
        worked = queue->port->handover && take_handovers(queue);
        neighbours_tend(queue->port->base.neighbours, now);
        if (UNLIKELY(now >= queue->port->presence.tend_at))
            device_presence_tend(queue);
    }
    if (queue->frame_count) {
        worked = true;
        if (!transmit(queue))
            give_up_if_stalled(queue);
    }
    return (queue->kernel.count && kernel_sender_flush(&queue->kernel)) || worked;
}

static size_t build_control(void *frame, const struct packet_route *route, enum packet_kind kind,
                            const struct packet *packet)
{
    if (kind == PACKET_IGMP)
        return packet_build_igmp(frame, route, packet);
    return kind == PACKET_PING ? packet_build_pong(frame, route, packet) : packet_build_arp(frame, route, kind);
}

bool device_send_control(struct device_queue *queue, const struct packet_route *route, enum packet_kind kind,
                         const struct packet *packet)
{
    const struct device *device = &queue->port->device;
    bool fits = kind != PACKET_PING || packet->length + sizeof(struct rte_ipv4_hdr) <= device->mtu;
    struct rte_mbuf *frame = fits ? rte_pktmbuf_alloc(device->pool) : NULL;
    if (frame) {
        set_length(frame, build_control(rte_pktmbuf_mtod(frame, void *), route, kind, packet));
        if (rte_eth_tx_burst(device->id, queue->index, &frame, 1))
            return true;
    }
    rte_pktmbuf_free(frame);
    counter_add(&queue->base.counters->reply_not_sent, 1);
    return false;
}

bool device_reply(struct port_queue *base, const struct return_path *path, struct text payload)
{
    struct device_queue *queue = (struct device_queue *)base;
    const struct device_port *port = queue->port;
    struct endpoint4 local = address_is_group(path->local.address) ? port->route.source : path->local;
    struct rte_mbuf *frame = local.address ? rte_pktmbuf_alloc(port->device.pool) : NULL;
    if (!frame)
        return false;
    struct packet_route route = {
        port->route.source_mac, path->mac, path->vlan, local, {path->origin.address, path->origin.port}};
    /* Only the sentence at the end of a rejection can be too long for the smallest MTU. */
    payload = text_first(payload, port->base.facts.max_datagram);
    set_length(frame, packet_write_udp(rte_pktmbuf_mtod(frame, void *), &route, payload));
    if (rte_eth_tx_burst(port->device.id, queue->index, &frame, 1))
        return true;
    rte_pktmbuf_free(frame);
    return false;
}

static void ask(void *context, uint32_t address)
{
    struct device_queue *queue = context;
    struct packet_route route = queue->port->route;
    route.destination.address = address;
    device_send_control(queue, &route, PACKET_ARP_REQUEST, NULL);
}

static void deliver(void *context, void *frame, struct mac mac)
{
    memcpy(rte_pktmbuf_mtod((struct rte_mbuf *)frame, void *), &mac, sizeof mac);
    enqueue(context, frame);
}

static void discard(void *context, void *frame)
{
    struct device_queue *queue = context;
    counter_add(&queue->base.counters->notification_unresolved, 1);
    rte_pktmbuf_free(frame);
}

struct neighbour_actions device_neighbour_actions(struct device_queue *lane_zero)
{
    return (struct neighbour_actions){lane_zero, ask, deliver, discard};
}
