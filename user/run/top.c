/* `pybpf top`: samples every thread by the clock, and shows the figures on a screen or as tables.
 */
#include <time.h>

#include "analysis/top_history.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "run/caller.h"
#include "run/result.h"
#include "run/session.h"
#include "tui/terminal.h"
#include "tui/top_screen.h"

#define FIRST_DELAY (250 * MILLISECOND)
/* However long --delay is, memory is looked at this often. */
#define LONGEST_RUN SECOND
#define ROWS_IN_BATCH 50
#define ROWS_AT_EXIT 10

struct top {
    const struct options *options;
    struct top_stats stats;
    struct session *session;
    struct top_screen *screen; /* NULL in batch mode */
    struct output *output;     /* for -o, which is written at the end */
    FILE *tables;
    uint64_t next_refresh;
    struct losses losses_at_reset;
    int write_failure; /* an errno value */
    bool quit;
};

static struct top_source source_of(const struct top *top)
{
    struct sampler_status status = sampler_status(session_sampler(top->session));
    const struct losses *now = &status.losses, *then = &top->losses_at_reset;
    bool wide = target_spec_is_wide(&top->options->session.targets);
    return (struct top_source){
        .target = session_title(top->session),
        .python = wide || status.seen > 1 ? "" : status.python,
        .sampler = status.name,
        .rate = top->options->session.sampling.rate,
        .losses = {now->overrun - then->overrun, now->torn - then->torn,
                   now->unreadable - then->unreadable, now->cut - then->cut},
    };
}

static void consume(void *context, const struct sample *sample)
{
    top_stats_add(context, sample);
}

/* `carry` is top_stats_move or top_stats_reset. */
static void renew_profile(struct top *top, void (*carry)(struct top_stats *, struct profile *))
{
    struct profile *next = profile_create();
    sampler_switch_profile(session_sampler(top->session), next);
    carry(&top->stats, next);
    if (top->screen)
        top_screen_update(top->screen);
}

static bool write_profile(struct top *top, struct output *output, struct error *err)
{
    struct top_source source = source_of(top);
    AUTO(profile_destroyp) struct profile *profile = top_history_export(&top->stats);
    struct profile_info *info = profile_edit_info(profile);
    info->title = profile_intern_string(profile, source.target);
    info->losses = source.losses;
    /* Since the figures can be reset, they are never known to be a whole run's. */
    if (session_extent(top->session) == EXTENT_SLICE)
        info->extent.kind = EXTENT_SLICE;
    info->duration = top->stats.elapsed + (clock_now() - top->stats.published_at);
    info->start = clock_now() - info->duration;
    info->start_unix = clock_unix() - info->duration;
    return result_write_profile(output, top->options->format, profile, &(struct format_options){0},
                                err);
}

static struct output *open_for_saving(const struct top *top, struct error *err)
{
    const struct options *options = top->options;
    if (top->output && !output_is_stream(top->output))
        return result_open(&options->session.launch, &(struct job_streams){0}, options->output,
                           options->format, err);
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H%M%S", localtime(&(time_t){time(NULL)}));
    AUTO_FREE char *path = xasprintf("pybpf-top-%s.%s", stamp, options->format->extension);
    return caller_open_new(path, err);
}

static void save(struct top *top)
{
    struct error err;
    AUTO(output_destroyp) struct output *output = open_for_saving(top, &err);
    if (output && write_profile(top, output, &err))
        top_screen_notify(top->screen, xasprintf("Saved %s", output_path(output)), false);
    else
        top_screen_notify(top->screen, xstrdup(error_line(&err).text), true);
}

static void take_keys(struct top *top, struct terminal *terminal)
{
    for (int key; !top->quit && (key = terminal_key(terminal)) != NO_KEY;) {
        enum top_request request = top_screen_press(top->screen, key);
        top->quit = request == REQUEST_QUIT;
        if (request == REQUEST_SAVE)
            save(top);
        if (request == REQUEST_RESET) {
            renew_profile(top, top_stats_reset);
            top->losses_at_reset = sampler_status(session_sampler(top->session)).losses;
        }
    }
}

/* Samples until something happens. SESSION_DEADLINE says that a refresh is due. */
static enum session_event sample_on(struct top *top, int fd)
{
    for (;;) {
        uint64_t deadline = MIN(top->next_refresh, clock_now() + LONGEST_RUN);
        enum session_event event = session_run(top->session, deadline, fd);
        if (top_stats_is_full(&top->stats))
            renew_profile(top, top_stats_move);
        if (event != SESSION_DEADLINE)
            return event;
        if (deadline == top->next_refresh) {
            top->next_refresh = clock_now() + top->options->top.delay;
            return event;
        }
    }
}

