/* A dump for programs: py-spy's keys in py-spy's order, and then ours. */
#include "formats/dump_output.h"

#include <math.h>

#include "base/array.h"
#include "base/json.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/dump_order.h"
#include "formats/dump_wait_json.h"

static void put_attributes(struct json *json, const struct py_local *attributes)
{
    json_begin_array(json, "attributes");
    array_each(attribute, attributes) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", attribute->name);
        json_put_uint(json, "addr", attribute->address);
        json_put_string(json, "repr", attribute->value);
        json_put_bool(json, "verified", !attribute->is_unverified);
        json_end(json);
    }
    json_end(json);
}

static void put_locals(struct json *json, const struct py_local *locals, bool terse)
{
    json_begin_array(json, "locals");
    array_each(local, locals) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", local->name);
        json_put_uint(json, "addr", local->address);
        json_put_bool(json, "arg", local->is_argument);
        json_put_string(json, "repr", local->value);
        json_put_bool(json, "verified", !local->is_unverified);
        if (local->attributes && !terse)
            put_attributes(json, local->attributes);
        json_end(json);
    }
    json_end(json);
}

static void put_frame(struct json *json, const struct dump_frame *frame,
                      const struct dump_style *style)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", frame->name);
    json_put_string(json, "filename", frame->filename);
    json_put_string(json, "module", frame->module);
    json_put_string(json, "short_filename", frame->short_filename);
    json_put_uint(json, "line", frame->line);
    if (style->locals && !frame->module)
        put_locals(json, frame->locals, style->terse);
    else
        json_put_null(json, "locals");
    json_put_bool(json, "is_entry", frame->is_entry);
    json_put_bool(json, "is_shim_entry", frame->is_shim_entry);
    json_put_string(json, "qualname", frame->qualname);
    json_end(json);
}

static void put_lock(struct json *json, const struct dump_lock *lock)
{
    json_put_nonzero(json, "holder", lock->may_be_heir ? 0 : MAX(lock->holder, 0));
    if (!lock->kind) {
        json_put_null(json, "lock");
        return;
    }
    json_begin_object(json, "lock");
    json_put_string(json, "kind", lock->kind);
    json_put_string(json, "role", lock->role);
    json_put_string(json, "awaits",
                    lock->is_for_work     ? "work"
                    : lock->is_for_result ? "result"
                                          : "release");
    json_put_nonzero(json, "address", lock->address);
    json_put_bool(json, "timeout", lock->has_timeout);
    json_put_nonzero(json, "holder_pid", MAX(lock->holder_pid, 0));
    json_put_uint(json, "other_holders", lock->other_holders);
    json_put_bool(json, "inherited", lock->is_inherited);
    json_put_bool(json, "holder_gone", lock->holder_is_gone);
    json_put_bool(json, "holder_by_with", lock->is_by_with);
    json_put_nonzero(json, "holder_or_heir", lock->may_be_heir ? lock->holder : 0);
    json_put_bool(json, "abandoned", lock->is_abandoned);
    json_put_nonzero(json, "joins", MAX(lock->joined, 0));
    json_end(json);
}

static void put_wait(struct json *json, const struct dump_wait *wait, bool terse)
{
    if (!wait->state) {
        json_put_null(json, "wait");
        return;
    }
    json_begin_object(json, "wait");
    json_put_string(json, "state", wait->state);
    json_put_string(json, "syscall", wait->call);
    json_put_string(json, "object", wait->object);
    if (!terse) {
        json_put_awaited(json, wait);
        put_lock(json, &wait->lock);
    }
    json_end(json);
}

static void put_labels(struct json *json, const struct profile *tables, labels_id id)
{
    struct labels labels = id ? profile_labels(tables, id) : (struct labels){0};
    json_begin_object(json, "labels");
    for (size_t i = 0; i < labels.count; i++)
        json_put_string(json, profile_string(tables, labels.items[i].key),
                        profile_string(tables, labels.items[i].value));
    json_end(json);
}

