#include "ctl/api/subscriptions/options.h"

#include "base/events/labels.h"
#include "codec/encoding.h"
#include "ctl/delivery/headers.h"
#include "ctl/delivery/sink.h"

#define CONFIG_MAX_BYTES (64 * KIB)
#define PEM_MAX_BYTES (256 * KIB)

#define REFUSE(...) error_set_code(error, FAILURE_BAD_REQUEST, __VA_ARGS__)

static json_t *given(const json_t *body, const char *name)
{
    json_t *member = json_object_get(body, name);
    return json_is_null(member) ? NULL : member;
}

static bool read_headers(json_t *headers, struct stored_subscription *draft, struct buffer *lines, struct error *error)
{
    if (!headers)
        return true;
    if (target_kind_of(draft->target) != TARGET_HTTP)
        return REFUSE("only an http:// or https:// subscriber is sent headers");
    if (!headers_from_json(headers, lines, error))
        return false;
    draft->headers = buffer_text(lines);
    return true;
}

static bool read_config(json_t *config, struct stored_subscription *draft, struct buffer *lines, struct error *error)
{
    enum target_kind kind = target_kind_of(draft->target);
    if (!config)
        return true;
    if (kind != TARGET_KAFKA && kind != TARGET_MQTT)
        return REFUSE("only a Kafka or MQTT target takes a config");
    if (!json_is_object(config))
        return REFUSE("\"config\" must be an object of names and values");
    for (void *member = json_object_iter(config); member; member = json_object_iter_next(config, member)) {
        const char *name = json_object_iter_key(member), *value = json_string_value(json_object_iter_value(member));
        if (!*name || strpbrk(name, "=\n") || !value ||
            strcspn(value, "\n") != json_string_length(json_object_iter_value(member)))
            return REFUSE("each setting in \"config\" needs a name, and a value that is a string of one line");
        buffer_printf(lines, "%s=%s\n", name, value);
    }
    if (lines->length > CONFIG_MAX_BYTES)
        return REFUSE("a subscription's config may have %zu KiB", CONFIG_MAX_BYTES / KIB);
    draft->config = buffer_text(lines);
    return !lines->failed || error_no_memory(error);
}

static bool read_pem(const json_t *body, const char *name, struct text *pem, struct error *error)
{
    return !given(body, name) ||
           (request_member(body, name, pem, error) &&
            (pem->length <= PEM_MAX_BYTES || REFUSE("\"%s\" may have %zu KiB", name, PEM_MAX_BYTES / KIB)));
}

static bool read_tls(const json_t *body, struct stored_subscription *draft, struct error *error)
{
    if (!read_pem(body, "ca", &draft->ca, error) || !read_pem(body, "certificate", &draft->certificate, error) ||
        !read_pem(body, "key", &draft->key, error))
        return false;
    if ((draft->ca.length || draft->certificate.length) && !target_split(draft->target).uses_tls)
        return REFUSE("an authority or a certificate needs a target with TLS: tls://, https://, kafkas:// or mqtts://");
    return !draft->certificate.length == !draft->key.length ||
           REFUSE("a client certificate and its key must be given together");
}

static bool read_batch(const json_t *batch, struct stored_subscription *draft, struct error *error)
{
    if (!batch)
        return true;
    if (!target_has_cursor(draft->target))
        return REFUSE("a udp:// subscriber is sent each match at once, and takes no batch");
    if (json_integer_value(batch) < 1 || json_integer_value(batch) > SINK_MAX_BATCH)
        return REFUSE("\"batch\" must be a whole number from 1 to %d", SINK_MAX_BATCH);
    draft->batch = (uint32_t)json_integer_value(batch);
    return true;
}

static bool add_label(struct buffer *selector, struct text name, json_t *value, struct error *error)
{
    if (json_is_string(value))
        return selector_add(selector, name, (struct text){json_string_value(value), json_string_length(value)}, error);
    char spelt[64];
    size_t length =
        json_is_number(value) || json_is_boolean(value) ? json_dumpb(value, spelt, sizeof spelt, JSON_ENCODE_ANY) : 0;
    return selector_add(selector, name, (struct text){spelt, length}, error);
}

static bool read_labels(json_t *labels, struct stored_subscription *draft, struct buffer *selector, struct error *error)
{
    if (!labels)
        return true;
    if (!json_object_size(labels))
        return REFUSE("\"labels\" must be an object, such as {\"severity\": [\"high\", \"critical\"]}");
    for (void *member = json_object_iter(labels); member; member = json_object_iter_next(labels, member)) {
        struct text name = {json_object_iter_key(member), json_object_iter_key_len(member)};
        json_t *values = json_object_iter_value(member);
        for (size_t i = 0; i < GREATER(json_array_size(values), 1); i++)
            if (!add_label(selector, name, json_is_array(values) ? json_array_get(values, i) : values, error))
                return false;
    }
    draft->labels = buffer_text(selector);
    return true;
}

