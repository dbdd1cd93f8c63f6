#include "dataplane/port/device.h"
#include "base/scope.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/eal.h"

#include <linux/if_packet.h>
#include <linux/if_xdp.h>
#include <rte_ethdev.h>
#include <rte_mbuf_pool_ops.h>
#include <sys/socket.h>
#include <unistd.h>

#define RECEIVE_DESCRIPTORS 4096
#define TRANSMIT_DESCRIPTORS 1024
#define DEFAULT_SPARE_MBUFS 8192
#define SEE_THE_LOG "set TRAWL_DPDK_LOG=debug to see more"
#define RSS_HASHES (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP)
#define POOL_CACHE 256
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)

static bool failed(const char *step, const char *advice, int result, struct error *error)
{
    const char *complaints = eal_complaints();
    return error_set(error, "cannot %s; %s. DPDK says: %s", step, advice,
                     *complaints ? complaints : rte_strerror(-result));
}

static void device_init(struct device *device, enum port_kind kind, const struct device_options *options)
{
    *device = (struct device){
        .id = RTE_MAX_ETHPORTS, .kind = kind, .queues = GREATER(options->queues, 1), .held_fd = -1, .interface_fd = -1};
    memset(device->wait_fds, -1, sizeof device->wait_fds);
}

static void release_pool_memory(struct rte_mempool_memhdr *chunk, UNUSED void *context)
{
    memory_release(chunk->addr, chunk->len);
}

/* Without hugepages EAL's memory is in small pages, and one burst's mbufs then outnumber the TLB's entries. */
static struct rte_mempool *create_pool_in_transparent_pages(const char *name, unsigned count, uint16_t room)
{
    struct rte_pktmbuf_pool_private layout = {.mbuf_data_room_size = room};
    struct rte_mempool *pool = rte_mempool_create_empty(name, count, sizeof(struct rte_mbuf) + room, POOL_CACHE,
                                                        sizeof layout, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    if (!pool)
        return NULL;
    size_t size = round_up((size_t)(count + 1) * (pool->header_size + pool->elt_size + pool->trailer_size), 2 * MIB);
    char *memory = memory_reserve(size, true);
    rte_pktmbuf_pool_init(pool, &layout);
    if (!memory || rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL) != 0 ||
        rte_mempool_populate_iova(pool, memory, (rte_iova_t)memory, size, release_pool_memory, NULL) <= 0) {
        rte_mempool_free(pool);
        memory_release(memory, size);
        return NULL;
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}

/* A NIC rounds the size of a buffer down, and splits a frame that then does not fit. */
static unsigned nic_buffer_size(const struct device *device, unsigned frame)
{
    return strcmp(device->driver, "net_e1000_em") == 0 ? rte_align32pow2(frame) : (unsigned)round_up(frame, KIB);
}

static bool create_pool(struct device *device, const struct device_options *options, unsigned in_queues,
                        struct error *error)
{
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "trawl%u", device->id);
    device->frame_room = GREATER(device->frame_room, (unsigned)device->mtu + FRAME_OVERHEAD);
    device->frame_room = GREATER(device->frame_room, RTE_MBUF_DEFAULT_DATAROOM);
    if (device->kind == PORT_PCI)
        device->frame_room = nic_buffer_size(device, device->frame_room);
    /* A core's cache can grow to half as much again as its size. */
    unsigned cached = 2 * POOL_CACHE * GREATER(options->cores, device->queues);
    unsigned count = in_queues + cached + (options->mbufs ? options->mbufs : DEFAULT_SPARE_MBUFS);
    uint16_t room = (uint16_t)(device->frame_room + RTE_PKTMBUF_HEADROOM);
    device->pool = rte_eal_has_hugepages()
                       ? rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, room, rte_eth_dev_socket_id(device->id))
                       : create_pool_in_transparent_pages(name, count, room);
    if (device->pool)
        return true;
    return error_set(error, "there is no room for %zu MiB of packet buffers; %s",
                     (size_t)count * device->frame_room / MIB,
                     device->kind == PORT_PCI ? "add hugepages on the device's NUMA node, as trawlctl doctor shows"
                                              : "use fewer cores or a smaller MTU");
}

