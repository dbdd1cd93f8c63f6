/* Takes matches and replies to an agent's address, by FIPA's HTTP transport. */
#include "base/scope.h"
#include "codec/mtp.h"
#include "ctl/delivery/agent_message.h"
#include "ctl/delivery/http_post.h"

static bool accepts(const struct stored_subscription *subscription)
{
    return subscription->agent.length && target_kind_of(subscription->target) == TARGET_HTTP;
}

static bool write_match(struct buffer *out, const struct stored_subscription *subscription,
                        const struct sink_message *message, struct error *error)
{
    SCOPED(buffer) payload = {0};
    struct agent_message heading;
    agent_make_message(subscription, TEXT("inform"), &heading);
    bool written = agent_write_match(&payload, subscription, &message->match, &message->token, error);
    if (written)
        agent_write_envelope(out, &heading.message, &payload);
    return written;
}

static bool send_message(struct sink *sink, const struct stored_subscription *subscription,
                         const struct sink_message *const *messages, UNUSED size_t count, struct error *error)
{
    struct http_post *post = (struct http_post *)sink;
    buffer_clear(&post->body);
    buffer_add_text(&post->body, messages[0]->reply);
    return (messages[0]->reply.length || write_match(&post->body, subscription, messages[0], error)) &&
           (!post->body.failed || error_no_memory(error)) &&
           http_post_send(post, mtp_type_of(buffer_text(&post->body)).string, error);
}

const struct sink_class fipa_sink = {accepts, http_post_open, send_message, http_post_close};
