/* The dataplane's end of the link: the shared memory, and the commands that trawld sends. */
#pragma once

#include "dataplane/link/layout.h"

struct link_server {
    struct link_memory *memory;
    size_t memory_size;
    int commands, wake_reader, wake_lane;
};

/* Takes up the descriptors that `link_start` left. Even after a failure, it can reply. */
bool link_server_open(struct link_server *server, struct error *error);
void link_server_close(struct link_server *server);

struct link_request {
    enum command command;
    struct text body;
    union {
        struct ruleset_change change;
        struct udp_subscription subscription;
        struct sequences_body sequences;
        struct stats_body rules; /* `id` also serves the commands that have only one number */
    };

    /* What those borrow. A large change goes back to the kernel as soon as it is freed. */
    char *memory;
    size_t memory_size;
    struct catalog *catalog;
};

/* Waits for a command. FAILURE_UNAVAILABLE means that it is time to stop; reply to any other failure. Free the request
 * either way. */
bool link_server_receive(struct link_server *server, struct link_request *request, struct error *error);
void link_request_free(struct link_request *request);

void link_server_reply(struct link_server *server, const void *body, size_t size);
void link_server_fail(struct link_server *server, const struct error *error);