struct dump_writer {
    struct json json;
    const struct dump *dump;
    const struct dump_style *style;
    char **chains; /* array, in step with the dump's: the text of each, once it has been needed */
};

static void put_task_frames(struct json *json, const char *key, const struct dump_writer *writer,
                            const struct dump_task *task)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < array_length(writer->dump->chains[task->chain].frames); i++) {
        struct dump_frame frame = dump_task_frame(writer->dump, task, i);
        put_frame(json, &frame, writer->style);
    }
    json_end(json);
}

/* Frames are most of the output, and without variables thousands of tasks have the same. */
static void put_shared_frames(struct dump_writer *writer, const struct dump_task *task)
{
    char **text = &writer->chains[task->chain];
    if (!*text) {
        struct text_buffer buffer;
        put_task_frames(&(struct json){.out = text_buffer_open(&buffer)}, NULL, writer, task);
        *text = text_buffer_close(&buffer);
        (*text)[buffer.size - 1] = '\0'; /* the newline */
    }
    fputs(*text, json_value(&writer->json, "frames"));
}

static void put_ids(struct json *json, const char *key, struct dump_task *const *tasks)
{
    json_begin_array(json, key);
    array_each(task, tasks)
        json_put_uint(json, NULL, (*task)->id);
    json_end(json);
}

static void put_await(struct json *json, const struct dump_await *await)
{
    if (await->kind == AWAIT_NOTHING) {
        json_put_null(json, "awaits");
        return;
    }
    json_begin_object(json, "awaits");
    json_put_string(json, "kind", py_await_name(await->kind));
    if (await->object)
        json_put_uint(json, "object", await->object);
    if (await->delay > 0 && isfinite(await->delay))
        fprintf(json_value(json, "delay"), "%.15g", await->delay);
    if (await->tasks || await->unseen || await->is_partial) {
        put_ids(json, "tasks", await->tasks);
        json_put_uint(json, "unseen_tasks", await->unseen);
        json_put_bool(json, "partial", await->is_partial);
    }
    json_end(json);
}

static void put_task(struct dump_writer *writer, const struct dump_task *task, bool has_thread)
{
    struct json *json = &writer->json;
    json_begin_object(json, NULL);
    json_put_string(json, "kind", task->kind == PY_TASK_ASYNCIO ? "asyncio" : "greenlet");
    json_put_string(json, "name", task->name);
    json_put_bool(json, "running", task->is_running);
    if (writer->style->locals)
        put_task_frames(json, "frames", writer, task);
    else
        put_shared_frames(writer, task);
    put_await(json, &task->awaits);
    json_put_uint(json, "id", task->id);
    put_ids(json, "awaited_by", task->awaited_by);
    json_put_nonzero(json, "circle", task->circle);
    json_put_bool(json, "has_thread", has_thread);
    put_labels(json, writer->dump->tables, task->labels);
    json_put_string(json, "caveat", writer->dump->chains[task->chain].caveat);
    json_end(json);
}

/* A line for each. Those of no thread go with the oldest. */
static void put_tasks(struct dump_writer *writer, struct dump_member member)
{
    struct json *json = &writer->json;
    const struct dump_tasks *tasks = &member.process->tasks;
    json_begin_array(json, "tasks");
    json->line_depth = json->depth;
    array_each(task, member.thread->tasks)
        put_task(writer, *task, true);
    if (member.thread == &array_last(member.process->threads)) {
        array_each(task, tasks->threadless)
            put_task(writer, *task, false);
    }
    json->line_depth = JSON_EVERY_DEPTH;
    json_end(json);
    json_put_uint(json, "unproved_tasks", tasks->unproved);
    json_put_uint(json, "unreadable_tasks", tasks->unreadable);
}

