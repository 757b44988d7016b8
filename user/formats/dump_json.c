/* A dump for programs: py-spy's keys in py-spy's order, and then ours. */
#include "formats/dump_output.h"

#include "base/array.h"
#include "base/json.h"
#include "base/util.h"

static void put_locals(struct json *json, const struct py_local *locals)
{
    json_begin_array(json, "locals");
    array_each(local, locals) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", local->name);
        json_put_uint(json, "addr", local->address);
        json_put_bool(json, "arg", local->is_argument);
        json_put_string(json, "repr", local->value);
        json_put_bool(json, "verified", !local->is_unverified);
        json_end(json);
    }
    json_end(json);
}

static void put_frame(struct json *json, const struct dump_frame *frame, bool locals)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", frame->name);
    json_put_string(json, "filename", frame->filename);
    json_put_string(json, "module", frame->module);
    json_put_string(json, "short_filename", frame->short_filename);
    json_put_uint(json, "line", frame->line);
    if (locals && !frame->module)
        put_locals(json, frame->locals);
    else
        json_put_null(json, "locals");
    json_put_bool(json, "is_entry", frame->is_entry);
    json_put_bool(json, "is_shim_entry", frame->is_shim_entry);
    json_put_string(json, "qualname", frame->qualname);
    json_end(json);
}

static void put_wait(struct json *json, const struct dump_wait *wait)
{
    if (!wait->state) {
        json_put_null(json, "wait");
        return;
    }
    json_begin_object(json, "wait");
    json_put_string(json, "state", wait->state);
    json_put_string(json, "syscall", wait->call);
    json_put_string(json, "object", wait->object);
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

static void begin_thread(struct json *json, const struct dump *dump, struct dump_member member,
                         bool locals)
{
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
        put_frame(json, frame, locals);
    json_end(json);
    json_put_null(json, "process_info");

    json_put_string(json, "command_line", member.process->command_line);
    json_put_nonzero(json, "parent_pid", MAX(member.process->parent, 0));
    json_put_string(json, "python_version", member.process->version.text);
    json_put_uint(json, "interpreter_id", MAX(thread->interpreter_id, 0));
    json_put_nonzero(json, "namespace_thread_id", MAX(thread->inner_tid, 0));
    put_wait(json, &thread->wait);
    put_labels(json, dump->tables, thread->labels);
    json_put_string(json, "caveat", thread->caveat);
    json_put_uint_or_null(json, "rank", member.process->rank.is_known, member.process->rank.number);
}

static void put_by_process(struct json *json, const struct dump *dump, bool locals)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            begin_thread(json, dump, (struct dump_member){process, thread}, locals);
            json_end(json);
        }
    }
}

static void put_by_group(struct json *json, const struct dump *dump, bool locals)
{
    AUTO(dump_groups_free) struct dump_group *groups = dump_groups(dump);
    array_each(group, groups) {
        array_each(member, group->members) {
            begin_thread(json, dump, *member, locals);
            json_put_uint(json, "group", group - groups);
            json_put_uint(json, "group_size", array_length(group->members));
            json_end(json);
        }
    }
}

void dump_write_json(const struct dump *dump, const struct dump_style *style, FILE *out)
{
    struct json json = {.out = out, .line_depth = JSON_EVERY_DEPTH};
    json_begin_array(&json, NULL);
    if (style->grouped)
        put_by_group(&json, dump, style->locals);
    else
        put_by_process(&json, dump, style->locals);
    json_end(&json);
}