/* Asks only for what the device says it has. */
static struct rte_eth_conf choose_configuration(const struct device *device, const struct rte_eth_dev_info *info,
                                                uint16_t mtu)
{
    struct rte_eth_conf configuration = {.rxmode.mtu = mtu};
    configuration.rxmode.offloads =
        info->rx_offload_capa & (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM);
    configuration.txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
    uint64_t hashes = info->flow_type_rss_offloads & RSS_HASHES;
    if (device->queues > 1 && hashes) {
        configuration.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        configuration.rx_adv_conf.rss_conf.rss_hf = hashes;
    }
    return configuration;
}

static bool choose_queues(struct device *device, const struct device_options *options,
                          const struct rte_eth_dev_info *info, struct error *error)
{
    unsigned most = LESSER(info->max_rx_queues, info->max_tx_queues);
    if (device->kind == PORT_PCI && !(info->flow_type_rss_offloads & RSS_HASHES))
        most = 1;
    if (options->fewer_queues_will_do)
        device->queues = GREATER(LESSER(device->queues, most), 1);
    return device->queues <= most || error_set(error, "it can feed at most %u lanes; lower --lanes", most);
}

static bool start(struct device *device, const struct device_options *options, struct error *error)
{
    struct rte_eth_dev_info info;
    int result = rte_eth_dev_info_get(device->id, &info);
    if (result < 0)
        return failed("query the device", SEE_THE_LOG, result, error);
    if (!choose_queues(device, options, &info, error))
        return false;
    /* A kernel interface or a file has an MTU of its own. */
    struct rte_eth_conf configuration = choose_configuration(device, &info, device->mtu ? 0 : options->mtu);
    if (!device->mtu)
        device->mtu = options->mtu ? options->mtu : DEFAULT_MTU;
    uint16_t queues = (uint16_t)device->queues, receive = RECEIVE_DESCRIPTORS, transmit = TRANSMIT_DESCRIPTORS;
    if ((result = rte_eth_dev_configure(device->id, queues, queues, &configuration)) < 0 ||
        (result = rte_eth_dev_adjust_nb_rx_tx_desc(device->id, &receive, &transmit)) < 0)
        return failed("configure the device", SEE_THE_LOG, result, error);
    device->driver = info.driver_name;
    device->checks_checksums = configuration.rxmode.offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
    device->has_rss = configuration.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS;
    if (!device->queue_length)
        device->queue_length = receive;

    bool copies = device->kind == PORT_PCAP || device->kind == PORT_AF_PACKET || device->kind == PORT_MEMIF;
    if (!create_pool(device, options, copies ? 0 : queues * (receive + transmit), error))
        return false;
    unsigned node = (unsigned)rte_eth_dev_socket_id(device->id);
    for (uint16_t queue = 0; queue < queues; queue++)
        if ((result = rte_eth_rx_queue_setup(device->id, queue, receive, node, NULL, device->pool)) < 0 ||
            (result = rte_eth_tx_queue_setup(device->id, queue, transmit, node, NULL)) < 0)
            return failed("set up the device's queues", SEE_THE_LOG, result, error);
    if ((result = rte_eth_dev_start(device->id)) < 0)
        return failed("start the device", SEE_THE_LOG, result, error);

    struct rte_ether_addr mac = {0};
    rte_eth_macaddr_get(device->id, &mac);
    memcpy(&device->mac, &mac, sizeof device->mac);
    return true;
}

