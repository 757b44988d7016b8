#include "sampler/frameless.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "base/text.h"

/* Python runs these before the program's first line. */
static bool is_start_up_code(const char *file)
{
    return text_starts_with(file, "<frozen importlib") || text_equal(file, "<frozen getpath>") ||
           text_equal(file, "<frozen zipimport>") || text_equal(file, "<frozen codecs>") ||
           text_ends_with(file, "/site.py") || strstr(file, "/encodings/");
}

bool trace_is_past_start(const struct trace *trace)
{
    for (size_t i = array_length(trace->frames); i-- > 0;) {
        const struct py_frame *outermost = trace->frames[i].python;
        if (outermost)
            return outermost->code && !is_start_up_code(outermost->code->filename);
    }
    return false;
}

/* NULL when the main thread's work is not the interpreter's. */
static const char *phase_name(const struct process *process, enum runtime_phase phase,
                              bool has_started)
{
    if (phase == PHASE_STARTING || phase == PHASE_ENDING)
        return phase == PHASE_STARTING ? INTERPRETER_START_NAME : INTERPRETER_EXIT_NAME;
    /* Python's own program does nothing else before and after its interpreter. */
    if (process_info(process)->runtime.roots.is_embedded)
        return NULL;
    if (phase == PHASE_ENDED || (phase == PHASE_UNBORN && has_started))
        return INTERPRETER_EXIT_NAME;
    return has_started ? NULL : INTERPRETER_START_NAME;
}

struct frameless_label frameless_label(const struct process *process,
                                       const struct snapshot *snapshot, bool has_started)
{
    struct frameless_label label;
    const char *phase =
        snapshot->tid == snapshot->pid ? phase_name(process, snapshot->phase, has_started) : NULL;
    if (snapshot->call.number == SYS_execve) /* its memory and its name are the next program's */
        phase = INTERPRETER_EXIT_NAME;
    if (phase) {
        snprintf(label.text, sizeof(label.text), "%s", phase);
        return label;
    }
    struct thread_name name = kernel_thread_name(snapshot);
    snprintf(label.text, sizeof(label.text), NATIVE_THREAD_PREFIX "%.*s]", THREAD_NAME_SIZE,
             *name.text ? name.text : process_info(process)->origin.comm);
    return label;
}

struct thread_name kernel_thread_name(const struct snapshot *snapshot)
{
    struct thread_name name = {0};
    memcpy(name.text, snapshot->thread_name, THREAD_NAME_SIZE);
    return *name.text ? name : thread_name_read((pid_t)snapshot->tid);
}