static void put_signal(struct json *json, const struct dump_signal *signal, pid_t tid)
{
    if (!tid || tid != signal->tid) {
        json_put_null(json, "signal");
        return;
    }
    json_begin_object(json, "signal");
    json_put_string(json, "name", signal_name(signal->number).text);
    json_put_bool(json, "fault", signal->is_fault);
    json_put_uint_or_null(json, "address", signal->is_fault && signal->address != NO_ADDRESS,
                          signal->address);
    json_put_nonzero(json, "sender", MAX(signal->sender, 0));
    json_end(json);
}

static void put_hang(struct dump_writer *writer, struct dump_member member)
{
    struct json *json = &writer->json;
    if (writer->dump->core)
        put_signal(json, &writer->dump->signal, member.thread->tid);
    json_put_bool(json, "deadlocked", member.thread->is_deadlocked);
    json_put_bool(json, "behind_deadlock", member.thread->is_behind_deadlock);
    json_put_stop(json, member.thread);
    if (writer->dump->lists_dead_children)
        json_put_dead_children(json, member);
}

static void begin_thread(struct dump_writer *writer, struct dump_member member)
{
    struct json *json = &writer->json;
    const struct dump_thread *thread = member.thread;
    json_begin_object(json, NULL);
    json_put_uint(json, "pid", MAX(member.process->pid, 0));
    json_put_uint(json, "thread_id", thread->ident);
    json_put_string(json, "thread_name", thread->name);
    json_put_nonzero(json, "os_thread_id", MAX(thread->tid, 0));
    json_put_bool(json, "active", thread->active);
    json_put_bool(json, "owns_gil", thread->owns_gil);
    json_begin_array(json, "frames");
    array_each(frame, thread->frames)
        put_frame(json, frame, writer->style);
    json_end(json);
    json_put_null(json, "process_info");

    json_put_string(json, "command_line", member.process->command_line);
    json_put_nonzero(json, "parent_pid", MAX(member.process->parent, 0));
    json_put_string(json, "python_version", member.process->version.text);
    json_put_uint(json, "interpreter_id", MAX(thread->interpreter_id, 0));
    json_put_nonzero(json, "namespace_thread_id", MAX(thread->inner_tid, 0));
    bool hides_wait = writer->style->terse && writer->dump->core;
    put_wait(json, hides_wait ? &(struct dump_wait){0} : &thread->wait, writer->style->terse);
    put_labels(json, writer->dump->tables, thread->labels);
    json_put_string(json, "caveat", thread->caveat);
    json_put_uint_or_null(json, "rank", member.process->rank.is_known, member.process->rank.number);
    if (!writer->style->terse)
        put_hang(writer, member);
    if (writer->style->tasks)
        put_tasks(writer, member);
}

static void put_by_process(struct dump_writer *writer)
{
    array_each(process, writer->dump->processes) {
        array_each(thread, process->threads) {
            begin_thread(writer, (struct dump_member){process, thread, 0});
            json_end(&writer->json);
        }
    }
}

static void put_by_group(struct dump_writer *writer)
{
    AUTO(dump_groups_free) struct dump_group *groups = dump_groups_by_suspicion(writer->dump);
    array_each(group, groups) {
        array_each(member, group->members) {
            begin_thread(writer, *member);
            json_put_uint(&writer->json, "group", group - groups);
            json_put_uint(&writer->json, "group_size", array_length(group->members));
            json_put_string(&writer->json, "group_reason", dump_group_reason(group));
            json_end(&writer->json);
        }
    }
}

void dump_write_json(const struct dump *dump, const struct dump_style *style, FILE *out)
{
    struct dump_writer writer = {{.out = out, .line_depth = JSON_EVERY_DEPTH}, dump, style, NULL};
    array_each(chain, dump->chains)
        array_push(writer.chains, NULL);
    json_begin_array(&writer.json, NULL);
    if (style->grouped)
        put_by_group(&writer);
    else
        put_by_process(&writer);
    json_end(&writer.json);
    strings_free(&writer.chains);
}