static bool read_encoding(const json_t *body, struct stored_subscription *draft, struct error *error)
{
    struct text name;
    enum encoding encoding = ENCODING_JSON;
    if (!request_member(body, "encoding", &name, error))
        return false;
    for (struct text others = TEXT(BODY_ENCODINGS); name.data && others.length;)
        if (text_equal_caseless(name, draft->encoding = text_take_until(&others, " ")))
            return target_has_cursor(draft->target) ||
                   REFUSE("%.*s cannot go to a udp:// target; use an http:// or https:// one",
                          TEXT_ARGS(draft->encoding));
    if (name.data && !encoding_parse_for_matches(name, &encoding))
        return REFUSE("notifications cannot be encoded as '%.*s'; use alertmanager, slack, " MATCH_ENCODINGS,
                      BRIEFLY(name));
    draft->encoding = text_of(encoding_name(encoding));
    return true;
}

/* The subscriber reads the body as its Content-Type header says, so that is what values are escaped for. */
static bool read_template(const json_t *body, struct stored_subscription *draft, struct error *error)
{
    struct text header = headers_find(draft->headers, TEXT("Content-Type"));
    if (!request_member(body, "template", &draft->template, error) ||
        !request_member(body, "content_type", &draft->content_type, error))
        return false;
    if (!draft->template.data)
        return !draft->content_type.data || REFUSE("a content type is for a template; give one, or use a header");
    if (!draft->template.length)
        return REFUSE("the template is empty");
    if (!target_has_cursor(draft->target))
        return REFUSE("a template needs a target that is sent stored matches, such as tcp:// or http://");
    if (!text_is_among(draft->encoding, "json syslog"))
        return REFUSE("a template takes the place of an encoding; only syslog can go with it, and gives it a header");
    if (!draft->content_type.length)
        draft->content_type = header.length ? header : text_of(body_guess_content_type(draft->template));
    if (!text_equal(draft->encoding, TEXT("syslog")))
        draft->encoding = TEXT("template");
    return true;
}

/* Those that a renewal leaves as they are. */
static bool read_fixed(struct subscription_options *options, const json_t *body, struct stored_subscription *draft,
                       struct error *error)
{
    return read_encoding(body, draft, error) && read_template(body, draft, error) &&
           read_batch(given(body, "batch"), draft, error) &&
           read_labels(given(body, "labels"), draft, &options->labels, error);
}

bool subscription_options_read(struct subscription_options *options, const struct api *api, const json_t *body,
                               struct stored_subscription *draft, struct error *error)
{
    options->has_credentials = given(body, "headers") || given(body, "config") || given(body, "ca") ||
                               given(body, "certificate") || given(body, "key");
    return read_headers(given(body, "headers"), draft, &options->headers, error) &&
           read_config(given(body, "config"), draft, &options->config, error) && read_tls(body, draft, error) &&
           (draft->id || read_fixed(options, body, draft, error)) &&
           (!target_has_cursor(draft->target) || delivery_check(api->delivery, draft, error));
}

void subscription_options_free(struct subscription_options *options)
{
    buffer_free(&options->headers);
    buffer_free(&options->config);
    buffer_free(&options->labels);
}

static json_t *labels_json(struct text selector)
{
    json_t *labels = json_object();
    for (struct text name, value; selector_take(&selector, &name, &value);) {
        if (!json_object_getn(labels, name.data, name.length))
            json_object_setn_new(labels, name.data, name.length, json_array());
        json_array_append_new(json_object_getn(labels, name.data, name.length), json_text(value));
    }
    return labels;
}

void subscription_options_describe(const struct stored_subscription *subscription, json_t *json)
{
    if (subscription->labels.length)
        json_object_set_new(json, "labels", labels_json(subscription->labels));
    if (subscription->batch)
        json_set_count(json, "batch", subscription->batch);
    if (subscription->template.length)
        json_object_set_new(json, "content_type", json_text(subscription->content_type));
    if (subscription->headers.length)
        json_object_set_new(json, "headers", headers_names(subscription->headers));
    const struct member hidden[] = {member_of(TEXT("template"), value_string(subscription->template)),
                                    member_of(TEXT("config"), value_string(subscription->config)),
                                    member_of(TEXT("ca"), value_string(subscription->ca)),
                                    member_of(TEXT("certificate"), value_string(subscription->certificate))};
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        if (hidden[i].value.length)
            json_object_set_new(json, hidden[i].name, json_true());
}

bool subscription_options_may_move(const struct stored_subscription *old, const json_t *body, struct error *error)
{
    if (old->headers.length && !given(body, "headers"))
        return error_set_code(error, FAILURE_CONFLICT,
                              "the subscription's headers do not follow it to another server; give them again");
    const char *kept = old->config.length && !given(body, "config") ? "config"
                       : old->key.length && !given(body, "key")     ? "key"
                                                                    : NULL;
    return !kept || error_set_code(error, FAILURE_CONFLICT,
                                   "the subscription's %s does not follow it to another server; give it again", kept);
}
