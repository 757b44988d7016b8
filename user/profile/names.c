/* How frames, modes and states are spelled. */
#include "profile/names.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text_buffer.h"

char *frame_label(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_string(profile, frame->name);
    const char *file = profile_string(profile, frame->short_file ?: frame->file);
    if (!*file)
        return xstrdup(name);
    if (!frame->line)
        return xasprintf("%s (%s)", name, file);
    return xasprintf("%s (%s:%" PRIu32 ")", name, file, frame->line);
}

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[] = {
        [FRAME_PYTHON] = "python", [FRAME_NATIVE] = "native",   [FRAME_KERNEL] = "kernel",
        [FRAME_GC] = "gc",         [FRAME_WAIT] = "wait",       [FRAME_MARKER] = "marker",
        [FRAME_THREAD] = "thread", [FRAME_PROCESS] = "process",
    };
    return names[kind];
}

const char *profile_mode_name(enum profile_mode mode)
{
    static const char *const names[] = {
        [PROFILE_CPU] = "cpu",
        [PROFILE_WALL] = "wall",
        [PROFILE_GIL] = "gil",
        [PROFILE_UNKNOWN] = "unknown",
    };
    return names[mode];
}

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[] = {
        [THREAD_RUNNING] = "running",   [THREAD_HOLDING_GIL] = "holding_gil",
        [THREAD_RUNNABLE] = "runnable", [THREAD_WAITING_GIL] = "waiting_gil",
        [THREAD_WAITING] = "waiting",
    };
    return names[state];
}

struct number_text spell_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct number_text spelled = {0};
    char *at = spelled.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return spelled;
}

struct number_text spell_seconds(uint64_t nanoseconds)
{
    double seconds = (double)nanoseconds / SECOND;
    int decimals = seconds < 1 ? 3 : seconds < 100 ? 2 : seconds < 1000 ? 1 : 0;
    struct number_text spelled;
    snprintf(spelled.text, sizeof(spelled.text), "%.*fs", decimals, seconds);
    return spelled;
}

static void put_losses(const struct profile *profile, FILE *out)
{
    const struct losses *losses = &profile_info(profile)->losses;
    uint64_t lost = losses_lost(losses);
    if (lost)
        fprintf(out, ", %s lost (%.2f%%)", spell_count(lost).text,
                100.0 * (double)lost / ((double)lost + (double)profile_ticks(profile)));
    else if (profile_info(profile)->sampler)
        fputs(", none lost", out);
    if (losses->cut)
        fprintf(out, ", %s cut short", spell_count(losses->cut).text);
}

char *profile_summary(const struct profile *profile)
{
    static const char *const measures[] = {
        [PROFILE_CPU] = "CPU time",
        [PROFILE_WALL] = "wall-clock time",
        [PROFILE_GIL] = "GIL waits",
    };
    const struct profile_info *info = profile_info(profile);
    uint64_t ticks = profile_ticks(profile);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, "%s sample%s", spell_count(ticks).text, ticks == 1 ? "" : "s");
    if (info->mode != PROFILE_UNKNOWN && (info->rate || info->sampler))
        fprintf(out, " of %s", measures[info->mode]);
    if (profile_info_length(info))
        fprintf(out, " in %s", spell_seconds(profile_info_length(info)).text);
    if (info->rate)
        fprintf(out, " at %s Hz", spell_count(info->rate).text);
    if (info->sampler)
        fprintf(out, ", %s sampler", profile_string(profile, info->sampler));
    put_losses(profile, out);
    return text_buffer_close(&buffer);
}
