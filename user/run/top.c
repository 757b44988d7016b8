/* The open window holds all that was sampled since the figures were reset. */
#include "run/top.h"

#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "proc/resident.h"
#include "run/caller.h"
#include "run/result.h"
#include "run/rotation.h"
#include "run/status.h"
#include "tui/terminal.h"
#include "tui/top_screen.h"

#define FIRST_DELAY (250 * MILLISECOND)
#define ROWS_IN_BATCH 50
#define ROWS_AT_EXIT 10

struct top {
    const struct session_config *session;
    const struct top_config *config;
    struct rotation rotation;
    struct top_stats stats;
    struct top_screen screen;
    struct output *output; /* for -o, which is written at the end */
    FILE *tables;
    uint64_t next_refresh;
    uint64_t left_out_at_reset;
    int write_failure; /* an errno value */
    bool quit;
};

static struct top_header header_of(const struct top *top)
{
    struct sampler_status status = sampler_status(session_sampler(top->rotation.session));
    bool is_one = !target_spec_is_wide(&top->session->targets) && status.targets->seen <= 1;
    return (struct top_header){session_title(top->rotation.session),
                               is_one ? status.targets->python : "",
                               shortfall_left_out(status.shortfall) - top->left_out_at_reset,
                               status.shows_throttling ? 0 : status.quota.recent_share};
}

static bool write_profile(struct top *top, struct output *output, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = top_stats_export(&top->stats);
    struct profile_info *info = profile_edit_info(profile);
    info->title = profile_intern_string(profile, session_title(top->rotation.session));
    /* Since the figures can be reset, they are never known to be a whole run's. */
    if (session_extent(top->rotation.session) == EXTENT_SLICE)
        info->extent.kind = EXTENT_SLICE;
    struct lens lens = {.own = true, .own_names = top->config->lens.own_names};
    AUTO(profile_destroyp)
    struct profile *own = top->stats.shows_own ? lens_apply_to_totals(&lens, profile) : NULL;
    return result_write_profile(output, top->config->format, own ?: profile,
                                &(struct format_options){.table = top->config->table}, err);
}

static struct output *open_for_saving(const struct top *top, struct error *err)
{
    const struct top_config *config = top->config;
    if (top->output && !output_is_stream(top->output))
        return result_open(&top->session->launch, &(struct job_streams){0}, config->output,
                           config->format, err);
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H%M%S", localtime(&(time_t){time(NULL)}));
    AUTO_FREE char *path = xasprintf("pybpf-top-%s.%s", stamp, config->format->extension);
    return caller_open_new(path, err);
}

static void save(struct top *top)
{
    struct error err;
    AUTO(output_destroyp) struct output *output = open_for_saving(top, &err);
    if (output && write_profile(top, output, &err))
        top_screen_notify(&top->screen, xasprintf("Saved %s", output_path(output)), false);
    else
        top_screen_notify(&top->screen, xstrdup(error_line(&err).text), true);
}

static void take_keys(struct top *top, struct terminal *terminal)
{
    for (int key; !top->quit && (key = terminal_key(terminal)) != NO_KEY;) {
        enum top_request request = top_screen_press(&top->screen, key);
        top->quit = request == REQUEST_QUIT;
        if (request == REQUEST_SAVE)
            save(top);
        if (request == REQUEST_RESET) {
            sampler_flush(session_sampler(top->rotation.session));
            top_stats_reset(&top->stats, clock_now());
            top->next_refresh = clock_now() + top->config->delay;
            top->left_out_at_reset += header_of(top).left_out;
            window_ring_close(&top->rotation.ring);
            top_screen_update(&top->screen);
        }
    }
}

/* Samples until something happens, and publishes the figures when they are due. Says whether they
 * have changed. */
static bool sample_on(struct top *top, int fd, enum session_event *event)
{
    *event = rotation_run(&top->rotation, top->next_refresh, fd);
    bool has_moved = top_stats_trim(&top->stats) || top->rotation.has_compacted;
    if (*event != SESSION_DEADLINE)
        return has_moved;
    top->next_refresh = clock_now() + top->config->delay;
    sampler_flush(session_sampler(top->rotation.session));
    if (!top->screen.paused)
        top_stats_publish(&top->stats, clock_now());
    return has_moved || !top->screen.paused;
}

