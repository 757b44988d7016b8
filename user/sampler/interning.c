#include "sampler/interning.h"

#include <sys/utsname.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "sampler/frameless.h"

static void push_label(struct profile *profile, struct label **labels, const char *key,
                       size_t key_length, const char *value)
{
    if (*value)
        array_push(*labels, (struct label){profile_intern_text(profile, key, key_length),
                                           profile_intern_string(profile, value)});
}

labels_id intern_process_labels(const struct recorder *recorder, const struct process_info *process)
{
    struct utsname host = {0};
    uname(&host);
    char rank[16] = "";
    if (process->origin.rank.is_known)
        snprintf(rank, sizeof(rank), "%u", process->origin.rank.number);
    const char *const built_in[][2] = {
        {"host", host.nodename},
        {"comm", process->origin.comm},
        {"service", process->origin.service},
        {"container", process->origin.container},
        {LABEL_APP, process->origin.app.name},
        {LABEL_POD, process->origin.pod.name},
        {LABEL_NAMESPACE, process->origin.pod.namespace},
        {LABEL_CONTAINER_NAME, process->origin.pod.container},
        {"python", process->runtime.version.text},
        {LABEL_RANK, rank},
        {NULL},
    };
    AUTO_ARRAY struct label *labels = NULL;
    for (size_t i = 0; built_in[i][0]; i++)
        push_label(recorder->profile, &labels, built_in[i][0], strlen(built_in[i][0]),
                   built_in[i][1]);
    array_each(label, recorder->options->labels)
        push_label(recorder->profile, &labels, *label, strcspn(*label, "="),
                   strchr(*label, '=') + 1);
    return profile_intern_labels(recorder->profile, labels, array_length(labels));
}

struct process_ids *intern_process(struct recorder *recorder, struct process *process)
{
    const struct process_info *info = process_info(process);
    size_t depth = array_length(info->lineage);
    struct process_ids *ids = process_attachment(process, sizeof(*ids) + depth * sizeof(frame_id));
    if (ids->epoch == recorder->epoch)
        return ids;
    ids->epoch = recorder->epoch;
    ids->origin =
        (struct origin){.pid = info->pid, .labels = intern_process_labels(recorder, info)};
    ids->origin_id = profile_intern_origin(recorder->profile, &ids->origin);
    ids->depth = depth;
    for (size_t i = 0; i < depth; i++)
        ids->roots[i] =
            profile_intern_named_frame(recorder->profile, FRAME_PROCESS, info->lineage[i]);
    return ids;
}

bool identify_thread(struct thread_identity *named, const struct process *process,
                     struct thread *thread, const struct snapshot *snapshot)
{
    bool is_final = thread_find_name(thread, snapshot->time);
    *named = (struct thread_identity){thread_info(thread), .name = thread_info(thread)->name};
    if (named->name || snapshot->tid == snapshot->pid)
        return is_final;
    named->kernel_name = kernel_thread_name(snapshot);
    named->name = thread_name_worth_showing(&named->kernel_name, process_info(process)->origin.comm,
                                            named->info->ident);
    return is_final;
}

bool is_wanted_thread(const struct sampler_options *options, const struct thread_identity *thread)
{
    array_each(wanted, options->threads) {
        uint64_t id;
        if ((parse_number(*wanted, &id) &&
             (id == (uint64_t)thread->info->tid || id == thread->info->ident)) ||
            (thread->name && text_equal(*wanted, thread->name)))
            return true;
    }
    return !options->threads;
}

void stack_push_named(struct recorder *recorder, enum frame_kind kind, const char *name)
{
    array_push(recorder->frames, profile_intern_named_frame(recorder->profile, kind, name));
}

static void push_thread_frame(struct recorder *recorder, const struct thread_identity *thread)
{
    char name[512];
    snprintf(name, sizeof(name), "thread (%d)%s%s", thread->info->tid, thread->name ? ": " : "",
             thread->name ? thread->name : "");
    stack_push_named(recorder, FRAME_THREAD, name);
}

void stack_push_labels(struct recorder *recorder, labels_id id)
{
    struct profile *profile = recorder->profile;
    struct labels labels = profile_labels(profile, id);
    for (size_t i = 0; i < labels.count; i++)
        array_push(recorder->frames,
                   frame_intern_group(profile, profile_string(profile, labels.items[i].key),
                                      profile_string(profile, labels.items[i].value)));
}

void stack_begin(struct recorder *recorder, const struct process_ids *ids,
                 const struct thread_identity *thread, labels_id request)
{
    array_clear(recorder->frames);
    if (recorder->options->label_frames)
        stack_push_labels(recorder, request);
    for (size_t i = 0; i < ids->depth; i++)
        array_push(recorder->frames, ids->roots[i]);
    if (thread->info && recorder->options->thread_frames)
        push_thread_frame(recorder, thread);
}

stack_id stack_finish(struct recorder *recorder)
{
    return profile_intern_stack(recorder->profile, recorder->frames,
                                array_length(recorder->frames));
}

void stack_push_trace(struct recorder *recorder, const struct trace *trace, size_t depth)
{
    if (!depth && trace->verdict != PY_STACK_WHOLE)
        stack_push_named(recorder, FRAME_MARKER,
                         trace->verdict == PY_STACK_TRUNCATED ? "[truncated]" : "[unreadable]");
    for (size_t i = depth ?: array_length(trace->frames); i-- > 0;)
        array_push(recorder->frames, trace->frames[i].id);
}

origin_id intern_origin(const struct recorder *recorder, const struct process_ids *ids,
                        const struct thread_identity *thread, labels_id request)
{
    struct origin origin = ids->origin;
    origin.request = request;
    if (!thread->info || !recorder->options->keep_threads)
        return request ? profile_intern_origin(recorder->profile, &origin) : ids->origin_id;
    origin.tid = thread->info->tid;
    origin.ident = thread->info->ident;
    origin.thread_name = thread->name ? profile_intern_string(recorder->profile, thread->name) : 0;
    return profile_intern_origin(recorder->profile, &origin);
}

static void mark_as_overflow(struct recorder *recorder, struct observation *seen)
{
    recorder->has_been_full = true;
    frame_id marker =
        profile_intern_named_frame(recorder->profile, FRAME_MARKER, PROFILE_FULL_NAME);
    seen->stack = profile_intern_stack(recorder->profile, &marker, 1);
    seen->outcome = OUTCOME_CUT;
}

bool tables_freeze_if_full(struct recorder *recorder)
{
    bool is_full = profile_is_full(recorder->profile);
    profile_freeze(recorder->profile, is_full);
    return is_full;
}

struct observation tables_thaw(struct recorder *recorder, bool is_full, struct observation seen)
{
    profile_freeze(recorder->profile, false);
    struct sample like = {.stack = seen.stack, .origin = seen.origin, .state = seen.state};
    if (is_full && outcome_has_stack(seen.outcome) &&
        !(seen.stack && profile_has_total(recorder->profile, &like)))
        mark_as_overflow(recorder, &seen);
    return seen;
}
