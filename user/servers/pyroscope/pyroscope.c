/* Sends each part of a window to Pyroscope's push.v1 API, as a unary call of the Connect protocol.
 */
#include <servers/pyroscope/pyroscope.pb-c.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/format.h"
#include "servers/http.h"
#include "servers/push.h"
#include "servers/pyroscope/split.h"

#define CONTENT_TYPE "application/proto"
/* By default Pyroscope refuses older profiles, so asking again is of no use. */
#define PYROSCOPE_MAX_AGE (3600 * SECOND)
/* After this many of a service's parts in a row, the server is more likely broken than they are. */
#define MAX_BREAKS 3

enum pyroscope_outcome {
    PYROSCOPE_TAKEN,
    /* After these three, another part may fare better. */
    PYROSCOPE_INVALID,
    PYROSCOPE_LIMITED, /* by a rate, or a number of series */
    PYROSCOPE_BROKE,   /* on this part, or perhaps on any; or a proxy refused it */
    PYROSCOPE_UNREACHED,
};

/* By the hash of a service: its parts in a row that were limited, or broke the server. */
struct setbacks {
    struct map limits, breaks;
};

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
    write_pprof(part->profile, &(struct format_options){0}, text_buffer_open(&buffer), NULL);
    AUTO_FREE char *pprof = text_buffer_close(&buffer);
    Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT;
    profile.pprof = (ProtobufCBinaryData){buffer.size, (uint8_t *)pprof};

    bool is_wall = mode_is_wall(profile_info(part->profile)->mode);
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

/* Fills `err` unless the part is taken. */
static enum pyroscope_outcome send_part(const struct server *server,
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
    /* The empty message. It would come gzipped if the request had. */
    if (has_type(&response, CONTENT_TYPE) && !array_length(response.body))
        return PYROSCOPE_TAKEN;
    http_refuse_stranger(server, &response, err);
    return PYROSCOPE_UNREACHED;
}

/* A service that is over its limits is not waited for again and again. The newest window is always
 * offered, or a few that break the server would keep back all that follow. */
static enum pyroscope_outcome offer(struct push *push, struct setbacks *setbacks,
                                    const struct window_file *window,
                                    const struct pyroscope_part *part, struct error *err)
{
    uint64_t service = hash_bytes(part->service, strlen(part->service));
    const uint64_t *breaks = map_find(&setbacks->breaks, service);
    if (breaks && *breaks >= MAX_BREAKS && window != &array_last(push->pending))
        return PYROSCOPE_BROKE;
    enum pyroscope_outcome outcome =
        send_part(push->server, part, map_find(&setbacks->limits, service), err);
    if (outcome == PYROSCOPE_TAKEN) {
        map_remove(&setbacks->limits, service);
        map_remove(&setbacks->breaks, service);
    } else if (outcome == PYROSCOPE_LIMITED || outcome == PYROSCOPE_BROKE) {
        map_add(outcome == PYROSCOPE_LIMITED ? &setbacks->limits : &setbacks->breaks, service, 1);
        error_prefix(err, "the service %.100s must wait", part->service);
        push_note_trouble(push, err);
    }
    return outcome;
}

/* What is left of a window, once each of its parts has been offered. */
struct remains {
    bool must_wait;
    struct error refusal; /* the cause is "" unless a part was called invalid */
};

static bool push_parts(struct push *push, struct setbacks *setbacks,
                       const struct window_file *window, const struct pyroscope_part *parts,
                       struct remains *remains, struct error *err)
{
    array_each(part, parts) {
        struct ledger_part noted = {window->id, part->first, part->end};
        if (ledger_has_part(&push->ledger, noted))
            continue;
        if (!ledger_reserve(&push->ledger, err))
            return false;
        enum pyroscope_outcome outcome = offer(push, setbacks, window, part, err);
        if (outcome == PYROSCOPE_UNREACHED)
            return false;
        if (outcome == PYROSCOPE_INVALID) {
            remains->refusal = *err;
            error_prefix(&remains->refusal, "the service %.100s in %s/%s was refused",
                         part->service, push->store.path, window->name);
        } else if (outcome != PYROSCOPE_TAKEN) {
            remains->must_wait = true;
        } else if (array_length(parts) > 1 && !ledger_note_part(&push->ledger, noted, err)) {
            return false;
        }
    }
    return true;
}

/* A refused window is offered again while it is young, since the server's limits may be raised. */
static bool settle_window(struct push *push, const struct window_file *window,
                          struct remains *remains, struct error *err)
{
    if (!*remains->refusal.cause)
        return remains->must_wait || push_note_sent(push, window->id, err);
    uint64_t now = clock_unix();
    bool is_young = MAX(now, window->start) - MIN(now, window->start) < PYROSCOPE_MAX_AGE;
    bool goes_on = is_young || remains->must_wait;
    error_remedy(&remains->refusal, "%s",
                 goes_on ? "the next push will offer it again"
                         : "it is over an hour old, or ahead, so it stays in the store alone");
    push_note_trouble(push, &remains->refusal);
    return goes_on || ledger_note(&push->ledger, window->id, LEDGER_ABANDONED, err);
}

static bool push_window(struct push *push, struct setbacks *setbacks,
                        const struct window_file *window, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = push_read_window(push, window);
    if (!profile)
        return true;
    AUTO(pyroscope_free_parts)
    struct pyroscope_part *parts =
        pyroscope_split(profile, ledger_state(&push->ledger, window->id));
    struct remains remains = {0};
    return push_parts(push, setbacks, window, parts, &remains, err) &&
           settle_window(push, window, &remains, err);
}

bool pyroscope_push(struct push *push, struct error *err)
{
    struct setbacks setbacks = {0};
    bool ok = true;
    array_each(window, push->pending)
        ok = ok && push_window(push, &setbacks, window, err);
    map_free(&setbacks.limits);
    map_free(&setbacks.breaks);
    return ok;
}
