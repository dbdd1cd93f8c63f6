/* The harness for tests that drive the real programs. Anything that goes wrong fails the calling Criterion test.
 *
 * Criterion runs each test in a process of its own. When that process ends, however it ends, a clean-up process kills
 * every program the test started and removes its folders. Strings and JSON returned from here last until then: do not
 * free them.
 *
 *     struct appliance *trawl = appliance_start(ARGS("--clock", "event"));
 *     appliance_add_rules(trawl, "rule hot onEvent heat h getData h.value");
 *     appliance_send(trawl, "(heat 27)");
 *     WAIT_UNTIL(appliance_stat(trawl, "notifications") == 1);
 *     appliance_stop(trawl); */
#pragma once

#include "base/text.h"
#include "base/timestamp.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <sys/types.h>

/* A list of arguments that ends in NULL. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* How long anything is waited for. Only a failing test takes this long. */
#define E2E_PATIENCE (60 * SECOND)

#define WAIT_UNTIL(condition)                                                                                          \
    for (nanos wait_start = clock_monotonic(); !(condition);)                                                          \
    e2e_pause(wait_start, #condition, __FILE__, __LINE__)
void e2e_pause(nanos start, const char *condition, const char *file, int line);

/* A number from the environment, such as a seed. */
uint64_t e2e_setting(const char *name, uint64_t otherwise);

/* For --cores: up to two CPUs that this process may use. */
const char *two_cores(void);

/* ---- Files ---- */

const char *e2e_format(const char *format, ...) PRINTF_LIKE(1);
/* Letters that the store cannot compress, and that differ with the seed. */
const char *e2e_noise(size_t length, unsigned seed);
/* A path in this test's temporary folder. */
const char *e2e_path(const char *name);
/* Writes a file there and returns its path. */
const char *e2e_write(const char *name, const char *content);
const char *e2e_read(const char *path);
/* The path of a program in the build folder. $TRAWL_TEST_TRAWLD names another trawld, such as a sanitized one. */
const char *e2e_program(const char *name);

/* ---- Programs ---- */

struct process {
    pid_t pid; /* leads a process group of its own */
    const char *out_path, *err_path;
    bool ended;
    int status; /* once ended: the exit status, or 128 plus the signal */
};

/* `arguments[0]` is looked up in PATH. `input` may be NULL. */
struct process *process_start(const char *const *arguments, const char *input);
/* What it has written so far. */
const char *process_out(const struct process *process);
const char *process_err(const struct process *process);
bool process_running(struct process *process);
int process_wait(struct process *process);
/* Sends the signal to that one process, and waits for it to end. */
int process_stop(struct process *process, int signal);

struct run {
    int status;
    const char *out, *err;
};

struct run e2e_run(const char *const *arguments, const char *input);

/* ---- HTTP and UDP, on loopback ---- */

struct reply {
    long status; /* 0 when the server could not be reached */
    const char *body, *headers;
    json_t *json; /* NULL unless the body is one JSON value */
};

/* `headers` may be NULL, and `body.data` too. */
struct reply e2e_http(const char *method, const char *url, const char *const *headers, struct text body);
/* An array with one value for each line. */
json_t *e2e_json_lines(const char *lines);
/* On one line. */
const char *e2e_json_text(const json_t *json);
/* The value at a path such as "error.diagnostics.0.line". These fail the test when it is missing or of another kind. */
json_t *e2e_at(json_t *json, const char *path);
const char *e2e_string(json_t *json, const char *path);
long long e2e_integer(json_t *json, const char *path);

/* A port that is free for both TCP and UDP, and that the kernel will not hand out by itself. */
uint16_t e2e_free_port(void);
/* A socket bound to a free port. */
int e2e_udp_open(uint16_t *port);
void e2e_udp_send(uint16_t port, struct text datagram);
/* Waits for the next datagram. A NUL follows it. */
struct text e2e_udp_receive(int socket);

/* ---- A real trawld ---- */

struct appliance {
    struct process *process;
    const char *data; /* its --data folder */
    const char *url;  /* "http://127.0.0.1:PORT" */
    uint16_t http_port, udp_port;
    const char *const *prefix, *const *flags;
};

/* Starts trawld on free ports with an empty store, and waits until it is ready. `flags` may be NULL; a --udp among
 * them replaces the harness's own. */
struct appliance *appliance_start(const char *const *flags);
/* The same under a command that ends by executing its arguments, such as ARGS("ip", "netns", "exec", name).
 * `appliance_ctl` uses the prefix too, but the HTTP and UDP calls below stay in the test's own network namespace. */
struct appliance *appliance_start_under(const char *const *prefix, const char *const *flags);
/* Sends SIGTERM, and checks that trawld exits with status 0. */
void appliance_stop(struct appliance *appliance);
/* Sends SIGKILL to trawld alone, and waits until its dataplane has gone too. */
void appliance_kill(struct appliance *appliance);
/* The same for one that may be unable to answer. */
void appliance_kill_unasked(struct appliance *appliance, pid_t dataplane_pid);
/* After any of those: the same store, ports and flags. */
void appliance_restart(struct appliance *appliance);
pid_t appliance_dataplane_pid(struct appliance *appliance);

/* `path` starts with a slash. `body` may be NULL. */
struct reply appliance_request(struct appliance *appliance, const char *method, const char *path, const char *body);
/* Checks for status 200. */
json_t *appliance_get(struct appliance *appliance, const char *path);
json_t *appliance_add_rules(struct appliance *appliance, const char *rdl);
/* A number from /v1/stats, such as "notifications" or "drops.bad_json". */
long long appliance_stat(struct appliance *appliance, const char *path);
/* The stored notifications, as an array. `query` may be "", or such as "rule=hot". */
json_t *appliance_notifications(struct appliance *appliance, const char *query);
/* One datagram. */
void appliance_send(struct appliance *appliance, const char *message);
/* Runs trawlctl against the appliance. */
struct run appliance_ctl(struct appliance *appliance, const char *const *arguments, const char *input);
