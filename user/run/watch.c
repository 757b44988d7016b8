#include "run/watch.h"

#include "base/clock.h"
#include "formats/incident_json.h"
#include "formats/incident_text.h"
#include "run/rotation.h"
#include "run/status.h"

struct watch {
    const struct watch_config *config;
    struct rotation rotation;
};

static void watch_deinit(struct watch *watch)
{
    rotation_deinit(&watch->rotation);
}

static void add_incident(void *context, const struct incident *incident)
{
    const struct watch *watch = context;
    const struct profile *tables = watch->rotation.ring.open;
    if (watch->config->json)
        incident_write_json(tables, incident, NULL, stdout);
    else
        incident_write_text(tables, incident, stream_wants_colour(stdout), stdout);
    fflush(stdout);
}

int watch_targets(const struct session_config *session, const struct watch_config *config)
{
    struct error err;
    AUTO(watch_deinit) struct watch watch = {.config = config};
    struct rotation *rotation = &watch.rotation;
    rotation_init(rotation, 0, false);
    if (!rotation_start(rotation, session, (struct job_streams){.output_is_taken = config->json},
                        SINKS({&watch, .add_incident = add_incident}), &err))
        return command_failed(&err);
    log_info("watching for deaths, stalls and deadlocks; press Ctrl-C to stop");
    while (!session_is_over(rotation_run(rotation, NEVER, -1)))
        continue;
    bool stopped = session_stop(rotation->session, &err);
    return session_finish(rotation->session, stopped ? STATUS_OK : command_failed(&err));
}
