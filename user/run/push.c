#include "run/push.h"

#include <inttypes.h>

#include "base/clock.h"
#include "run/status.h"
#include "servers/push.h"

#define TURN_CHECK_INTERVAL (100 * MILLISECOND)

struct server *push_server_create(const struct store_config *config, struct error *err)
{
    struct server *server = server_create(config->push, config->credentials, err);
    if (server && config->timeout)
        server->timeout = config->timeout;
    return server;
}

/* Waits for another push as long as for the server, since status 0 must mean that all is sent. */
static bool push_in_turn(const char *store, const struct server *server, struct push_result *result,
                         struct error *err)
{
    for (uint64_t end = clock_now() + server->timeout; push_store(store, server, result, err);) {
        if (!result->stepped_aside)
            return true;
        if (clock_now() >= end) {
            error_set(err, "another pybpf is still sending %s to %s", store, server->origin);
            return error_remedy(err, "push again when it has ended, or raise --timeout");
        }
        clock_sleep(TURN_CHECK_INTERVAL);
    }
    return false;
}

int push_and_tell(const char *store, const struct server *server, bool will_retry)
{
    struct error err;
    struct push_result result;
    if ((will_retry ? push_store : push_in_turn)(store, server, &result, &err)) {
        if (result.is_empty)
            log_info("%s holds no windows", store);
        if (result.stepped_aside)
            log_info("another pybpf is sending %s to %s", store, server->origin);
        else
            log_info("sent %" PRIu64 " window%s to %s", result.sent, result.sent == 1 ? "" : "s",
                     server->origin);
        if (*result.sums_refused.cause)
            log_warning("%s", error_line(&result.sums_refused).text);
        if (*result.incidents_held.cause)
            log_warning("%s", error_line(&result.incidents_held).text);
        if (*result.warning.cause)
            log_warning("%s", error_line(&result.warning).text);
        if (result.abandoned)
            log_warning("%s still lacks %" PRIu64 " window%s that it refused earlier",
                        server->origin, result.abandoned, result.abandoned == 1 ? "" : "s");
        return STATUS_OK;
    }
    if (err.code != EAGAIN) {
        if (result.sent || result.unsent > 1)
            error_prefix(&err, "%" PRIu64 " of %" PRIu64 " windows not sent", result.unsent,
                         result.sent + result.unsent);
        return command_failed(&err);
    }
    error_remedy(&err, "the next push will send the %" PRIu64 " window%s left", result.unsent,
                 result.unsent == 1 ? "" : "s");
    if (!will_retry)
        return command_failed(&err);
    log_warning("%s", error_line(&err).text);
    return STATUS_OK;
}
