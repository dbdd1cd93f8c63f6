/* An answer is a number, which is 0 or else an error's code plus 1, and then the body or the error's message. */
#include "ctl/cluster/questions.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "ctl/cluster/membership.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PENDING_BYTES (64 * MIB)
#define POLL_PERIOD (100 * MILLISECOND)

struct service {
    struct service *next;
    struct cluster *cluster;
    struct bus_subscription questions;
    replica_answer_fn *answer;
    void *context;
    struct thread thread;
};

#define SUBJECT_OF(cluster, node, topic) FORMATTED("%s.ask.%s.%s", (cluster)->env.options.name, node, topic)

/* ---- Answering ---- */

static void answer_question(struct service *service, const natsMsg *question)
{
    SCOPED(buffer) body = {0}, reply = {0};
    struct error error = {0};
    bool answered = service->answer(service->context, bus_text(question), &body, &error) &&
                    (!body.failed || error_no_memory(&error)) &&
                    (body.length <= ASK_MAX_BYTES || error_set(&error, "the answer is over the limit of 512 KiB"));
    bytes_put_varint(&reply, answered ? 0 : (uint64_t)error.code + 1);
    buffer_add_text(&reply, answered ? buffer_text(&body) : text_of(error.message));
    if (!reply.failed && natsMsg_GetReply(question))
        bus_send(service->cluster->env.bus, natsMsg_GetReply(question), NULL, buffer_text(&reply));
}

static void run_service(void *argument)
{
    struct service *service = argument;
    while (!service->thread.stopping) {
        natsMsg *question = NULL;
        natsStatus status = bus_receive(&service->questions, POLL_PERIOD, &question);
        if (status == NATS_OK)
            answer_question(service, question);
        else if (status != NATS_TIMEOUT && !service->thread.stopping)
            pause_for(BUS_RETRY_PERIOD);
        natsMsg_Destroy(question);
    }
}

bool cluster_serve(struct cluster *cluster, const char *topic, replica_answer_fn *answer, void *context,
                   struct error *error)
{
    struct service *service = NEW(struct service, error, cluster->services, cluster, {0}, answer, context);
    if (!service)
        return false;
    cluster->services = service;
    return bus_subscribe(&service->questions, cluster->env.bus, SUBJECT_OF(cluster, cluster->env.options.node, topic),
                         MAX_PENDING_BYTES, error) &&
           thread_start(&service->thread, "answerer", run_service, service, error);
}

void services_stop(struct cluster *cluster)
{
    for (struct service *service = cluster->services; service; service = service->next)
        thread_request_stop(&service->thread);
    for (struct service *service; (service = cluster->services);) {
        cluster->services = service->next;
        thread_stop(&service->thread);
        bus_unsubscribe(&service->questions);
        free(service);
    }
}

/* ---- Asking ---- */

struct request {
    struct cluster *cluster;
    natsInbox *inbox;
    struct bus_subscription replies;
    size_t awaited;
    bool is_awaited[MAX_MEMBERS];
};

static bool open_request(struct request *request, struct error *error)
{
    struct bus *bus = request->cluster->env.bus;
    if (!bus_check_connected(bus, error))
        return false;
    if (natsInbox_Create(&request->inbox) != NATS_OK)
        return error_no_memory(error);
    return bus_subscribe(&request->replies, bus, FORMATTED("%s.*", request->inbox), MAX_PENDING_BYTES, error);
}

static void send_question(struct request *request, const struct member_state *member, const char *topic,
                          struct text question, struct node_answers *answers)
{
    size_t index = answers->count++;
    struct node_answer *answer = &answers->items[index];
    memcpy(answer->node, member->name, sizeof answer->node);
    answer->is_up = member->presence == PRESENCE_UP;
    error_format(&answer->error, 0, "node %s %s", member->name, answer->is_up ? "did not answer" : "is not running");
    request->is_awaited[index] =
        answer->is_up && bus_send(request->cluster->env.bus, SUBJECT_OF(request->cluster, member->name, topic),
                                  FORMATTED("%s.%zu", request->inbox, index), question);
    request->awaited += request->is_awaited[index];
}

static void take_reply(struct request *request, const natsMsg *reply, struct node_answers *answers)
{
    size_t index = strtoul(strrchr(natsMsg_GetSubject(reply), '.') + 1, NULL, 10);
    if (index >= answers->count || !request->is_awaited[index])
        return;
    request->is_awaited[index] = false;
    request->awaited--;
    struct node_answer *answer = &answers->items[index];
    struct byte_reader in = {bus_text(reply)};
    uint64_t outcome = bytes_get_varint(&in);
    if (in.failed) /* the server's word that nobody is listening */
        return;
    if (outcome)
        error_format(&answer->error, (int)(outcome - 1), "node %s: %.*s", answer->node, TEXT_ARGS(in.rest));
    else
        buffer_add_text(&answer->body, in.rest);
    answer->answered = !outcome && !answer->body.failed;
}

static void gather(struct request *request, nanos timeout, struct node_answers *answers)
{
    nanos deadline = nanos_add(clock_monotonic(), timeout);
    for (nanos left = timeout; request->awaited && left > 0; left = deadline - clock_monotonic()) {
        natsMsg *reply = NULL;
        natsStatus status = bus_receive(&request->replies, LESSER(left, 3600 * SECOND) + MILLISECOND, &reply);
        if (status == NATS_OK)
            take_reply(request, reply, answers);
        else if (status == NATS_NO_RESPONDERS) /* libnats does not say for whom */
            request->awaited--;
        else if (status != NATS_TIMEOUT)
            return;
        natsMsg_Destroy(reply);
    }
}

bool cluster_ask(struct cluster *cluster, const char *node, const char *topic, struct text question, nanos timeout,
                 struct node_answers *answers, struct error *error)
{
    struct request request = {cluster};
    AUTO_FREE struct members *members = membership_list(cluster->membership);
    *answers = (struct node_answers){members ? calloc(MAX_MEMBERS, sizeof *answers->items) : NULL};
    bool asked =
        ((members && answers->items) || error_no_memory(error)) &&
        (question.length <= ASK_MAX_BYTES || error_set(error, "the question is over the limit of 512 KiB")) &&
        (members->of[cluster->env.number].number || error_set(error, "this node has yet to reach the cluster")) &&
        open_request(&request, error);
    if (asked) {
        MEMBERS_EACH(member, members)
        if (!node || strcmp(node, member->name) == 0)
            send_question(&request, member, topic, question, answers);
        gather(&request, timeout, answers);
    }
    bus_unsubscribe(&request.replies);
    natsInbox_Destroy(request.inbox);
    return asked && (answers->count || error_set(error, "the cluster has no node named %.60s", node));
}

bool cluster_ask_one(struct cluster *cluster, const char *node, const char *topic, struct text question, nanos timeout,
                     struct buffer *body, struct error *error)
{
    struct node_answers answers;
    bool answered = cluster_ask(cluster, node, topic, question, timeout, &answers, error);
    if (answered && !(answered = answers.items->answered))
        *error = answers.items->error;
    buffer_clear(body);
    if (answered)
        buffer_add_text(body, buffer_text(&answers.items->body));
    node_answers_free(&answers);
    return answered && (!body->failed || error_no_memory(error));
}

void node_answers_free(struct node_answers *answers)
{
    for (size_t i = 0; i < answers->count; i++)
        buffer_free(&answers->items[i].body);
    free(answers->items);
    *answers = (struct node_answers){0};
}
