#include "run/explore_json.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "formats/incident_text.h"
#include "profile/labels.h"
#include "profile/names.h"

#define MOST_INCIDENTS 1000
#define MOST_FRAMES 64

static void put_moment(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_put_uint(json, key, nanoseconds / MILLISECOND);
}

void explore_put_texts(struct json *json, const char *key, const char *const *texts)
{
    json_begin_array(json, key);
    array_each(text, texts)
        json_put_string(json, NULL, *text);
    json_end(json);
}

void explore_put_arrivals(struct json *json, const struct arrivals *arrivals,
                          const struct selection *bounds)
{
    put_moment(json, "first", arrivals->starts.first);
    put_moment(json, "last", arrivals->starts.last);
    fprintf(json_value(json, "mark"), "\"%" PRIx64 "\"", arrivals->mark);
    put_moment(json, "now", clock_read(CLOCK_REALTIME));
    put_moment(json, "since", bounds->since);
    put_moment(json, "until", bounds->until);
    json_begin_array(json, "where");
    array_each(condition, bounds->where) {
        AUTO_FREE char *text = condition_spell(condition);
        json_put_string(json, NULL, text);
    }
    json_end(json);
    explore_put_texts(json, "groupBy", bounds->group_by);
}

static void put_group(struct json *json, const char *values, size_t count)
{
    if (!values) {
        json_put_null(json, NULL);
        return;
    }
    json_begin_array(json, NULL);
    for (size_t i = 0; i < count; i++, values += strlen(values) + 1)
        json_put_string(json, NULL, values);
    json_end(json);
}

static void put_row(struct json *json, const struct sums_row *row)
{
    json_begin_array(json, NULL);
    put_moment(json, NULL, row->step);
    json_put_uint(json, NULL, row->group);
    json_put_string(json, NULL, profile_mode_name(row->mode));
    json_put_string(json, NULL, time_kind_name(row->kind));
    json_put_uint(json, NULL, row->nanoseconds);
    json_end(json);
}

static void put_step(struct json *json, const struct sums_step *step)
{
    json_begin_object(json, NULL);
    put_moment(json, "time", step->step);
    json_put_string(json, "mode", profile_mode_name(step->mode));
    json_put_uint(json, "windows", step->windows);
    json_put_uint(json, "hosts", step->hosts);
    json_put_uint(json, "recorded", step->recorded);
    json_put_uint(json, "covered", step->covered);
    json_put_uint(json, "lost", step->lost);
    json_end(json);
}

void explore_put_sums(struct json *json, const struct sums *sums)
{
    const struct sums_query *query = sums_query(sums);
    AUTO(sums_table_deinit) struct sums_table table = sums_tabulate(sums);
    put_moment(json, "since", query->selection->since);
    put_moment(json, "step", query->step);
    explore_put_texts(json, "keys", query->keys);
    json_begin_array(json, "groups");
    array_each(group, table.groups)
        put_group(json, *group, array_length(query->keys));
    json_end(json);
    json_begin_array(json, "rows");
    array_each(row, table.rows)
        put_row(json, row);
    json_end(json);
    json_begin_array(json, "steps");
    array_each(step, table.steps)
        put_step(json, step);
    json_end(json);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void explore_put_keys(struct json *json, const struct interner *keys)
{
    AUTO_ARRAY const char **sorted = NULL;
    array_each(key, keys->items)
        array_push(sorted, key->data);
    array_sort(sorted, compare_texts);
    explore_put_texts(json, "keys", sorted);
}

static void put_labels(struct json *json, const struct profile *profile, origin_id origin)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, profile, &(struct sample){.origin = origin});
    json_begin_object(json, "labels");
    array_each(label, labels.items)
        if (!label->key[strspn(label->key, LABEL_KEY_CHARACTERS)]) /* a key is not escaped */
            json_put_string(json, label->key, label->value);
    json_end(json);
}

/* The innermost frames of its first thread. */
static void put_stack(struct json *json, const struct profile *profile,
                      const struct incident *incident)
{
    struct stack stack =
        profile_stack(profile, array_length(incident->threads) ? incident->threads[0].stack : 0);
    json_begin_array(json, "stack");
    if (stack.depth > MOST_FRAMES)
        json_put_string(json, NULL, CUT_MARK);
    for (size_t i = stack.depth - MIN(stack.depth, MOST_FRAMES); i < stack.depth; i++) {
        AUTO_FREE char *label = frame_label(profile, profile_frame(profile, stack.frames[i]));
        json_put_string(json, NULL, label);
    }
    json_end(json);
}

static void put_incident(struct json *json, const struct profile *profile,
                         const struct incident *incident)
{
    AUTO_FREE char *headline = incident_headline(profile, incident);
    json_begin_object(json, NULL);
    put_moment(json, "time", incident->time_unix);
    json_put_string(json, "kind", incident_kind_name(incident->kind));
    json_put_string(json, "headline", headline);
    put_moment(json, "length", incident->kind == INCIDENT_STALL ? incident->stall.length : 0);
    put_labels(json, profile, incident->origin);
    put_stack(json, profile, incident);
    json_end(json);
}

void explore_put_incidents(struct json *json, const struct stored *stored)
{
    const struct incident *all = stored->coverage.incidents;
    size_t unlisted = array_length(all) - MIN(array_length(all), MOST_INCIDENTS);
    json_begin_array(json, "incidents");
    for (size_t i = unlisted; i < array_length(all); i++)
        put_incident(json, stored->profile, &all[i]);
    json_end(json);
    json_put_uint(json, "leftOut",
                  unlisted + incident_log_left_out(profile_incidents(stored->profile)));
}
