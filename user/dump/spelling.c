#include "dump/spelling.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/labels.h"

static struct dump_frame spell_frame(struct dump *dump, const struct trace_frame *traced,
                                     const struct py_version *version)
{
    const struct frame *frame = profile_frame(dump->tables, traced->id);
    const struct py_frame *python = traced->python;
    bool is_native = !python && frame->kind != FRAME_GC;
    const char *name = profile_string(dump->tables, frame->name);
    bool is_bare = frame->kind != FRAME_PYTHON || !python || text_equal(python->code->name, name);
    return (struct dump_frame){
        .name = is_bare ? name : dump_keep(dump, python->code->name),
        .qualname = name,
        .filename = profile_string(dump->tables, frame->file ?: frame->binary),
        .short_filename = profile_string(dump->tables, frame->short_file),
        .module = is_native ? profile_string(dump->tables, frame->binary) : NULL,
        .line = frame->line,
        .is_entry = python ? python->is_entry && !py_since(version, 12) : is_native,
        .is_shim_entry = python ? python->is_entry && py_since(version, 12) : is_native,
        .address = python ? python->copy->address : 0,
    };
}

struct dump_frame *spell_frames(struct dump *dump, const struct trace *trace,
                                const struct py_version *version)
{
    struct dump_frame *frames = NULL, *outermost = NULL;
    array_reserve(frames, array_length(trace->frames) + 1);
    array_each(frame, trace->frames) {
        array_push(frames, spell_frame(dump, frame, version));
        outermost = frame->python ? &array_last(frames) : outermost;
    }
    if (outermost)
        outermost->is_shim_entry = true;
    return frames;
}

const char *spell_verdict(enum py_verdict verdict)
{
    static const char *const caveats[] = {
        [PY_STACK_TRUNCATED] = "outer frames are cut",
        [PY_STACK_BROKEN] = "outer frames are unreadable",
        [PY_STACK_TORN] = "its frames are unreadable or corrupt",
    };
    return caveats[verdict];
}

labels_id spell_labels(struct dump *dump, const struct trace *trace)
{
    if (!trace->task.address)
        return trace->labels;
    struct labels labels = profile_labels(dump->tables, trace->labels);
    AUTO_ARRAY struct label *kept = NULL;
    for (size_t i = 0; i < labels.count; i++) {
        if (!text_equal(profile_string(dump->tables, labels.items[i].key), LABEL_TASK))
            array_push(kept, labels.items[i]);
    }
    return kept ? profile_intern_labels(dump->tables, kept, array_length(kept)) : 0;
}
