/* The text of `perf script`, with Python frames in per4m's spelling. */
#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/escape.h"
#include "formats/timeline.h"
#include "profile/names.h"

#define NO_ADDRESS "000000000000000000000000"
/* Readers take the binary to be the last word, in parentheses. */
#define NOT_IN_BINARY " ()"

struct script {
    struct timeline timeline;
    FILE *out;
    const char *event;
    char **headers; /* array, by thread: "COMM TID" */
    char **lines;   /* array, by frame id */
};

static void put_python_frame(const struct profile *profile, const struct frame *frame, FILE *out)
{
    const char *file = frame_path(profile, frame);
    if (text_starts_with(file, "<frozen"))
        file = "<frozen>";
    fputs("\t" NO_ADDRESS " py::", out);
    put_field(profile_string(profile, frame->name), ";", out);
    fputs("::", out);
    put_field(file, ";", out);
    fprintf(out, ":%" PRIu32 " ([", frame->line);
    put_field(file, NOT_IN_BINARY, out);
    fputs("])\n", out);
}

static void put_other_frame(const struct profile *profile, const struct frame *frame, FILE *out)
{
    const char *name = profile_string(profile, frame->name);
    const char *binary = frame->kind == FRAME_KERNEL ? "[kernel.kallsyms]"
                         : frame->binary             ? profile_string(profile, frame->binary)
                                                     : "[pybpf]";
    bool is_evaluator = frame->kind == FRAME_NATIVE && strstr(name, "PyEval_Eval");
    fprintf(out, "\t%16" PRIx64 " %s", frame->offset, is_evaluator ? "cpyeval::" : "");
    put_field(*name ? name : "[unknown]", ";", out);
    fputs(" (", out);
    put_field(binary, NOT_IN_BINARY, out);
    fputs(")\n", out);
}

/* Empty for frames that only repeat the header. */
static char *make_line(const struct profile *profile, const struct frame *frame)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    if (frame->kind == FRAME_PYTHON)
        put_python_frame(profile, frame, out);
    else if ((frame->kind != FRAME_THREAD && frame->kind != FRAME_PROCESS) ||
             frame_is_group(frame->kind, profile_string(profile, frame->name)))
        put_other_frame(profile, frame, out);
    return text_buffer_close(&buffer);
}

static char *make_header(const struct timeline_thread *thread, bool name_process)
{
    AUTO_FREE char *name = text_printable(*thread->name ? thread->name : "python");
    for (char *at = name; *at; at++)
        if (isspace((unsigned char)*at) || *at == ';' || *at == '#')
            *at = '_';
    if (name_process)
        return xasprintf("%s %" PRIu32 "/%" PRIu32, name, thread->pid, thread->tid);
    return xasprintf("%s %" PRIu32, name, thread->tid);
}

/* Viewers count records, so a sample that stands for several ticks is written once for each. */
static void put_sample(void *context, const struct sample *sample)
{
    const struct script *script = context;
    uint32_t thread = timeline_thread_of(&script->timeline, sample);
    const char *header = script->headers[thread];
    uint32_t abreast = script->timeline.threads[thread].is_of_tasks ? MAX(sample->tasks, 1) : 1;
    struct stack stack = profile_stack(script->timeline.profile, sample->stack);
    for (uint64_t tick = 0; tick < sample->count && !ferror(script->out); tick++) {
        uint64_t period = sample->value / sample->count;
        uint64_t time = sample->time + tick / abreast * period;
        fprintf(script->out, "%s %" PRIu64 ".%06" PRIu64 ": %" PRIu64 " %s:\n", header,
                time / SECOND, time % SECOND / MICROSECOND, period, script->event);
        for (size_t i = stack.depth; i > 0; i--)
            fputs(script->lines[stack.frames[i - 1]], script->out);
        fputc('\n', script->out);
    }
}

bool write_perf_script(const struct profile *profile, const struct format_options *options,
                       FILE *out, struct error *err)
{
    static const char *const events[] = {
        [PROFILE_CPU] = "cpu-clock",
        [PROFILE_WALL] = "wall-clock",
        [PROFILE_TASKS] = "wall-clock",
        [PROFILE_GIL] = "gil-wait",
    };
    struct script script = {.out = out, .event = events[profile_info(profile)->mode]};
    timeline_init(&script.timeline, profile);
    array_each(thread, script.timeline.threads)
        array_push(script.headers, make_header(thread, options->name_processes));
    for (frame_id id = 0; id < profile_frame_count(profile); id++)
        array_push(script.lines, make_line(profile, profile_frame(profile, id)));

    bool ok = profile_replay(profile, put_sample, &script, err);

    strings_free(&script.headers);
    strings_free(&script.lines);
    timeline_deinit(&script.timeline);
    return ok;
}