static void print_table(struct top *top, size_t most_rows)
{
    struct top_query query = top_query_for(top->config->view);
    top_query_order(&query, top->config->table.order);
    top_report(&top->stats, header_of(top), &query, top->config->table.limit ?: most_rows,
               top->tables);
    if (fflush(top->tables) || ferror(top->tables)) {
        top->write_failure = errno;
        top->quit = true;
        clearerr(top->tables);
    }
}

/* A last scrap of an interval would give shares that mean nothing. */
static bool publish_remainder(struct top *top)
{
    uint64_t now = clock_now();
    if (top->stats.elapsed && now - top->stats.published_at < top->config->delay / 4)
        return false;
    top_stats_publish(&top->stats, now);
    return true;
}

static void print_tables(struct top *top)
{
    top->next_refresh = clock_now() + top->config->delay;
    enum session_event event = SESSION_WOKEN;
    for (uint32_t printed = 0; !top->quit && !session_is_over(event);) {
        sample_on(top, -1, &event);
        if (event == SESSION_DEADLINE) {
            top->quit = ++printed == top->config->batch;
            print_table(top, ROWS_IN_BATCH);
        }
    }
}

static bool show_screen(struct top *top, struct error *err)
{
    struct terminal *terminal = terminal_create(err);
    if (!terminal)
        return false;
    /* Messages would land in the middle of the screen. */
    enum log_level level = log_level();
    log_set_level(isatty(STDERR_FILENO) ? LOG_LEVEL_QUIET : level);
    top_screen_init(&top->screen, &top->stats, top->config->view, top->config->table.order);
    top->next_refresh = clock_now() + MIN(FIRST_DELAY, top->config->delay);
    for (enum session_event event; !top->quit; take_keys(top, terminal)) {
        top_screen_draw(&top->screen, header_of(top));
        if (sample_on(top, terminal_fd(terminal), &event))
            top_screen_update(&top->screen);
        if (session_is_over(event))
            break;
    }
    if (top->quit)
        session_kill_at_finish(top->rotation.session);
    terminal_destroy(terminal);
    log_set_level(level);
    return true;
}

static bool show(struct top *top, bool interactive, struct error *err)
{
    if (!interactive)
        print_tables(top);
    bool has_shown = !interactive || show_screen(top, err);
    if (!session_stop(top->rotation.session, has_shown ? err : &(struct error){0}) || !has_shown)
        return false;
    /* Unless the user asked for the figures to vanish, the last ones stay. */
    if (!top->quit && (publish_remainder(top) || interactive))
        print_table(top, interactive ? ROWS_AT_EXIT : ROWS_IN_BATCH);
    return !top->output || write_profile(top, top->output, err);
}

static void top_deinit(struct top *top)
{
    rotation_deinit(&top->rotation);
    top_screen_deinit(&top->screen);
    top_stats_deinit(&top->stats);
    output_destroy(top->output);
}

int top_show(const struct session_config *session, const struct top_config *config)
{
    struct error err;
    bool interactive = !config->batch && terminal_is_usable();
    struct job_streams streams = {.screen = interactive ? SCREEN_WHOLE : SCREEN_UNUSED};

    AUTO(top_deinit) struct top top = {.session = session, .config = config};
    rotation_init(&top.rotation, 0, false);
    top_stats_init(&top.stats, top.rotation.ring.open, config->scope);
    top.stats.has_endpoints = session->sampling.unwind.endpoints;
    top.stats.has_tasks = session->sampling.tasks;
    top.stats.is_alive = procfs_is_alive;
    top.stats.read_rss = config->hides_rss ? NULL : resident_now;
    top.stats.own.named = config->lens.own_names;
    top.stats.shows_own = config->lens.own;
    if (config->output)
        top.output = result_open(&session->launch, &streams, config->output, config->format, &err);
    if ((config->output && !top.output) ||
        !rotation_start(&top.rotation, session, streams, SINKS(top_stats_sink(&top.stats)), &err))
        return command_failed(&err);
    top.stats.published_at = clock_now();
    top.tables = top.output && output_collides_with(top.output, STDOUT_FILENO) ? stderr : stdout;

    bool ok = show(&top, interactive, &err);
    if (ok && top.write_failure && top.write_failure != EPIPE) /* `top | head` is no fault */
        ok = error_set_errno(&err, top.write_failure, "cannot write to standard output");
    return session_finish(top.rotation.session, ok ? STATUS_OK : command_failed(&err));
}
