#include "profile/time_kind.h"

#include "base/text.h"

static const struct {
    const char *name, *frame_prefix;
} kinds[TIME_KIND_COUNT] = {
    [TIME_CPU] = {"cpu", NULL},
    [TIME_GIL] = {"gil", "[gil wait]"},
    [TIME_LOCK] = {"lock", "[lock]"},
    [TIME_SLEEP] = {"sleep", "[sleep]"},
    [TIME_IO] = {"io", "[io"},
    [TIME_RUNNABLE] = {"runnable", RUNNABLE_NAME},
    [TIME_THROTTLED] = {"throttled", THROTTLED_NAME},
    [TIME_BLOCKED] = {"blocked", "[blocked"},
    [TIME_AWAIT] = {"await", AWAIT_PREFIX},
    [TIME_WAITING] = {"waiting", NULL},
};

const char *time_kind_name(enum time_kind kind)
{
    return kinds[kind].name;
}

enum time_kind time_kind_named(const char *name)
{
    enum time_kind kind = 0;
    while (kind < TIME_KIND_COUNT && !text_equal(name, kinds[kind].name))
        kind++;
    return kind;
}

const char *time_kind_frame_prefix(enum time_kind kind)
{
    return kinds[kind].frame_prefix;
}

enum time_kind time_kind_of(enum thread_state state, const char *wait)
{
    static const enum time_kind by_state[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = TIME_CPU,       [THREAD_HOLDING_GIL] = TIME_CPU,
        [THREAD_RUNNABLE] = TIME_RUNNABLE, [THREAD_WAITING_GIL] = TIME_GIL,
        [THREAD_WAITING] = TIME_WAITING,
    };
    for (enum time_kind kind = 0; *wait && kind < TIME_KIND_COUNT; kind++) {
        const char *prefix = kinds[kind].frame_prefix;
        if (prefix && text_starts_with(wait, prefix))
            return kind;
    }
    return by_state[state];
}

enum time_kind sample_time_kind(const struct profile *profile, const struct sample *sample)
{
    struct stack stack = profile_stack(profile, sample->stack);
    const struct frame *leaf =
        profile_frame(profile, stack.depth ? stack.frames[stack.depth - 1] : 0);
    return time_kind_of(sample->state,
                        profile_string(profile, leaf->kind == FRAME_WAIT ? leaf->name : 0));
}
