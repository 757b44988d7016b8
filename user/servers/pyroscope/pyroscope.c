/* Sends one part of a window, as a unary call of the Connect protocol. */
#include "servers/pyroscope/pyroscope.h"

#include <servers/pyroscope/pyroscope.pb-c.h>

#include "base/array.h"
#include "base/text_buffer.h"
#include "base/util.h"
#include "formats/pprof.h"
#include "servers/pyroscope/labels.h"

#define CONTENT_TYPE "application/proto"

static Pyroscope__Label label_of(const char *name, const char *value)
{
    Pyroscope__Label label = PYROSCOPE__LABEL__INIT;
    label.name = (char *)name;
    label.value = (char *)value;
    return label;
}

/* Gives an array. */
static uint8_t *pack_request(const struct pyroscope_part *part)
{
    struct text_buffer buffer;
    pprof_write(part->profile, &(struct pprof_options){0}, text_buffer_open(&buffer));
    AUTO_FREE char *pprof = text_buffer_close(&buffer);
    Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT;
    profile.pprof = (ProtobufCBinaryData){buffer.size, (uint8_t *)pprof};

    bool is_wall = profile_info(part->profile)->mode == PROFILE_WALL;
    AUTO_FREE char *service = pyroscope_fit_value(part->service);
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

static bool has_type(const struct http_response *response, const char *wanted)
{
    const char *type = http_header(response, "Content-Type:");
    return type && strcspn(type, "; \r\n") == strlen(wanted) &&
           strncasecmp(type, wanted, strlen(wanted)) == 0;
}

/* The empty message. It would come gzipped if the request had. */
static bool is_success(const struct http_response *response)
{
    return has_type(response, CONTENT_TYPE) && !array_length(response->body);
}

static enum pyroscope_outcome judge_failure(const struct http_response *response, struct error *err)
{
    int status = response->status;
    /* Only Pyroscope can call a part invalid for good. A proxy that refuses it may be mended. */
    if (status == 400 || status == 413 || status == 422)
        return has_type(response, "application/json") && strstr(response->body, "\"code\"")
                   ? PYROSCOPE_INVALID
                   : PYROSCOPE_BROKE;
    if (status == 429)
        return PYROSCOPE_LIMITED;
    if (status == 404 || status == 405)
        error_remedy(err, "check the URL, and that any proxy passes /push.v1.PusherService/ on");
    return status == 500 ? PYROSCOPE_BROKE : PYROSCOPE_UNREACHED;
}

enum pyroscope_outcome pyroscope_send(const struct server *server,
                                      const struct pyroscope_part *part, bool is_impatient,
                                      struct error *err)
{
    AUTO_FREE char *target =
        xasprintf("%s%s/push.v1.PusherService/Push", *server->path ? "/" : "", server->path);
    AUTO_ARRAY uint8_t *body = pack_request(part);
    struct http_request request = {target, body, array_length(body), .content_type = CONTENT_TYPE,
                                   .is_impatient = is_impatient};
    AUTO(http_response_deinit) struct http_response response = {0};
    if (!http_post(server, &request, &response, err))
        return judge_failure(&response, err);
    if (is_success(&response))
        return PYROSCOPE_TAKEN;
    http_refuse_stranger(server, &response, "Pyroscope", err);
    return PYROSCOPE_UNREACHED;
}