static void print_table(struct top *top, size_t most_rows)
{
    struct top_source source = source_of(top);
    struct top_query query = top_query_for(top->options->top.view);
    top_report(&top->stats, &source, &query, most_rows, top->tables);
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
    if (top->stats.elapsed && now - top->stats.published_at < top->options->top.delay / 4)
        return false;
    top_stats_publish(&top->stats, now);
    return true;
}

static bool run_batch(struct top *top, struct error *err)
{
    top->next_refresh = clock_now() + top->options->top.delay;
    for (uint32_t printed = 0; !top->quit;) {
        enum session_event event = sample_on(top, -1);
        if (session_is_over(event))
            break;
        if (event == SESSION_DEADLINE) {
            top_stats_publish(&top->stats, clock_now());
            top->quit = ++printed == top->options->top.batch;
            print_table(top, ROWS_IN_BATCH);
        }
    }
    if (!session_stop(top->session, err))
        return false;
    if (!top->quit && publish_remainder(top))
        print_table(top, ROWS_IN_BATCH);
    return true;
}

static void show_screen(struct top *top, struct terminal *terminal)
{
    AUTO(top_screen_deinit) struct top_screen screen;
    top_screen_init(&screen, &top->stats, top->options->top.view);
    top->screen = &screen;
    top->next_refresh = clock_now() + MIN(FIRST_DELAY, top->options->top.delay);
    while (!top->quit) {
        struct top_source source = source_of(top);
        top_screen_draw(&screen, &source);
        enum session_event event = sample_on(top, terminal_fd(terminal));
        if (session_is_over(event))
            break;
        if (event == SESSION_DEADLINE && !screen.paused) {
            top_stats_publish(&top->stats, clock_now());
            top_screen_update(&screen);
        }
        take_keys(top, terminal);
    }
    top->screen = NULL;
}

static bool run_interactive(struct top *top, struct error *err)
{
    struct terminal *terminal = terminal_create(err);
    if (!terminal) {
        session_stop(top->session, &(struct error){0});
        return false;
    }
    /* Messages would land in the middle of the screen. */
    bool silence = isatty(STDERR_FILENO) && !top->options->quiet;
    if (silence)
        log_set_level(LOG_LEVEL_QUIET);
    show_screen(top, terminal);
    if (top->quit)
        session_kill_at_finish(top->session);
    terminal_destroy(terminal);
    if (silence)
        log_set_level(top->options->verbosity ? LOG_LEVEL_VERBOSE : LOG_LEVEL_NORMAL);

    if (!session_stop(top->session, err))
        return false;
    if (!top->quit) { /* the user did not ask for the figures to vanish */
        publish_remainder(top);
        print_table(top, ROWS_AT_EXIT);
    }
    return true;
}

static void top_deinit(struct top *top)
{
    session_destroy(top->session);
    top_stats_deinit(&top->stats);
    output_destroy(top->output);
}

int top_run(const struct options *options)
{
    struct error err;
    bool interactive = !options->top.batch && terminal_is_usable();
    struct job_streams streams = {.screen = interactive ? SCREEN_WHOLE : SCREEN_UNUSED};

    AUTO(top_deinit) struct top top = {.options = options};
    top_stats_init(&top.stats, profile_create(), options->top.scope);
    if (options->output)
        top.output =
            result_open(&options->session.launch, &streams, options->output, options->format, &err);
    if (top.output || !options->output)
        top.session = session_start(&options->session, streams, top.stats.profile,
                                    SINKS({&top.stats, .add_sample = consume}), &err);
    if (!top.session)
        return command_failed(&err);
    top.stats.published_at = clock_now();
    top.tables = top.output && output_collides_with(top.output, STDOUT_FILENO) ? stderr : stdout;

    bool ok = interactive ? run_interactive(&top, &err) : run_batch(&top, &err);
    ok = ok && (!top.output || write_profile(&top, top.output, &err));
    if (ok && top.write_failure && top.write_failure != EPIPE) /* `top | head` is no fault */
        ok = error_set_errno(&err, top.write_failure, "cannot write to standard output");
    return session_finish(top.session, ok ? STATUS_OK : command_failed(&err));
}
