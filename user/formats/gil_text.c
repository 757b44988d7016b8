/* The GIL report for people: the threads, the code on each side of each GIL, and a verdict. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/gil_report.h"
#include "profile/names.h"

#define THREADS_SHOWN 40
#define GILS_SHOWN 8
#define LINES_SHOWN 5
#define CALLERS_SHOWN 2
#define LEAST_SHARE_SHOWN 0.005

static struct number_text spell_wait(const struct histogram *waits, unsigned percent)
{
    uint64_t nanoseconds = histogram_percentile(waits, percent);
    double milliseconds = (double)nanoseconds / MILLISECOND;
    struct number_text spelled = {"-"};
    if (nanoseconds >= SECOND)
        return spell_seconds(nanoseconds);
    if (waits->count)
        snprintf(spelled.text, sizeof(spelled.text), "%.*fms", milliseconds < 10 ? 2 : 1,
                 milliseconds);
    return spelled;
}

static void put_time(uint64_t time, uint64_t whole, FILE *out)
{
    fprintf(out, " %8s %5.1f%%", spell_seconds(time).text, 100 * (double)time / (double)whole);
}

static void put_thread(const struct gil_findings *findings, const struct gil_thread *thread,
                       FILE *out)
{
    uint64_t whole = thread->held + thread->waited + thread->released;
    if (findings->several_processes)
        fprintf(out, "%7" PRIu32 " ", thread->pid);
    fprintf(out, "%7" PRIu32, thread->tid);
    put_time(thread->held, whole, out);
    put_time(thread->waited, whole, out);
    put_time(thread->released, whole, out);
    const struct histogram *waits = &thread->waits;
    if (findings->timed)
        fprintf(out, " %7s %7s %7s %7s", spell_count(waits->count).text, spell_wait(waits, 50).text,
                spell_wait(waits, 99).text, spell_wait(waits, 100).text);
    fputs("  ", out);
    text_put_printable(thread->name ? profile_string(findings->profile, thread->name) : "-", out);
    if (thread->gil > 1)
        fprintf(out, " (interpreter %" PRIu32 ")", thread->gil - 1);
    fputc('\n', out);
}

static void put_threads(const struct gil_findings *findings, FILE *out)
{
    fprintf(out, "%s%7s %15s %15s %15s", findings->several_processes ? "    PID " : "", "TID",
            "HELD", "WAITED", "RELEASED");
    if (findings->timed)
        fprintf(out, " %7s %7s %7s %7s", "WAITS", "MEDIAN", "P99", "MAX");
    fputs("  THREAD\n", out);
    size_t count = array_length(findings->threads);
    for (size_t i = 0; i < MIN(count, THREADS_SHOWN); i++)
        put_thread(findings, findings->threads[i], out);
    if (count > THREADS_SHOWN)
        fprintf(out, "and %zu more that waited no longer; --json has them all\n",
                count - THREADS_SHOWN);
    fputs(findings->timed
              ? "\nWaits are timed from scheduler events. Held and released, and all stacks, are "
                "sampled.\n"
              : "\nEvery figure is sampled. The number and lengths of waits are missing: timing "
                "them needs BPF.\n",
          out);
}

static void put_frame(const struct gil_findings *findings, frame_id frame, FILE *out)
{
    AUTO_FREE char *label = frame_label(findings->profile, profile_frame(findings->profile, frame));
    text_put_printable(label, out);
}

static void put_line(const struct gil_findings *findings, const struct gil_line *line, FILE *out)
{
    struct stack stack = profile_stack(findings->profile, line->heaviest.stack);
    if (line->depth < stack.depth)
        fputs("[gc] in ", out);
    put_frame(findings, stack.frames[line->depth - 1], out);
}

static void put_lines(const struct gil_findings *findings, const struct gil_account *account,
                      const char *title, const struct gil_stack *stacks, FILE *out)
{
    AUTO_ARRAY struct gil_line *lines = gil_lines(findings->profile, stacks, account);
    fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < MIN(array_length(lines), LINES_SHOWN); i++) {
        const struct gil_line *line = &lines[i];
        if (i && (double)line->waited < LEAST_SHARE_SHOWN * (double)account->waited)
            break;
        put_time(line->waited, account->waited, out);
        fputs("  ", out);
        put_line(findings, line, out);
        struct stack stack = profile_stack(findings->profile, line->heaviest.stack);
        for (size_t up = 1; up <= CALLERS_SHOWN && up < line->depth; up++) {
            fputs(" < ", out);
            put_frame(findings, stack.frames[line->depth - 1 - up], out);
        }
        fputc('\n', out);
    }
}

static void put_verdict(const struct gil_findings *findings, const struct gil_account *account,
                        FILE *out)
{
    static const char *const openings[] = {
        [VERDICT_FREE] = "not GIL-bound",
        [VERDICT_CONTENDED] = "not GIL-bound, but its threads do contend",
        [VERDICT_BOUND] = "GIL-bound",
    };
    enum gil_verdict verdict = gil_verdict(account);
    const char *subject = findings->several_interpreters ? "interpreter" : "process";
    if (verdict == VERDICT_NO_GIL) {
        fputs("\nThis process has no GIL: it is a free-threaded build, with the GIL off.\n", out);
        return;
    }
    fprintf(out,
            "\nThis %s is %s. The GIL was held %.0f%% of the time,\n"
            "some thread waited for it %.0f%% of the time, and %.1f were waiting on average.\n",
            subject, openings[verdict], 100 * MIN(gil_share(account, account->held), 1),
            100 * MIN(gil_share(account, account->contended), 1),
            gil_share(account, account->waited));
    struct gil_line suspect;
    if (verdict != VERDICT_FREE && gil_first_suspect(findings, account, &suspect)) {
        fputs("Look first at ", out);
        put_line(findings, &suspect, out);
        fprintf(out, ", which held it for %.0f%% of the waiting.\n",
                100 * (double)suspect.waited / (double)account->waited);
    }
    if (verdict == VERDICT_FREE && gil_is_seldom_free(account))
        fputs("It is seldom free, though, so more threads would not run more Python.\n", out);
}

static void put_service(const struct gil_findings *findings, const struct gil_account *account,
                        FILE *out)
{
    struct labels labels = profile_labels(findings->profile, account->labels);
    for (size_t i = 0; i < labels.count; i++) {
        if (!text_equal(profile_string(findings->profile, labels.items[i].key), "service"))
            continue;
        fputs(" (", out);
        text_put_printable(profile_string(findings->profile, labels.items[i].value), out);
        fputc(')', out);
    }
}

static void put_account(const struct gil_findings *findings, const struct gil_account *account,
                        FILE *out)
{
    if (array_length(findings->accounts) > 1) {
        fprintf(out, "\n== Process %" PRIu32, account->pid);
        put_service(findings, account, out);
        if (findings->several_interpreters && account->gil)
            fprintf(out, ", interpreter %" PRIu32, account->gil - 1);
        fprintf(out, ", for %s\n", spell_seconds(account->last - account->first).text);
    }
    if (account->waited) {
        put_lines(findings, account, "Where threads waited:", findings->waiters, out);
        put_lines(findings, account, "What held the GIL meanwhile:", findings->holders, out);
    }
    put_verdict(findings, account, out);
}

void write_gil_text(const struct gil_findings *findings, FILE *out)
{
    size_t count = array_length(findings->accounts);
    if (!count) {
        fputs("No Python thread was seen.\n", out);
        return;
    }
    put_threads(findings, out);
    for (size_t i = 0; i < MIN(count, GILS_SHOWN); i++)
        put_account(findings, findings->accounts[i], out);
    if (count > GILS_SHOWN)
        fprintf(out, "\n%zu more GILs were no more contended; --json has them all.\n",
                count - GILS_SHOWN);
}
