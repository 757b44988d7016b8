#include "profile/names.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

static const char *short_file_of(const struct profile *profile, const struct frame *frame)
{
    return profile_string(profile, frame->short_file ?: frame->file);
}

const char *frame_shown_file(const struct profile *profile, const struct frame *frame)
{
    return profile_shown_file(profile, short_file_of(profile, frame),
                              profile_string(profile, frame->file ?: frame->binary));
}

static char *label_with(const struct profile *profile, const struct frame *frame, const char *file)
{
    const char *name = profile_string(profile, frame->name);
    if (!*file)
        return xstrdup(name);
    if (!frame->line)
        return xasprintf("%s (%s)", name, file);
    return xasprintf("%s (%s:%" PRIu32 ")", name, file, frame->line);
}

char *frame_label(const struct profile *profile, const struct frame *frame)
{
    return label_with(profile, frame, frame_shown_file(profile, frame));
}

char *frame_steady_label(const struct profile *profile, const struct frame *frame)
{
    return label_with(profile, frame, short_file_of(profile, frame));
}

frame_id frame_intern_group(struct profile *profile, const char *key, const char *value)
{
    AUTO_FREE char *name = xasprintf("%s=%s", key, value);
    return profile_intern_named_frame(profile, FRAME_PROCESS, name);
}

bool frame_is_group(enum frame_kind kind, const char *name)
{
    return kind == FRAME_PROCESS && !text_starts_with(name, "process ");
}

bool frame_stands_for_library(enum frame_kind kind, const char *name)
{
    return kind == FRAME_NATIVE &&
           (text_starts_with(name, IMPORT_PREFIX) || text_starts_with(name, NO_OWN_CODE_PREFIX));
}

bool frame_is_await(enum frame_kind kind, const char *name)
{
    return kind == FRAME_WAIT && text_starts_with(name, AWAIT_PREFIX);
}

struct stack stack_without_wait(const struct profile *profile, struct stack stack)
{
    while (stack.depth && profile_frame(profile, stack.frames[stack.depth - 1])->kind == FRAME_WAIT)
        stack.depth--;
    return stack;
}

bool stack_is_of_task(const struct profile *profile, stack_id id)
{
    struct stack stack = profile_stack(profile, id);
    const struct frame *leaf =
        profile_frame(profile, stack.depth ? stack.frames[stack.depth - 1] : 0);
    return frame_is_await(leaf->kind, profile_string(profile, leaf->name));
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

bool frame_kind_named(const char *name, uint16_t *kind)
{
    for (uint32_t known = FRAME_PYTHON; known <= FRAME_PROCESS; known++) {
        if (text_equal(name, frame_kind_name(known))) {
            *kind = known;
            return true;
        }
    }
    return false;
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

static const char *const extent_names[] = {
    [EXTENT_UNKNOWN] = "unknown",
    [EXTENT_SLICE] = "slice",
    [EXTENT_RUN] = "run",
};

struct extent_text extent_spell(struct profile_extent extent)
{
    struct extent_text spelled = {0};
    /* A precision of 0 spells 0 as nothing. */
    if (extent.kind || extent.series)
        snprintf(spelled.text, sizeof(spelled.text), "%s%s%.0" PRIu64 "%s%.0" PRIu64,
                 extent_names[extent.kind], extent.series ? "/" : "", extent.series,
                 extent.windows ? "/" : "", extent.windows);
    return spelled;
}

struct profile_extent extent_parse(const char *text)
{
    struct profile_extent extent = {0};
    char *rest = strchrnul(text, '/');
    for (size_t kind = 0; kind < COUNT_OF(extent_names); kind++)
        if (text_starts_with(text, extent_names[kind]) && text + strlen(extent_names[kind]) == rest)
            extent.kind = kind;
    if (*rest == '/')
        extent.series = strtoull(rest + 1, &rest, 10);
    if (*rest == '/')
        extent.windows = strtoull(rest + 1, NULL, 10);
    return extent;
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

struct number_text spell_bytes(uint64_t bytes)
{
    static const char *const symbols[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int step = (63 - __builtin_clzll(bytes | 1)) / 10;
    double size = (double)bytes / (double)(UINT64_C(1) << 10 * step);
    struct number_text spelled;
    snprintf(spelled.text, sizeof(spelled.text), "%.*f%s", step ? 1 + (size < 100) : 0, size,
             symbols[step]);
    return spelled;
}

static const struct unit time_unit = {"nanoseconds", "sample", "Time",
                                      "seconds",     SECOND,   spell_seconds};
static const struct unit size_unit = {"bytes", "object", "Size", "bytes", 1, spell_bytes};

const struct measure *measure_of(enum profile_mode mode)
{
    static const struct measure measures[] = {
        [PROFILE_CPU] = {"cpu", "samples", "cpu", "CPU time", &time_unit},
        [PROFILE_WALL] = {"wall", "samples", "wall", "wall-clock time", &time_unit},
        [PROFILE_TASKS] = {"tasks", "samples", "task_wall", "tasks' wall-clock time", &time_unit},
        [PROFILE_GIL] = {"gil", "samples", "gil_wait", "GIL waits", &time_unit},
        [PROFILE_HEAP] = {"heap", "inuse_objects", "inuse_space", "memory in use", &size_unit},
        [PROFILE_ALLOC] = {"alloc", "alloc_objects", "alloc_space", "allocated memory", &size_unit},
        [PROFILE_UNKNOWN] = {"unknown", "samples", "unknown", "time", &time_unit},
    };
    return &measures[mode];
}

bool mode_is_time(enum profile_mode mode)
{
    return measure_of(mode)->unit == &time_unit;
}

bool profile_is_census(const struct profile *profile)
{
    const struct profile_info *info = profile_info(profile);
    return info->mode == PROFILE_HEAP &&
           text_equal(profile_string(profile, info->sampler), CENSUS_NAME);
}

/* Nothing was sampled, so it has no rate and no losses. */
static char *summarise_census(const struct profile *profile)
{
    uint64_t bytes = 0, runs = profile_info(profile)->runs;
    each_total(total, profile)
        bytes += total->value;
    AUTO_FREE char *sum = xasprintf(", the sum of %s heaps", spell_count(runs).text);
    return xasprintf("%s in %s objects%s%s", spell_bytes(bytes).text,
                     spell_count(profile_ticks(profile)).text, runs > 1 ? sum : "",
                     profile_is_census(profile) ? "" : ", from a walk that was cut short");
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
    const struct profile_info *info = profile_info(profile);
    if (info->mode == PROFILE_HEAP &&
        text_ends_with(profile_string(profile, info->sampler), CENSUS_NAME))
        return summarise_census(profile);
    const struct measure *measure = measure_of(info->mode);
    uint64_t ticks = profile_ticks(profile);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, "%s %s%s", spell_count(ticks).text, measure->unit->counted, ticks == 1 ? "" : "s");
    if (info->mode != PROFILE_UNKNOWN && (info->rate || info->sampler || !mode_is_time(info->mode)))
        fprintf(out, " of %s", measure->description);
    if (profile_info_length(info))
        fprintf(out, " in %s", spell_seconds(profile_info_length(info)).text);
    if (info->rate)
        fprintf(out, " at %s Hz", spell_count(info->rate).text);
    if (info->sweeps)
        fprintf(out, ", %s sweep%s", spell_count(info->sweeps).text, info->sweeps == 1 ? "" : "s");
    if (info->sampler)
        fprintf(out, ", %s sampler", profile_string(profile, info->sampler));
    put_losses(profile, out);
    return text_buffer_close(&buffer);
}
