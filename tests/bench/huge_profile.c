/* Writes the viewer benchmark's profile, in the format that the argument names, to standard output:
 * 1,000,000 samples with 200,000 distinct stacks, from 100 processes over 100 seconds. */
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "run/formats.h"

#define SAMPLES 1000000
#define STACKS 200000
#define PROCESSES 100
#define RATE 100
#define FUNCTIONS 20000
#define FUNCTIONS_PER_FILE 25
#define LINES_PER_FUNCTION 3
#define SHALLOWEST 15
#define DEEPEST 45

static size_t random_below(size_t limit)
{
    static unsigned short state[3] = {1, 2, 3};
    return (size_t)nrand48(state) % limit;
}

/* Favours small numbers, as programs favour their hot paths. */
static size_t skewed_below(size_t limit)
{
    return random_below(random_below(random_below(limit) + 1) + 1);
}

static frame_id random_frame(struct profile *profile)
{
    size_t function = skewed_below(FUNCTIONS);
    size_t module = function / FUNCTIONS_PER_FILE;
    const char *folder = module % 3 ? "/venv/site-packages/" : "/app/";
    AUTO_FREE char *name = xasprintf("Class%zu.method_%zu", module, function);
    AUTO_FREE char *path = xasprintf("%smodule_%zu.py", folder, module);
    struct frame frame = {
        .kind = module % 7 == 6 ? FRAME_NATIVE : FRAME_PYTHON,
        .name = profile_intern_string(profile, name),
        .file = profile_intern_string(profile, path),
        .short_file = profile_intern_string(profile, path + strlen(folder)),
        .first_line = 1 + function % FUNCTIONS_PER_FILE * 10,
    };
    frame.line = frame.first_line + 1 + random_below(LINES_PER_FUNCTION);
    return profile_intern_frame(profile, &frame);
}

/* Each stack branches off an earlier one, mostly near its end. */
static void grow_stacks(struct profile *profile)
{
    while (profile_stack_count(profile) <= STACKS) {
        struct stack earlier = profile_stack(profile, random_below(profile_stack_count(profile)));
        size_t shared = earlier.depth - skewed_below(earlier.depth + 1);
        size_t depth = SHALLOWEST + random_below(DEEPEST - SHALLOWEST + 1);
        frame_id frames[DEEPEST];
        for (size_t i = 0; i < depth; i++)
            frames[i] = i < shared ? earlier.frames[i] : random_frame(profile);
        profile_intern_stack(profile, frames, depth);
    }
}

/* Every fifth sample takes the next stack, so that each occurs. */
static void add_samples(struct profile *profile)
{
    enum {
        REPEATS = SAMPLES / STACKS
    };
    for (size_t i = 0; i < SAMPLES; i++) {
        uint32_t pid = 1000 + i % PROCESSES;
        struct origin origin = {
            .pid = pid, .tid = pid, .thread_name = profile_intern_string(profile, "MainThread")};
        struct sample sample = {
            .time = SECOND + i / PROCESSES * (SECOND / RATE),
            .value = SECOND / RATE,
            .count = 1,
            .stack = 1 + (i % REPEATS ? skewed_below(STACKS) : i / REPEATS),
            .origin = profile_intern_origin(profile, &origin),
            .state = random_below(5) ? THREAD_HOLDING_GIL : THREAD_RUNNING,
        };
        profile_add(profile, &sample);
    }
}

static bool write_profile(const struct format *format, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    *profile_edit_info(profile) = (struct profile_info){
        .rate = RATE, .start = SECOND, .duration = SAMPLES / PROCESSES * (SECOND / RATE)};
    if (!profile_keep_timeline(profile, err))
        return false;
    grow_stacks(profile);
    add_samples(profile);
    return format->write(profile, &(struct format_options){.name_processes = true}, stdout, err);
}

int main(int argc, char **argv)
{
    const struct format *format = argc == 2 ? format_named(argv[1]) : NULL;
    struct error err = {.cause = "usage: huge_profile FORMAT"};
    if (format && write_profile(format, &err))
        return fflush(stdout) != 0;
    log_error(&err);
    return 1;
}