static bool find_pci(struct device *device, struct error *error)
{
    device->id = rte_eth_find_next(0);
    return device->id < RTE_MAX_ETHPORTS ||
           error_set(error,
                     "DPDK has no driver that can use it; run as root, after apt install librte-meta-net, which has "
                     "every NIC driver. DPDK says: %s",
                     eal_complaints());
}

static bool create_virtual(struct device *device, const struct port_spec *spec, const struct device_options *options,
                           struct error *error)
{
    struct driver_request request = {.serial = rte_eth_dev_count_total()};
    bool created = driver_prepare(spec, options, device, &request, error);
    if (created) {
        eal_complaints();
        int result = rte_eal_hotplug_add("vdev", request.name, buffer_string(&request.arguments));
        if (result == 0)
            result = rte_eth_dev_get_port_by_name(request.name, &device->id);
        created = result == 0 ||
                  failed("create the device",
                         "check its name and arguments, and that its librte-net package is installed", result, error);
    }
    device->queue_length = request.queue_length;
    buffer_free(&request.arguments);
    return created;
}

bool device_open(struct device *device, const struct port_spec *spec, const struct device_options *options,
                 struct error *error)
{
    device_init(device, spec->kind, options);
    eal_capture_begin();
    bool opened = (spec->kind == PORT_PCI ? find_pci(device, error) : create_virtual(device, spec, options, error)) &&
                  start(device, options, error);
    eal_capture_end();
    if (!opened) {
        device_close(device);
        error_prefix(error, "cannot open --port %s:%.200s", port_kind_name(spec->kind), spec->target);
    } else if (spec->kind == PORT_AF_XDP || spec->kind == PORT_AF_PACKET) {
        driver_find_sockets(device);
        device->interface_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    }
    return opened;
}

bool device_adopt(struct device *device, uint16_t id, const struct device_options *options, struct error *error)
{
    device_init(device, PORT_VDEV, options);
    device->id = id;
    return start(device, options, error);
}

/* The drivers of kernel sockets leave these drops out of their statistics. */
static uint64_t xdp_ring_drops(const struct device *device)
{
    uint64_t drops = 0;
    for (unsigned queue = 0; queue < device->queues; queue++) {
        struct xdp_statistics stats = {0};
        getsockopt(device->wait_fds[queue], SOL_XDP, XDP_STATISTICS, &stats, &(socklen_t){sizeof stats});
        drops += stats.rx_ring_full;
    }
    return drops;
}

static uint64_t new_packet_ring_drops(const struct device *device)
{
    uint64_t drops = 0;
    for (unsigned queue = 0; queue < device->queues; queue++) {
        struct tpacket_stats stats = {0};
        getsockopt(device->wait_fds[queue], SOL_PACKET, PACKET_STATISTICS, &stats, &(socklen_t){sizeof stats});
        drops += stats.tp_drops;
    }
    return drops;
}

void device_count_drops(const struct device *device, struct core_counters *counters)
{
    struct rte_eth_stats stats;
    if (device->kind == PORT_AF_PACKET) {
        counter_add(&counters->port_overflow, new_packet_ring_drops(device));
    } else if (rte_eth_stats_get(device->id, &stats) == 0) {
        counters->port_overflow = stats.imissed + (device->kind == PORT_AF_XDP ? xdp_ring_drops(device) : 0);
        counters->port_error = stats.ierrors;
        /* Virtual drivers count as errors the frames that they hand back, which are tried again. */
        counters->port_send_error = device->kind == PORT_PCI ? stats.oerrors : 0;
    }
}

void device_close(struct device *device)
{
    if (rte_eth_dev_is_valid_port(device->id)) {
        eal_capture_begin();
        rte_eth_dev_stop(device->id);
        rte_eth_dev_close(device->id);
        eal_capture_end();
    }
    rte_mempool_free(device->pool);
    scope_close(&device->held_fd);
    scope_close(&device->interface_fd);
    *device = (struct device){.id = RTE_MAX_ETHPORTS, .held_fd = -1, .interface_fd = -1};
}
