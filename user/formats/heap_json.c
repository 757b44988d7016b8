#include <inttypes.h>

#include "analysis/costs.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/util.h"
#include "formats/heap_report.h"
#include "formats/heap_verdict.h"

/* Without a limit, a path must hold this much, or have changed by as much. */
#define LEAST_BYTES 1024

static void put_signed(struct json *json, const char *key, int64_t number)
{
    fprintf(json_value(json, key), "%" PRId64, number);
}

static void put_sizes(struct json *json, const struct heap_tally *tally, struct census_sum sum,
                      struct heap_change growth)
{
    json_put_uint(json, "count", sum.count);
    json_put_uint(json, "bytes", sum.bytes);
    if (!tally->intervals)
        return;
    put_signed(json, "growth", growth.bytes);
    put_signed(json, "count_growth", growth.count);
}

static void put_parts(struct json *json, const struct rss *rss)
{
    json_begin_object(json, "rss_parts");
    for (size_t part = 0; part < RSS_PARTS; part++)
        json_put_uint(json, rss_part_key(part), rss->parts[part]);
    json_end(json);
}

static void put_process(struct json *json, const struct heap_tally *tally,
                        const struct heap_process *process)
{
    const struct heap_figures *first = &process->first, *last = &process->last;
    json_begin_object(json, NULL);
    json_put_uint(json, "pid", process->pid);
    json_put_nonzero(json, "parent", process->parent);
    json_put_string(json, "python", process->python);
    json_put_uint(json, "looks", process->looks);
    json_put_bool(json, "gone", process->has_gone);
    json_put_uint(json, "rss", last->rss.total);
    json_put_nonzero(json, "pss", last->pss);
    json_put_nonzero(json, "private", last->private_size);
    json_put_uint(json, "swapped", last->rss.swapped);
    json_put_uint(json, "shared", last->rss.shared);
    json_put_uint(json, "pools_in_use", last->rss.pools_in_use);
    json_put_uint(json, "malloc_in_use", last->rss.malloc_in_use);
    json_put_uint(json, "malloc_free", last->rss.malloc_free);
    json_put_uint(json, "malloc_unsure", last->rss.unsure);
    put_parts(json, &last->rss);
    put_sizes(json, tally, last->objects,
              (struct heap_change){size_change(first->objects.count, last->objects.count),
                                   size_change(first->objects.bytes, last->objects.bytes)});
    json_end(json);
}

static void put_processes(struct json *json, const struct heap_tally *tally)
{
    uint64_t changed = 0, unread = 0;
    json_begin_array(json, "processes");
    array_each(process, tally->processes) {
        put_process(json, tally, process);
        changed += process->changed;
        unread += process->unread;
    }
    json_end(json);
    json_put_uint(json, "changed", changed);
    json_put_uint(json, "unread", unread);
}

static void put_types(struct json *json, const struct heap_report *report)
{
    AUTO_ARRAY const struct heap_type **types = heap_types_in_order(report->tally);
    json_begin_array(json, "types");
    for (size_t i = 0; i < MIN(array_length(types), report->limit ?: ALL_ROWS); i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "type", types[i]->name);
        put_sizes(json, report->tally, types[i]->sum, types[i]->growth);
        json_end(json);
    }
    json_end(json);
}

static void put_steps(struct json *json, const struct heap_tally *tally, uint32_t index)
{
    AUTO_ARRAY uint32_t *steps = heap_path_steps(tally, index);
    json_begin_array(json, "path");
    array_each(step, steps)
        json_put_string(json, NULL, tally->paths[*step].name);
    json_end(json);
}

/* Of a path and its parent that tie, the longer says more. */
static int compare_paths(const void *left, const void *right)
{
    const struct heap_path *a = *(const struct heap_path *const *)left,
                           *b = *(const struct heap_path *const *)right;
    bool both_changed = a->growth.bytes && b->growth.bytes;
    return COMPARE(b->growth.bytes, a->growth.bytes)
               ?: (both_changed ? 0 : COMPARE(b->held.bytes, a->held.bytes)) ?: COMPARE(b, a);
}

