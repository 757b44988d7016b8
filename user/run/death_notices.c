#include "run/death_notices.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/incident_text.h"

/* In each ration the first few deaths have their stacks, and a few more a line. */
#define RATION_SPAN (600 * SECOND)
#define DEATHS_IN_FULL 3
#define DEATHS_IN_BRIEF 7
#define THREADS_SHOWN 16
#define REMEMBERED_MOST 100

void death_notices_deinit(struct death_notices *notices)
{
    strings_free(&notices->held);
    array_free(notices->told);
}

/* Takes `text`, which is escaped and ends in a newline. */
static void say(struct death_notices *notices, char *text)
{
    if (!log_enabled(LOG_LEVEL_NORMAL) && array_length(notices->held) < REMEMBERED_MOST) {
        array_push(notices->held, text);
        return;
    }
    log_clear_progress();
    if (log_enabled(LOG_LEVEL_NORMAL))
        fprintf(stderr, "pybpf: %s", text);
    free(text);
}

static char *spell_briefly(const struct profile *tables, const struct incident *incident)
{
    AUTO_FREE char *headline = incident_headline(tables, incident);
    AUTO_FREE char *printable = text_printable(headline);
    return xasprintf("%s\n", printable);
}

static char *spell_in_full(const struct profile *tables, const struct incident *incident)
{
    size_t count = array_length(incident->threads);
    AUTO(incident_deinit) struct incident shown = *incident;
    shown.threads = NULL;
    for (size_t i = 0; i < MIN(count, THREADS_SHOWN); i++)
        array_push(shown.threads, incident->threads[i]);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    incident_write_text(tables, &shown, stream_wants_colour(stderr), out);
    if (count > THREADS_SHOWN)
        fprintf(out, "  [%zu more, which 'pybpf watch --json' would show]\n",
                count - THREADS_SHOWN);
    return text_buffer_close(&buffer);
}

static void end_ration(struct death_notices *notices)
{
    uint32_t untold = notices->others - MIN(notices->others, DEATHS_IN_BRIEF);
    if (untold)
        say(notices, xasprintf("%u more process%s died; 'pybpf watch' groups deaths by stack\n",
                               untold, untold == 1 ? "" : "es"));
    notices->others = notices->in_full = 0;
}

static void on_incident(void *context, const struct incident *incident)
{
    struct death_notices *notices = context;
    if (incident->kind != INCIDENT_DEATH)
        return;
    if (incident->time >= notices->since + RATION_SPAN || !notices->since) {
        end_ration(notices);
        notices->since = incident->time;
    }
    /* A script's failed steps must not crowd out a crash. */
    bool has_more = array_length(incident->threads) || incident->death.signal;
    bool is_in_full = has_more && notices->in_full < DEATHS_IN_FULL;
    notices->in_full += is_in_full;
    if (!is_in_full && ++notices->others > DEATHS_IN_BRIEF)
        return;
    say(notices, (is_in_full ? spell_in_full : spell_briefly)(notices->tables, incident));
    if (array_length(notices->told) < REMEMBERED_MOST)
        array_push(notices->told, (pid_t)profile_origin(notices->tables, incident->origin)->pid);
}

static void on_move(void *context, struct copier *copier)
{
    ((struct death_notices *)context)->tables = copier->to;
}

struct sink death_notices_sink(struct death_notices *notices)
{
    return (struct sink){notices, .add_incident = on_incident, .move = on_move};
}

void death_notices_finish(struct death_notices *notices)
{
    end_ration(notices);
    AUTO(strings_free) char **held = TAKE(notices->held);
    array_each(text, held)
        say(notices, xstrdup(*text));
}

bool death_notices_have_told_of(const struct death_notices *notices, pid_t pid)
{
    array_each(told, notices->told)
        if (*told == pid)
            return true;
    return false;
}
