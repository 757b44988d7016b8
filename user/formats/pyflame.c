/* pyflame's folded and flame chart outputs. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "formats/escape.h"
#include "formats/format.h"
#include "profile/copier.h"

struct chart {
    const struct profile *profile;
    FILE *out;
    bool show_idle;
    char **frames; /* array, by id */
    uint64_t period;
    uint64_t ticks_written;
    uint64_t last_time;
};

/* A new string, or NULL for a frame that pyflame would not have. Markers stay, since they say that
 * a stack is not whole, and get a file so that they still have three parts. */
static char *spell_frame(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_string(profile, frame->name);
    if (frame->kind == FRAME_MARKER)
        return xasprintf("<pybpf>:%s:0", name);
    if (frame->kind != FRAME_PYTHON)
        return NULL;
    const char *file = profile_string(profile, frame->file);
    return frame->line ? xasprintf("%s:%s:%" PRIu32, file, name, frame->line)
                       : xasprintf("%s:%s", file, name);
}

static uint64_t ticks_elapsed(const struct profile_info *info)
{
    return (uint64_t)((double)info->duration / SECOND * info->rate);
}

static bool write_folded(const struct profile *profile, const struct format_options *options,
                         FILE *out, struct error *err)
{
    const struct profile_info *info = profile_info(profile);
    uint64_t failed = losses_lost(&info->losses), busy = profile_ticks(profile) + failed;
    if (options->show_idle && ticks_elapsed(info) > busy)
        fprintf(out, "(idle) %" PRIu64 "\n", ticks_elapsed(info) - busy);
    if (failed)
        fprintf(out, "(failed) %" PRIu64 "\n", failed);

    AUTO(profile_destroyp) struct profile *renamed = profile_create();
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, profile, renamed);
    for (frame_id id = 1; id < profile_frame_count(profile); id++) {
        AUTO_FREE char *text = spell_frame(profile, profile_frame(profile, id));
        copier.frames[id] =
            text ? profile_intern_named_frame(renamed, FRAME_PYTHON, text) : FRAME_DROPPED;
    }
    each_total(total, profile) {
        struct sample sample = {.count = total->count};
        sample.stack = copier_stack(&copier, total->stack, (struct stack){0});
        if (sample.stack)
            profile_add(renamed, &sample);
    }
    return write_raw(renamed, options, out, err);
}

/* Readers subtract each time from the next, so it never goes back. */
static void put_time(struct chart *chart, uint64_t time)
{
    const struct profile_info *info = profile_info(chart->profile);
    chart->last_time = MAX(chart->last_time, time);
    chart->ticks_written++;
    fprintf(chart->out, "%" PRIu64 "\n",
            (info->start_unix + (chart->last_time - info->start)) / MICROSECOND);
}

static void put_idle_until(struct chart *chart, uint64_t time)
{
    uint64_t start = profile_info(chart->profile)->start;
    while (chart->show_idle && start + (chart->ticks_written + 1) * chart->period <= time) {
        put_time(chart, start + chart->ticks_written * chart->period);
        fputs("(idle)\n", chart->out);
    }
}

static void put_sample(void *context, const struct sample *sample)
{
    struct chart *chart = context;
    struct stack stack = profile_stack(chart->profile, sample->stack);
    put_idle_until(chart, sample->time);
    for (uint64_t tick = 0; tick < sample->count && stack.depth; tick++) {
        put_time(chart, sample->time + tick * chart->period);
        for (size_t i = 0; i < stack.depth; i++)
            fputs(chart->frames[stack.frames[i]], chart->out);
        fputc('\n', chart->out);
    }
}

static char *spell_for_chart(const struct profile *profile, const struct frame *frame)
{
    AUTO_FREE char *text = spell_frame(profile, frame);
    AUTO_FREE char *field = text ? escape_field(text, ";") : NULL;
    return field ? xasprintf("%s;", field) : xstrdup("");
}

static bool write_chart(const struct profile *profile, const struct format_options *options,
                        FILE *out, struct error *err)
{
    const struct profile_info *info = profile_info(profile);
    AUTO_STRINGS char **frames = NULL;
    for (frame_id id = 0; id < profile_frame_count(profile); id++)
        array_push(frames, spell_for_chart(profile, profile_frame(profile, id)));
    struct chart chart = {profile, out,        options->show_idle, frames, SECOND / info->rate,
                          0,       info->start};
    if (!profile_replay(profile, put_sample, &chart, err))
        return false;
    put_idle_until(&chart, info->start + info->duration);
    return true;
}

const struct format pyflame_folded = {.extension = "txt", .write = write_folded};
const struct format pyflame_chart = {.extension = "txt", .timeline = true, .write = write_chart};
