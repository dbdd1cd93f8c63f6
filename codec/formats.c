#include "codec/formats.h"

enum decode_result decoder_conform(struct decoder *decoder, struct event *event, struct error *error)
{
    if (LIKELY(conform_quickly(event, decoder->catalog)) || event_conform(event, decoder->catalog, error))
        return DECODE_EVENT;
    error->code = REJECT_WRONG_KIND;
    return DECODE_REJECTED;
}

enum decode_result decoder_end(struct decoder *decoder, struct error *error)
{
    if (decoder->result_count)
        return DECODE_END;
    decoder->result_count++;
    return decode_reject(error, REJECT_UNKNOWN_ENCODING, "the message is empty: it holds no event");
}

enum decode_result decoder_give_up(struct decoder *decoder, struct error *error)
{
    decoder->message.at = decoder->message.end;
    decoder->message.closer = 0;
    decoder->acl = NULL;
    return decode_reject(error, REJECT_OVER_LIMIT, "the message has more than the limit of %d events; split it",
                         MESSAGE_MAX_EVENTS);
}
