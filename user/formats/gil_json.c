/* The GIL report as JSON, with one thread, GIL or stack to a line. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "formats/escape.h"
#include "formats/gil_report.h"
#include "profile/names.h"

static const char *const verdict_names[] = {
    [VERDICT_NO_SAMPLES] = "no_samples", [VERDICT_NO_GIL] = "no_gil",
    [VERDICT_FREE] = "not_gil_bound",    [VERDICT_CONTENDED] = "contended",
    [VERDICT_BOUND] = "gil_bound",
};

static void put_seconds(const char *key, uint64_t nanoseconds, FILE *out)
{
    fprintf(out, ", \"%s\": %" PRIu64 ".%06" PRIu64, key, nanoseconds / SECOND,
            nanoseconds % SECOND / MICROSECOND);
}

static void begin_item(bool is_first, uint32_t pid, uint32_t gil, FILE *out)
{
    fprintf(out, "%s\n    {\"pid\": %" PRIu32 ", \"interpreter\": ", is_first ? "" : ",", pid);
    if (gil)
        fprintf(out, "%" PRIu32, gil - 1);
    else
        fputs("null", out);
}

static void put_waits(const struct gil_findings *findings, const struct histogram *waits, FILE *out)
{
    if (findings->timed)
        fprintf(out, ", \"waits\": %" PRIu64, waits->count);
    else
        fputs(", \"waits\": null", out);
    if (!waits->count) {
        fputs(", \"wait_median_s\": null, \"wait_p99_s\": null, \"wait_max_s\": null", out);
        return;
    }
    put_seconds("wait_median_s", histogram_percentile(waits, 50), out);
    put_seconds("wait_p99_s", histogram_percentile(waits, 99), out);
    put_seconds("wait_max_s", waits->most, out);
}

static void put_threads(const struct gil_findings *findings, FILE *out)
{
    fputs(",\n  \"threads\": [", out);
    array_each(each, findings->threads) {
        const struct gil_thread *thread = *each;
        begin_item(each == findings->threads, thread->pid, thread->gil, out);
        fprintf(out, ", \"tid\": %" PRIu32 ", \"name\": ", thread->tid);
        if (thread->name)
            put_json_string(profile_string(findings->profile, thread->name), out);
        else
            fputs("null", out);
        put_seconds("held_s", thread->held, out);
        put_seconds("waited_s", thread->waited, out);
        put_seconds("released_s", thread->released, out);
        put_waits(findings, &thread->waits, out);
        fputc('}', out);
    }
    fputs("\n  ]", out);
}

static void put_gils(const struct gil_findings *findings, FILE *out)
{
    fputs(",\n  \"gils\": [", out);
    array_each(each, findings->accounts) {
        const struct gil_account *account = *each;
        begin_item(each == findings->accounts, account->pid, account->gil, out);
        put_seconds("seconds", account->last - account->first, out);
        put_seconds("held_s", account->held, out);
        put_seconds("contended_s", account->contended, out);
        put_seconds("waited_s", account->waited, out);
        fprintf(out, ", \"verdict\": \"%s\"}", verdict_names[gil_verdict(account)]);
    }
    fputs("\n  ]", out);
}

static void put_stacks(const struct profile *profile, const char *key,
                       const struct gil_stack *stacks, FILE *out)
{
    fprintf(out, ",\n  \"%s\": [", key);
    array_each(each, stacks) {
        begin_item(each == stacks, each->account->pid, each->account->gil, out);
        put_seconds("seconds", each->waited, out);
        fputs(", \"stack\": [", out);
        struct stack stack = profile_stack(profile, each->stack);
        for (size_t i = 0; i < stack.depth; i++) {
            AUTO_FREE char *label = frame_label(profile, profile_frame(profile, stack.frames[i]));
            fputs(i ? ", " : "", out);
            put_json_string(label, out);
        }
        fputs("]}", out);
    }
    fputs("\n  ]", out);
}

void write_gil_json(const struct gil_findings *findings, FILE *out)
{
    const struct profile *profile = findings->profile;
    const struct profile_info *info = profile_info(profile);
    fprintf(out, "{\n  \"sampler\": \"%s\", \"rate\": %" PRIu32,
            profile_string(profile, info->sampler), info->rate);
    put_seconds("seconds", info->duration, out);
    fprintf(out, ", \"lost\": %" PRIu64 ",\n  \"verdict\": \"%s\"", losses_lost(&info->losses),
            verdict_names[gil_verdict(findings->accounts ? findings->accounts[0] : NULL)]);
    put_gils(findings, out);
    put_threads(findings, out);
    put_stacks(profile, "holders", findings->holders, out);
    put_stacks(profile, "waiters", findings->waiters, out);
    fputs("\n}\n", out);
}
