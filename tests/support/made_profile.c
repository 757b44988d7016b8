/* Profiles made by hand. */
#include "support/made_profile.h"

#include "base/output.h"
#include "support/test.h"

#define PERIOD (SECOND / MADE_RATE)

struct profile *made_profile(void)
{
    struct profile *profile = keep(profile_create());
    *profile_edit_info(profile) = (struct profile_info){
        .rate = MADE_RATE,
        .sampler = profile_intern_string(profile, "bpf"),
        .start = MADE_START,
        .start_unix = 1700000000 * SECOND,
        .duration = 2 * SECOND,
    };
    struct error err;
    cr_assert(profile_keep_timeline(profile, &err), "%s", err.cause);
    return profile;
}

static frame_id made_frame(struct profile *profile, const char *word)
{
    if (word[0] == '[')
        return profile_intern_named_frame(profile, text_equal(word, "[gc]") ? FRAME_GC : FRAME_WAIT,
                                          word);
    struct frame frame = {0};
    if (word[0] && word[1] == '/') {
        bool native = word[0] == 'n';
        frame.kind = native ? FRAME_NATIVE : FRAME_KERNEL;
        frame.name = profile_intern_string(profile, word + 2);
        frame.binary = profile_intern_string(profile, native ? "/lib/libc.so.6" : "[kernel]");
        frame.short_file = profile_intern_string(profile, native ? "libc.so.6" : "[kernel]");
        frame.build_id = profile_intern_string(profile, native ? "b01d1d" : "");
        frame.offset = native ? 0x1234 : 0;
    } else {
        frame.name = profile_intern_text(profile, word, strcspn(word, ":"));
        frame.file = profile_intern_string(profile, "/srv/app.py");
        frame.short_file = profile_intern_string(profile, "app.py");
        frame.line = strchr(word, ':') ? strtoul(strchr(word, ':') + 1, NULL, 10) : 0;
    }
    return profile_intern_frame(profile, &frame);
}

stack_id made_stack(struct profile *profile, const char *names)
{
    AUTO_FREE char *words = xstrdup(names);
    AUTO_ARRAY frame_id *frames = NULL;
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        array_push(frames, made_frame(profile, word));
    return profile_intern_stack(profile, frames, array_length(frames));
}

origin_id made_thread(struct profile *profile, uint32_t tid, const char *name)
{
    struct origin origin = {
        .pid = MADE_PID,
        .tid = tid,
        .ident = 0x7f0000000000 + tid,
        .thread_name = profile_intern_string(profile, name),
    };
    return profile_intern_origin(profile, &origin);
}

void made_add(struct profile *profile, stack_id stack, origin_id origin, enum thread_state state,
              uint64_t at, uint64_t ticks)
{
    struct sample sample = {
        .time = MADE_START + at * PERIOD,
        .value = ticks * PERIOD,
        .count = ticks,
        .stack = stack,
        .origin = origin,
        .state = state,
    };
    profile_add(profile, &sample);
}

struct profile *made_hostile_profile(void)
{
    struct profile *profile = made_profile();
    string_id name = profile_intern_string(profile, HOSTILE_NAME);
    profile_edit_info(profile)->title = name;
    frame_id frame = profile_intern_frame(
        profile, &(struct frame){.name = name, .file = name, .short_file = name, .line = 1});
    made_add(profile, profile_intern_stack(profile, &frame, 1),
             made_thread(profile, 11, HOSTILE_NAME), THREAD_RUNNING, 0, 1);
    return profile;
}

const char *made_file(const struct profile *profile, const char *format)
{
    const struct format *found = format_named(format);
    cr_assert(found, "no format %s", format);
    const char *path = scratch_path(textf("made.%s", found->extension));
    struct error err;
    AUTO(output_destroyp) struct output *output = output_open(path, 0644, &err);
    cr_assert(output &&
                  found->write(profile, &(struct format_options){0}, output_stream(output), &err) &&
                  output_commit(output, &err),
              "%s", err.cause);
    return path;
}

char *made_text(const struct profile *profile, const char *format)
{
    return file_read(made_file(profile, format), NULL);
}
