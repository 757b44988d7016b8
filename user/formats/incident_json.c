#include "formats/incident_json.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/signals.h"
#include "profile/labels.h"
#include "profile/names.h"

struct incident_writer {
    struct json json;
    const struct profile *tables;
};

static void put_seconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    fprintf(json_value(json, key), "%" PRIu64 ".%06" PRIu64, nanoseconds / SECOND,
            nanoseconds % SECOND / MICROSECOND);
}

/* An empty one is null. */
static void put_name(struct incident_writer *writer, const char *key, string_id id)
{
    json_put_string(&writer->json, key, id ? profile_string(writer->tables, id) : NULL);
}

/* The writer does not escape keys, and those in a file may be anything. */
static void put_label(struct json *json, const char *key, const char *value)
{
    struct text_buffer buffer;
    json_put_string(&(struct json){.out = text_buffer_open(&buffer)}, NULL, key);
    AUTO_FREE char *quoted = text_buffer_close(&buffer);
    quoted[buffer.size - 1] = '\0';
    json_put_string(json, quoted + 1, value);
}

void json_put_labels(struct json *json, const struct profile *tables, origin_id origin)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, tables, &(struct sample){.origin = origin});
    json_begin_object(json, "labels");
    array_each(label, labels.items)
        if (incident_shows_label(label))
            put_label(json, label->key, label->value);
    json_end(json);
}

static void put_request(struct incident_writer *writer, labels_id id)
{
    struct labels labels = profile_labels(writer->tables, id);
    json_begin_object(&writer->json, "labels");
    for (size_t i = 0; i < labels.count; i++)
        put_label(&writer->json, profile_string(writer->tables, labels.items[i].key),
                  profile_string(writer->tables, labels.items[i].value));
    json_end(&writer->json);
}

static void put_stack(struct incident_writer *writer, stack_id id)
{
    struct stack stack = profile_stack(writer->tables, id);
    json_begin_array(&writer->json, "stack");
    for (size_t i = 0; i < stack.depth; i++) {
        AUTO_FREE char *label =
            frame_label(writer->tables, profile_frame(writer->tables, stack.frames[i]));
        json_put_string(&writer->json, NULL, label);
    }
    json_end(&writer->json);
}

static void put_threads(struct incident_writer *writer, const struct incident *incident)
{
    struct json *json = &writer->json;
    json_begin_array(json, "threads");
    array_each(thread, incident->threads) {
        json_begin_object(json, NULL);
        json_put_nonzero(json, "tid", thread->tid);
        put_name(writer, "name", thread->name);
        if (incident->kind == INCIDENT_DEADLOCK) {
            json_put_nonzero(json, "pid", thread->pid);
            json_put_nonzero(json, "holder", thread->holder);
            put_name(writer, "lock", thread->lock);
        } else {
            json_put_bool(json, "culprit", thread->is_culprit);
        }
        put_request(writer, thread->labels);
        put_stack(writer, thread->stack);
        json_end(json);
    }
    json_end(json);
}

static void put_death(struct incident_writer *writer, const struct death *death)
{
    struct json *json = &writer->json;
    json_put_string(json, "signal", death->signal ? signal_name(death->signal).text : NULL);
    json_put_uint_or_null(json, "exit_code", death->exit_code >= 0, death->exit_code);
    json_put_bool(json, "oom", death->is_oom);
    json_put_nonzero(json, "rss", death->rss);
    if (death->sender) {
        json_begin_object(json, "sender");
        json_put_uint(json, "pid", death->sender);
        put_name(writer, "comm", death->sender_name);
        json_end(json);
    } else {
        json_put_null(json, "sender");
    }
    put_name(writer, "missing", death->missing);
}

static void put_stall(struct incident_writer *writer, const struct incident *incident)
{
    struct json *json = &writer->json;
    struct incident_thread loop =
        array_length(incident->threads) ? incident->threads[0] : (struct incident_thread){0};
    put_seconds(json, "seconds", incident->stall.length);
    json_put_bool(json, "ongoing", incident->stall.is_ongoing);
    json_put_string(json, "cause", stall_cause_name(incident->stall.cause));
    json_put_nonzero(json, "tid", loop.tid);
    put_name(writer, "thread_name", loop.name);
    put_name(writer, "task", incident->stall.task);
    put_stack(writer, loop.stack);
}

void incident_write_json(const struct profile *tables, const struct incident *incident,
                         const char *page, FILE *out)
{
    struct incident_writer writer = {{.out = out}, tables};
    json_begin_object(&writer.json, NULL);
    json_put_string(&writer.json, "kind", incident_kind_name(incident->kind));
    put_seconds(&writer.json, "time", incident->time_unix);
    json_put_nonzero(&writer.json, "pid", profile_origin(tables, incident->origin)->pid);
    json_put_labels(&writer.json, tables, incident->origin);
    if (incident->kind == INCIDENT_DEATH)
        put_death(&writer, &incident->death);
    if (incident->kind == INCIDENT_STALL)
        put_stall(&writer, incident);
    else
        put_threads(&writer, incident);
    if (page)
        json_put_string(&writer.json, "page", page);
    json_end(&writer.json);
}

char *incident_json_with_page(const char *line, const char *page)
{
    AUTO_FREE char *opening = xasprintf("%.*s", (int)(strlen(line) - strlen("}\n")), line);
    struct text_buffer buffer;
    struct json json = {.out = text_buffer_open(&buffer)};
    json_resume_object(&json, opening);
    json_put_string(&json, "page", page);
    json_end(&json);
    return text_buffer_close(&buffer);
}
