/* The GIL report as JSON, with one thread, GIL or stack to a line. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "formats/gil_report.h"
#include "profile/names.h"

static const char *const verdict_names[] = {
    [VERDICT_NO_SAMPLES] = "no_samples", [VERDICT_NO_GIL] = "no_gil",
    [VERDICT_FREE] = "not_gil_bound",    [VERDICT_CONTENDED] = "contended",
    [VERDICT_BOUND] = "gil_bound",
};

static void put_seconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    fprintf(json_value(json, key), "%" PRIu64 ".%06" PRIu64, nanoseconds / SECOND,
            nanoseconds % SECOND / MICROSECOND);
}

static void begin_item(struct json *json, uint32_t pid, uint32_t gil)
{
    json_begin_object(json, NULL);
    json_put_uint(json, "pid", pid);
    if (gil)
        json_put_uint(json, "interpreter", gil - 1);
    else
        json_put_null(json, "interpreter");
}

static void put_waits(struct json *json, const struct histogram *waits, bool timed)
{
    if (timed)
        json_put_uint(json, "waits", waits->count);
    else
        json_put_null(json, "waits");
    if (waits->count) {
        put_seconds(json, "wait_median_s", histogram_percentile(waits, 50));
        put_seconds(json, "wait_p99_s", histogram_percentile(waits, 99));
        put_seconds(json, "wait_max_s", waits->most);
    } else {
        json_put_null(json, "wait_median_s");
        json_put_null(json, "wait_p99_s");
        json_put_null(json, "wait_max_s");
    }
}

static void put_threads(struct json *json, const struct gil_findings *findings)
{
    json_begin_array(json, "threads");
    array_each(each, findings->threads) {
        const struct gil_thread *thread = *each;
        begin_item(json, thread->pid, thread->gil);
        json_put_uint(json, "tid", thread->tid);
        json_put_string(json, "name",
                        thread->name ? profile_string(findings->profile, thread->name) : NULL);
        put_seconds(json, "held_s", thread->held);
        put_seconds(json, "waited_s", thread->waited);
        put_seconds(json, "released_s", thread->released);
        put_waits(json, &thread->waits, findings->timed);
        json_end(json);
    }
    json_end(json);
}

static void put_gils(struct json *json, const struct gil_findings *findings)
{
    json_begin_array(json, "gils");
    array_each(each, findings->accounts) {
        const struct gil_account *account = *each;
        begin_item(json, account->pid, account->gil);
        put_seconds(json, "seconds", account->last - account->first);
        put_seconds(json, "held_s", account->held);
        put_seconds(json, "contended_s", account->contended);
        put_seconds(json, "waited_s", account->waited);
        json_put_string(json, "verdict", verdict_names[gil_verdict(account)]);
        json_end(json);
    }
    json_end(json);
}

static void put_stacks(struct json *json, const char *key, const struct profile *profile,
                       const struct gil_stack *stacks)
{
    json_begin_array(json, key);
    array_each(each, stacks) {
        begin_item(json, each->account->pid, each->account->gil);
        put_seconds(json, "seconds", each->waited);
        json_begin_array(json, "stack");
        struct stack stack = profile_stack(profile, each->stack);
        for (size_t i = 0; i < stack.depth; i++) {
            AUTO_FREE char *label = frame_label(profile, profile_frame(profile, stack.frames[i]));
            json_put_string(json, NULL, label);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
}

void write_gil_json(const struct gil_findings *findings, FILE *out)
{
    const struct profile *profile = findings->profile;
    const struct profile_info *info = profile_info(profile);
    struct json json = {.out = out, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_put_string(&json, "sampler", profile_string(profile, info->sampler));
    json_put_uint(&json, "rate", info->rate);
    put_seconds(&json, "seconds", info->duration);
    json_put_uint(&json, "lost", losses_lost(&info->losses));
    json_put_string(&json, "verdict",
                    verdict_names[gil_verdict(findings->accounts ? findings->accounts[0] : NULL)]);
    put_gils(&json, findings);
    put_threads(&json, findings);
    put_stacks(&json, "holders", profile, findings->holders);
    put_stacks(&json, "waiters", profile, findings->waiters);
    json_end(&json);
}
