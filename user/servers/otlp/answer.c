#include "servers/otlp/answer.h"

#include <inttypes.h>
#include <servers/otlp/otlp.pb-c.h>

#include "base/array.h"

/* Unpacking takes many times the size. */
#define MAX_ANSWER_SIZE MIB

static void message_free(void *pointer)
{
    protobuf_c_message_free_unpacked(*(ProtobufCMessage **)pointer, NULL);
}

/* NULL unless the answer is such a message. */
static void *unpack(const struct http_response *response, const ProtobufCMessageDescriptor *type)
{
    size_t size = array_length(response->body);
    if (!http_has_type(response, OTLP_CONTENT_TYPE) || size > MAX_ANSWER_SIZE)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, size, (const uint8_t *)response->body);
}

enum part_outcome otlp_judge_success(const struct server *server,
                                     const struct http_response *response, struct error *err)
{
    AUTO(message_free) Otlp__Response *answer = unpack(response, &otlp__response__descriptor);
    const Otlp__PartialSuccess *partial = answer ? answer->partial_success : NULL;
    /* A later schema may add fields, but noise often parses as nothing but unknown ones. */
    if (!answer || (partial ? partial->rejected_profiles < 0 : answer->base.n_unknown_fields)) {
        http_refuse_stranger(server, response, err);
        return PART_UNREACHED;
    }
    *err = (struct error){0};
    if (partial && (partial->rejected_profiles || *partial->error_message))
        http_quote(server, response->status, partial->error_message, err);
    if (!partial || !partial->rejected_profiles)
        return PART_TAKEN;
    error_prefix(err, "%" PRId64 " of its profiles", partial->rejected_profiles);
    return PART_REJECTED;
}

static void advise(int status, struct error *err)
{
    if (status == 401 || status == 403)
        error_remedy(err, "check " OTLP_VARIABLE_PREFIX "HEADERS, or PYBPF_TOKEN and its kin");
    else if (status == 404 || status == 405)
        error_remedy(err, "check the URL; a Collector needs a profiles pipeline, and "
                          "--feature-gates=service.profilesSupport");
}

/* Puts the text of the answer's Status in place of its bytes. False when it has none. */
static bool quote_status(const struct server *server, const struct http_response *response,
                         struct error *err)
{
    AUTO(message_free) Otlp__Status *status = unpack(response, &otlp__status__descriptor);
    if (!status || (!status->code && !*status->message))
        return false;
    struct error quoted;
    http_quote(server, response->status, status->message, &quoted);
    memcpy(err->cause, quoted.cause, sizeof(err->cause));
    return true;
}

enum part_outcome otlp_judge_failure(const struct server *server,
                                     const struct http_response *response, struct error *err)
{
    int status = response->status;
    bool is_receivers = quote_status(server, response, err);
    advise(status, err);
    /* Only the receiver can refuse a part for good. A proxy that refuses it may be mended.
     * A Collector gives 500 for one exporter's lasting failure, when its others have the part. */
    if ((status == 400 || status == 500) && is_receivers) {
        err->code = 0; /* no outage, which a later push would make good */
        return PART_REJECTED;
    }
    if (status == 400 || status == 413 || status == 422 || status == 500)
        return PART_BROKE;
    return status == 429 && !response->retry_after ? PART_LIMITED : PART_UNREACHED;
}
