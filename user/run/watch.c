/* The event loop never waits for standard output or for a disk: each has a thread. */
#include "run/watch.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "formats/incident_table.h"
#include "profile/names.h"
#include "run/caller.h"
#include "run/deadlock_watch.h"
#include "run/status.h"
#include "run/summary.h"
#include "run/watch_pages.h"
#include "run/watch_report.h"

/* For a page, and again for the output, once a signal has asked us to end. */
#define PARTING_GRACE (3 * SECOND)
#define PARTING_STEP (5 * MILLISECOND)

struct watch {
    struct rotation rotation;
    struct watch_report report;
    struct watch_pages *pages; /* NULL without --last */
    int wake;                  /* an eventfd, for the loop */
};

static void watch_deinit(struct watch *watch)
{
    watch_pages_destroy(watch->pages);
    rotation_deinit(&watch->rotation);
    watch_report_deinit(&watch->report);
    cleanup_close(&watch->wake);
}

static void add_incident(void *context, const struct incident *incident)
{
    struct watch *watch = context;
    const struct profile *tables = watch->rotation.ring.open;
    struct incident_group *group;
    enum telling telling =
        incident_folds_add(&watch->report.folds, tables, incident, clock_now(), &group);
    uint64_t page = watch->pages && telling
                        ? watch_pages_ask(watch->pages, incident, group, telling == TELL_FULLY)
                        : 0;
    watch_report_add(&watch->report, tables, incident, telling, group, page);
    if (page)
        eventfd_write(watch->wake, 1);
}

/* A launched command's output is kept out of JSON, where there is another place for it. */
static bool check_output(const struct watch_config *config, struct job_streams *streams,
                         struct error *err)
{
    AUTO(output_destroyp) struct output *output = caller_open_output("-", err);
    streams->output_is_taken = output && config->json &&
                               output_collides_with(output, STDOUT_FILENO) &&
                               !output_collides_with(output, STDERR_FILENO);
    return output;
}

static bool start(struct watch *watch, const struct session_config *session,
                  const struct watch_config *config, struct error *err)
{
    struct rotation *rotation = &watch->rotation;
    struct job_streams streams = {0};
    rotation_init(rotation, config->last ? watch_pages_window(session, config) : 0, false);
    watch_report_init(&watch->report, config);
    if (!check_output(config, &streams, err))
        return false;
    if ((watch->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_set_errno(err, errno, "cannot make an eventfd");
    if (config->last &&
        !(watch->pages = watch_pages_create(session, config, rotation, watch->wake, err)))
        return false;
    return rotation_start(
        rotation, session, streams,
        SINKS({watch, .add_incident = add_incident},
              config->last ? window_ring_sink(&rotation->ring) : (struct sink){0}),
        err);
}

static void attend(struct watch *watch)
{
    struct finished_page page =
        watch->pages ? watch_pages_work(watch->pages) : (struct finished_page){0};
    AUTO_FREE char *path = page.path;
    bool is_named = page.number && watch_report_name_page(&watch->report, page.number, path);
    if (path && (page.was_demanded || !is_named))
        log_info("wrote %s", path);
    watch_report_work(&watch->report, clock_now());
}

static void take_request(struct watch *watch)
{
    if (!session_take_request(watch->rotation.session))
        return;
    if (watch->pages)
        watch_pages_demand(watch->pages);
    else
        log_warning("SIGUSR2 asks for a page, which needs --last and -o");
}

static void run(struct watch *watch)
{
    struct rotation *rotation = &watch->rotation;
    AUTO(deadlock_watch_destroyp)
    struct deadlock_watch *deadlocks = deadlock_watch_create(session_sampler(rotation->session));
    while (!outbox_is_closed(watch->report.outbox)) {
        uint64_t window_end = rotation->due;
        uint64_t due = MIN(deadlock_watch_due(deadlocks),
                           watch->pages ? watch_pages_due(watch->pages) : NEVER);
        enum session_event event = rotation_run(rotation, due, watch->wake);
        take_request(watch);
        if (session_is_over(event))
            break;
        if (event == SESSION_READABLE)
            eventfd_read(watch->wake, &(eventfd_t){0});
        if (rotation->due != window_end)
            watch_pages_close_window(watch->pages);
        deadlock_watch_work(deadlocks);
        attend(watch);
    }
}

/* It is left pending, for a launched command to get. */
static bool is_told_to_end(const struct watch *watch)
{
    sigset_t pending, ending = ending_signals();
    sigpending(&pending);
    sigandset(&pending, &pending, &ending);
    return !sigisemptyset(&pending) || session_was_interrupted(watch->rotation.session);
}

static bool has_written_pages(struct watch *watch)
{
    attend(watch);
    return !watch->pages || watch_pages_are_done(watch->pages);
}

static bool has_printed(struct watch *watch)
{
    return outbox_is_empty(watch->report.outbox);
}

/* A pager may take its time, but nothing outlasts a signal for long. */
static bool await(struct watch *watch, bool (*is_done)(struct watch *))
{
    uint64_t began = clock_now();
    while (!is_done(watch)) {
        if (clock_now() - began > PARTING_GRACE && is_told_to_end(watch))
            return false;
        clock_sleep(clock_now() - began > PARTING_GRACE ? 20 * PARTING_STEP : PARTING_STEP);
    }
    return true;
}

/* Standard error may be the very stream that is stuck. */
static int give_up(void)
{
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0)
        log_warning("the last reports or pages could not be written in time");
    else
        log_set_level(LOG_LEVEL_QUIET);
    return STATUS_FAILED;
}

static int write_remains(struct watch *watch)
{
    bool has_pages = await(watch, has_written_pages);
    watch_report_close(&watch->report);
    if (!await(watch, has_printed) || !has_pages)
        return give_up();
    return outbox_has_lost(watch->report.outbox) ||
                   (watch->pages && watch_pages_have_failed(watch->pages))
               ? STATUS_FAILED
               : STATUS_OK;
}

static void log_closing_line(const struct watch *watch, uint64_t length)
{
    struct sampler_status status = sampler_status(session_sampler(watch->rotation.session));
    AUTO_FREE char *counts = incident_counts_text(watch->report.folds.groups.counts);
    log_skipped(&status);
    log_info("sampler %s, %s in %s of watching %u process%s, %.3f s of CPU", status.name, counts,
             spell_seconds(length).text, status.targets->seen,
             status.targets->seen == 1 ? "" : "es",
             (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
}

int watch_targets(const struct session_config *session, const struct watch_config *config)
{
    struct error err;
    AUTO(watch_deinit) struct watch watch = {.wake = -1};
    if (!start(&watch, session, config, &err))
        return command_failed(&err);
    log_info("watching for deaths, stalls and deadlocks; press Ctrl-C to stop");
    uint64_t began = clock_now();
    run(&watch);
    uint64_t length = clock_now() - began;
    bool has_watched = session_stop(watch.rotation.session, &err);
    int status = write_remains(&watch);
    if (has_watched)
        log_closing_line(&watch, length);
    return session_finish(watch.rotation.session, has_watched ? status : command_failed(&err));
}
