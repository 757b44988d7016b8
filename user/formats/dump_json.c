/* A dump for programs: py-spy's keys in py-spy's order, and then ours. It is written directly,
 * since a thread's ident may not fit Jansson's signed integers. */
#include "formats/dump_output.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/util.h"
#include "formats/escape.h"

struct json {
    FILE *out;
    int depth;
    bool empty; /* the innermost array or object, so far */
};

/* Starts a line for a value. `key` is NULL in an array. */
static void put_key(struct json *json, const char *key)
{
    if (json->depth > 0)
        fprintf(json->out, "%s\n%*s", json->empty ? "" : ",", 2 * json->depth, "");
    if (key)
        fprintf(json->out, "\"%s\": ", key);
    json->empty = false;
}

static void begin(struct json *json, const char *key, char bracket)
{
    put_key(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->empty = true;
}

static void end(struct json *json, char bracket)
{
    json->depth--;
    if (!json->empty)
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    fputc(bracket, json->out);
    json->empty = false;
}

/* NULL gives null. */
static void put_text(struct json *json, const char *key, const char *text)
{
    put_key(json, key);
    if (text)
        put_json_string(text, json->out);
    else
        fputs("null", json->out);
}

static void put_number(struct json *json, const char *key, uint64_t number)
{
    put_key(json, key);
    fprintf(json->out, "%" PRIu64, number);
}

/* 0 gives null. */
static void put_id(struct json *json, const char *key, pid_t id)
{
    if (id > 0)
        put_number(json, key, id);
    else
        put_text(json, key, NULL);
}

static void put_bool(struct json *json, const char *key, bool value)
{
    put_key(json, key);
    fputs(value ? "true" : "false", json->out);
}

static void put_locals(struct json *json, const struct py_local *locals)
{
    begin(json, "locals", '[');
    array_each(local, locals) {
        begin(json, NULL, '{');
        put_text(json, "name", local->name);
        put_number(json, "addr", local->address);
        put_bool(json, "arg", local->is_argument);
        put_text(json, "repr", local->value);
        end(json, '}');
    }
    end(json, ']');
}

static void put_frame(struct json *json, const struct dump_frame *frame, bool locals)
{
    begin(json, NULL, '{');
    put_text(json, "name", frame->name);
    put_text(json, "filename", frame->filename);
    put_text(json, "module", frame->module);
    put_text(json, "short_filename", frame->short_filename);
    put_number(json, "line", frame->line);
    if (locals && !frame->module)
        put_locals(json, frame->locals);
    else
        put_text(json, "locals", NULL);
    put_bool(json, "is_entry", frame->is_entry);
    put_bool(json, "is_shim_entry", frame->is_shim_entry);
    put_text(json, "qualname", frame->qualname);
    end(json, '}');
}

static void put_wait(struct json *json, const struct dump_wait *wait)
{
    if (!wait->state) {
        put_text(json, "wait", NULL);
        return;
    }
    begin(json, "wait", '{');
    put_text(json, "state", wait->state);
    put_text(json, "syscall", wait->call);
    put_text(json, "object", wait->object);
    end(json, '}');
}

static void put_thread_keys(struct json *json, struct dump_member member, bool locals)
{
    const struct dump_thread *thread = member.thread;
    put_number(json, "pid", MAX(member.process->pid, 0));
    put_number(json, "thread_id", thread->ident);
    put_text(json, "thread_name", thread->name);
    put_id(json, "os_thread_id", thread->tid);
    put_bool(json, "active", thread->active);
    put_bool(json, "owns_gil", thread->owns_gil);
    begin(json, "frames", '[');
    array_each(frame, thread->frames)
        put_frame(json, frame, locals);
    end(json, ']');
    put_text(json, "process_info", NULL);

    put_text(json, "command_line", member.process->command_line);
    put_id(json, "parent_pid", member.process->parent);
    put_text(json, "python_version", member.process->version.text);
    put_number(json, "interpreter_id", MAX(thread->interpreter_id, 0));
    put_id(json, "namespace_thread_id", thread->inner_tid);
    put_wait(json, &thread->wait);
    put_text(json, "caveat", thread->caveat);
}

static void put_by_process(struct json *json, const struct dump *dump, bool locals)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            begin(json, NULL, '{');
            put_thread_keys(json, (struct dump_member){process, thread}, locals);
            end(json, '}');
        }
    }
}

static void put_by_group(struct json *json, const struct dump *dump, bool locals)
{
    AUTO(dump_groups_free) struct dump_group *groups = dump_groups(dump);
    array_each(group, groups) {
        array_each(member, group->members) {
            begin(json, NULL, '{');
            put_thread_keys(json, *member, locals);
            put_number(json, "group", group - groups);
            put_number(json, "group_size", array_length(group->members));
            end(json, '}');
        }
    }
}

void dump_write_json(const struct dump *dump, const struct dump_style *style, FILE *out)
{
    struct json json = {.out = out};
    begin(&json, NULL, '[');
    if (style->grouped)
        put_by_group(&json, dump, style->locals);
    else
        put_by_process(&json, dump, style->locals);
    end(&json, ']');
    fputc('\n', out);
}
