/* A DPDK Ethernet device, configured and started, with a receive and a transmit queue for each core that uses it.
 * Call `eal_start` first; after `device_open`, use `rte_eth_rx_burst` and `rte_eth_tx_burst` on `id`. */
#pragma once

#include "dataplane/link/totals.h"
#include "dataplane/port/device_state.h"

/* Any kind of port but `socket`. The error says why it cannot open and what to do. */
bool device_open(struct device *device, const struct port_spec *spec, const struct device_options *options,
                 struct error *error);

/* Configures and starts a device that the caller has made, such as one from `rte_eth_from_rings`. */
bool device_adopt(struct device *device, uint16_t id, const struct device_options *options, struct error *error);

/* For memif, the link is up once the other side has connected. */
struct carrier device_carrier(const struct device *device);

/* Has the device pass frames for these multicast addresses, and perhaps for others. */
bool device_admit_groups(const struct device *device, const struct mac *macs, unsigned count, struct error *error);

/* Brings `port_overflow`, `port_error` and `port_send_error` up to date; nothing else may add to these. */
void device_count_drops(const struct device *device, struct core_counters *counters);

void device_close(struct device *device);
