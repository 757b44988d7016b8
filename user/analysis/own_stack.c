#include "analysis/own_stack.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/names.h"

void own_stack_deinit(struct own_stack *shown)
{
    array_free(shown->frames);
}

/* The innermost installed package says most. Else it is the standard library, or native code. */
static int rank_as_name(const struct own_code *own, const struct profile *profile,
                        const struct frame *frame)
{
    if (frame->kind != FRAME_PYTHON)
        return frame->kind == FRAME_NATIVE;
    const char *path = profile_string(profile, frame->file);
    if (own_code_is_standard(own, frame))
        return 3;
    return text_ends_with(path, ".py") ? 4 : 2;
}

static void offer_name(struct own_stack *shown, const struct own_code *own,
                       const struct profile *profile, const struct frame *frame)
{
    if (!shown->library)
        shown->library_at = array_length(shown->frames);
    if (!shown->library ||
        rank_as_name(own, profile, frame) >= rank_as_name(own, profile, shown->library))
        shown->library = frame;
}

void own_stack_fill(struct own_stack *shown, const struct own_code *own,
                    const struct profile *profile, struct stack stack)
{
    array_clear(shown->frames);
    shown->library = NULL;
    bool has_owner = false, awaits_import = false;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        bool is_import = frame_is_import(profile, frame);
        if (own_code_has(own, profile, frame)) {
            has_owner = awaits_import = true;
            array_push(shown->frames, stack.frames[i]);
        } else if (is_import && awaits_import) { /* those within it are the library's */
            awaits_import = false;
            array_push(shown->frames, stack.frames[i]);
        } else if (is_import || frame_is_code(frame)) {
            if (!has_owner)
                offer_name(shown, own, profile, frame);
        } else if (!text_starts_with(profile_string(profile, frame->name), WORKERS_PREFIX)) {
            array_push(shown->frames, stack.frames[i]);
        }
    }
    if (has_owner)
        shown->library = NULL;
}

struct stack own_stack_finish(struct own_stack *shown, const struct profile *from,
                              struct profile *to)
{
    if (shown->library) {
        AUTO_FREE char *library = frame_library(from, shown->library);
        AUTO_FREE char *name = xasprintf(NO_OWN_CODE_PREFIX "%s]", *library ? library : "unknown");
        frame_id named = profile_intern_named_frame(to, FRAME_NATIVE, name);
        array_push(shown->frames, named);
        frame_id *place = &shown->frames[shown->library_at];
        memmove(place + 1, place, (&array_last(shown->frames) - place) * sizeof(*place));
        *place = named;
    }
    return (struct stack){shown->frames, array_length(shown->frames)};
}
