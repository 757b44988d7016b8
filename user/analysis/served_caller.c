#include "analysis/served_caller.h"

#include "base/text.h"
#include "profile/names.h"

static bool needs_caller(const struct profile *profile, const struct frame *leaf)
{
    const char *name = profile_string(profile, leaf->name);
    return leaf->kind == FRAME_WAIT ||
           (!frame_is_code(leaf) &&
            (text_starts_with(name, WORKERS_PREFIX) || text_starts_with(name, CHILD_PREFIX)));
}

/* Everybody's waits end in the same few functions of the standard library, so it is passed over. */
frame_id served_caller(struct own_code *own, const struct profile *profile, struct stack stack)
{
    if (!stack.depth ||
        !needs_caller(profile, profile_frame(profile, stack.frames[stack.depth - 1])))
        return 0;
    own_code_update(own, profile);
    frame_id fallback = 0;
    for (size_t i = stack.depth; i-- > 0;) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        const char *name = profile_string(profile, frame->name);
        if (frame->kind == FRAME_PYTHON && !own_code_is_standard(own, frame))
            return stack.frames[i];
        if (!fallback &&
            (frame->kind == FRAME_PYTHON || text_starts_with(name, NO_OWN_CODE_PREFIX) ||
             text_starts_with(name, NATIVE_THREAD_PREFIX)))
            fallback = stack.frames[i];
    }
    return fallback;
}