static const struct heap_path **list_paths(const struct heap_report *report)
{
    const struct heap_path **paths = NULL;
    array_each(path, report->tally->paths) {
        bool is_small = path->held.bytes < LEAST_BYTES && llabs(path->growth.bytes) < LEAST_BYTES;
        if (path->step != STEP_TOP && (report->limit || !is_small))
            array_push(paths, path);
    }
    array_sort(paths, compare_paths);
    return paths;
}

static void put_paths(struct json *json, const struct heap_report *report)
{
    const struct heap_tally *tally = report->tally;
    AUTO_ARRAY const struct heap_path **paths = list_paths(report);
    size_t shown = MIN(array_length(paths), report->limit ?: ALL_ROWS);
    json_put_uint(json, "paths_left_out", array_length(tally->paths) - 1 - shown);
    json_begin_array(json, "paths");
    for (size_t i = 0; i < shown; i++) {
        const struct heap_path *path = paths[i];
        json_begin_object(json, NULL);
        put_steps(json, tally, path - tally->paths);
        put_sizes(json, tally, path->held, path->growth);
        json_put_string(json, "type", path->type);
        json_put_uint(json, "type_count", path->type_count);
        json_put_uint(json, "own_count", path->own.count);
        json_put_uint(json, "own_bytes", path->own.bytes);
        json_put_uint(json, "shared_bytes", path->shared_bytes);
        json_put_uint(json, "changed", path->changed);
        json_end(json);
    }
    json_end(json);
}

static void put_holders(struct json *json, const struct heap_report *report)
{
    static const char *const trends[] = {[TREND_TEMPORARY] = "temporary",
                                         [TREND_MOVED] = "moved",
                                         [TREND_ONE_STEP] = "step",
                                         [TREND_STEADY] = "steady"};
    json_begin_array(json, "holders");
    array_each(holder, report->growth->holders) {
        json_begin_object(json, NULL);
        put_steps(json, report->tally, holder->path);
        put_sizes(json, report->tally, report->tally->paths[holder->path].held, holder->growth);
        json_put_string(json, "trend", trends[holder->trend]);
        json_end(json);
    }
    json_end(json);
}

static void put_growth(struct json *json, const struct heap_report *report)
{
    static const char *const kinds[] = {
        [HEAP_UNKNOWN] = "unknown",     [HEAP_STEADY] = "none",         [HEAP_HOLDER] = "holder",
        [HEAP_TEMPORARY] = "temporary", [HEAP_SCATTERED] = "scattered", [HEAP_OUTSIDE] = "outside",
        [HEAP_COPIED] = "copied"};
    const struct heap_growth *growth = report->growth;
    AUTO_FREE char *text = heap_verdict_spell(report->tally, growth);
    json_put_string(json, "verdict", kinds[growth->verdict]);
    json_put_string(json, "verdict_text", text);
    if (!report->tally->intervals)
        return;
    fprintf(json_value(json, "seconds"), "%.3f", (double)report->tally->elapsed / SECOND);
    put_signed(json, "rss_growth", growth->rss);
    json_begin_object(json, "rss_parts_growth");
    for (size_t part = 0; part < RSS_PARTS; part++)
        put_signed(json, rss_part_key(part), growth->parts[part]);
    json_end(json);
    put_holders(json, report);
}

void write_heap_json(const struct heap_report *report, FILE *out)
{
    const struct heap_tally *tally = report->tally;
    struct json json = {.out = out, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_put_uint(&json, "pid", tally->processes->pid);
    json_put_uint(&json, "rss", heap_tally_resident(tally));
    if (array_length(tally->processes) == 1)
        put_parts(&json, &tally->processes->last.rss);
    put_sizes(&json, tally, tally->paths->held, tally->paths->growth);
    json_put_string(&json, "partial", tally->cut_short);
    json_put_bool(&json, "unrooted_unsure", tally->is_unrooted_unsure);
    put_processes(&json, tally);
    if (tally->wants_growth)
        put_growth(&json, report);
    put_types(&json, report);
    put_paths(&json, report);
    json_end(&json);
}
