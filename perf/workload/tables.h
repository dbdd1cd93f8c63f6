/* The workloads that look each event up in a large table. */
#pragma once

struct generator;

void workload_addresses(struct generator *generator);
void workload_networks(struct generator *generator);
