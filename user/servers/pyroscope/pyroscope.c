/* Sends each part of a window to Pyroscope's push.v1 API, as a unary call of the Connect protocol.
 */
#include <servers/pyroscope/pyroscope.pb-c.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/format.h"
#include "servers/http.h"
#include "servers/parts.h"
#include "servers/pyroscope/ingested.h"

#define CONTENT_TYPE "application/proto"

static Pyroscope__Label label_of(const char *name, const char *value)
{
    Pyroscope__Label label = PYROSCOPE__LABEL__INIT;
    label.name = (char *)name;
    label.value = (char *)value;
    return label;
}

/* Gives an array. */
static uint8_t *pack_request(const struct window_part *part)
{
    struct text_buffer buffer;
    write_pprof(part->profile, &(struct format_options){0}, text_buffer_open(&buffer), NULL);
    AUTO_FREE char *pprof = text_buffer_close(&buffer);
    Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT;
    profile.pprof = (ProtobufCBinaryData){buffer.size, (uint8_t *)pprof};

    bool is_wall = mode_is_wall(profile_info(part->profile)->mode);
    AUTO_FREE char *service = split_fit_value(part->service);
    Pyroscope__Label type = label_of("__name__", is_wall ? "wall" : "process_cpu");
    Pyroscope__Label spy = label_of(PYROSCOPE_LABEL_SPY, "pybpf");
    Pyroscope__Label name = label_of(PYROSCOPE_LABEL_SERVICE, service);
    Pyroscope__Label *labels[] = {&type, &spy, &name};

    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    series.n_labels = COUNT_OF(labels);
    series.labels = labels;
    series.n_profiles = 1;
    series.profiles = (Pyroscope__Profile *[]){&profile};
    Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
    request.n_series = 1;
    request.series = (Pyroscope__Series *[]){&series};

    uint8_t *packed = NULL;
    size_t size = pyroscope__request__get_packed_size(&request);
    pyroscope__request__pack(&request, array_extend(packed, size));
    return packed;
}

static enum part_outcome judge_failure(const struct http_response *response, struct error *err)
{
    int status = response->status;
    /* Only Pyroscope can call a part invalid for good. A proxy that refuses it may be mended. */
    if (status == 400 || status == 413 || status == 422)
        return http_has_type(response, "application/json") && strstr(response->body, "\"code\"")
                   ? PART_INVALID
                   : PART_BROKE;
    if (status == 429)
        return PART_LIMITED;
    if (status == 404 || status == 405)
        error_remedy(err, "check the URL, and that any proxy passes /push.v1.PusherService/ on");
    return status == 500 ? PART_BROKE : PART_UNREACHED;
}

static enum part_outcome send_part(struct push *push, const struct part_offer *offer,
                                   struct error *err)
{
    const struct server *server = push->server;
    AUTO_FREE char *target =
        xasprintf("%s%s/push.v1.PusherService/Push", *server->path ? "/" : "", server->path);
    AUTO_ARRAY uint8_t *body = pack_request(offer->part);
    struct http_request request = {target, body, array_length(body), .content_type = CONTENT_TYPE,
                                   .is_impatient = offer->is_impatient};
    AUTO(http_response_deinit) struct http_response response = {0};
    if (!http_post(server, &request, &response, err))
        return judge_failure(&response, err);
    /* The empty message. It would come gzipped if the request had. */
    if (http_has_type(&response, CONTENT_TYPE) && !array_length(response.body))
        return PART_TAKEN;
    http_refuse_stranger(server, &response, err);
    return PART_UNREACHED;
}

static const char *service_of(const struct label_set *labels)
{
    return label_set_get(labels, LABEL_SERVICE);
}

static struct text_label *choose_labels(const struct label_set *labels)
{
    struct text_label *chosen = NULL;
    array_each(label, labels->items)
        if (pyroscope_takes_label(label))
            array_push(chosen, *label);
    return chosen;
}

bool pyroscope_push(struct push *push, struct error *err)
{
    static const struct part_protocol protocol = {
        {service_of, choose_labels, .count_ingested = pyroscope_count_ingested}, send_part};
    return parts_push(push, &protocol, err);
}
