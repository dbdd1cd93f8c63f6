/* State is divided among partitions by the hash of its key, and partitions among shards. */
#pragma once

#define MATCHER_PARTITIONS 256

static inline unsigned shard_of_partition(unsigned partition, unsigned shard_count)
{
    return partition * shard_count / MATCHER_PARTITIONS;
}
