/* Sends each part of a window as one request of OTLP over HTTP, in binary protobuf. */
#include "base/array.h"
#include "servers/otlp/answer.h"
#include "servers/otlp/attributes.h"
#include "servers/otlp/encode.h"

static enum part_outcome send_part(struct push *push, const struct part_offer *offer,
                                   struct error *err)
{
    const struct server *server = push->server;
    AUTO_FREE char *target = xasprintf("/%s", server->path);
    AUTO_ARRAY uint8_t *body = otlp_encode(offer->window_id, offer->part);
    struct http_request request = {target,
                                   body,
                                   array_length(body),
                                   .compress = server->compresses,
                                   .content_type = OTLP_CONTENT_TYPE,
                                   .is_impatient = offer->is_impatient};
    AUTO(http_response_deinit) struct http_response response = {0};
    if (!http_post(server, &request, &response, err)) {
        if (response.retry_after)
            push_pause(push, response.retry_after);
        return otlp_judge_failure(server, &response, err);
    }
    enum part_outcome outcome = otlp_judge_success(server, &response, err);
    if (outcome == PART_TAKEN && *err->cause)
        push->result->warning = *err;
    return outcome;
}

bool otlp_push(struct push *push, struct error *err)
{
    static const struct part_protocol protocol = {
        {otlp_service_of, otlp_choose_labels, .keeps_dots = true}, send_part};
    return parts_push(push, &protocol, err);
}
