/* Sends one core's notifications through a kernel socket, many to a system call. */
#pragma once

#include "base/net/endpoint.h"
#include "dataplane/link/totals.h"

#define KERNEL_SENDER_BATCH 64

struct kernel_sender {
    int socket; /* borrowed; the cores share one, so that a subscriber sees one source */
    struct core_counters *counters;
    unsigned count;
    size_t used;
    struct mmsghdr messages[KERNEL_SENDER_BATCH];
    struct iovec payloads[KERNEL_SENDER_BATCH];
    struct sockaddr_in addresses[KERNEL_SENDER_BATCH];
    char bytes[128 * KIB];
};

/* A UDP socket that never blocks, with buffers as large as the kernel allows; or -1. */
int udp_socket_open(struct error *error);

void kernel_sender_add(struct kernel_sender *sender, struct endpoint4 to, struct text payload);
/* False when there was nothing to send. */
bool kernel_sender_flush(struct kernel_sender *sender);
