#include "cli/options.h"

#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <strings.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "cpython/layout.h"
#include "profile/labels.h"
#include "sampler/options.h"
#include "store/dates.h"
#include "store/selection.h"
#include "targets/filter.h"

/* Commands that sample over time, and those that take a TARGET. */
#define SAMPLING (FOR_RECORD | FOR_TOP | FOR_GIL | FOR_SERVE | FOR_WATCH)
#define TARGETED (SAMPLING | FOR_DUMP)
#define READING (FOR_REPORT | FOR_DIFF | FOR_SERVE)
#define TABLES (FOR_RECORD | FOR_REPORT | FOR_DIFF)
#define EVERY (~0U)

char *value_choices(const struct value_kind *kind)
{
    char *list = xstrdup(kind->choice(0));
    for (size_t i = 1; kind->choice(i); i++) {
        AUTO_FREE char *shorter = list;
        list = xasprintf("%s%s%s", shorter, kind->choice(i + 1) ? ", " : " or ", kind->choice(i));
    }
    return list;
}

static bool refuse_choice(const struct value_kind *kind, const char *text, struct error *err)
{
    AUTO_FREE char *choices = value_choices(kind);
    error_set(err, "'%s' is unknown", text);
    return error_remedy(err, "choose %s", choices);
}

bool value_parse(const struct value_kind *kind, void *field, const char *text, struct error *err)
{
    if (kind->parse)
        return kind->parse(field, text, err);
    for (unsigned i = 0; kind->choice(i); i++) {
        if (strcasecmp(text, kind->choice(i)) == 0) {
            *(unsigned *)field = kind->first + i;
            return true;
        }
    }
    return refuse_choice(kind, text, err);
}

static bool parse_switch(void *field, UNUSED const char *text, UNUSED struct error *err)
{
    *(bool *)field = true;
    return true;
}

static bool parse_count(void *field, UNUSED const char *text, UNUSED struct error *err)
{
    ++*(int *)field;
    return true;
}

static bool parse_text(void *field, const char *text, struct error *err)
{
    *(const char **)field = text;
    return *text || error_set(err, "the value is empty");
}

static bool parse_text_list(void *field, const char *text, struct error *err)
{
    const char ***list = field;
    return parse_text(array_extend(*list, 1), text, err);
}

static bool parse_pattern(void *field, const char *text, struct error *err)
{
    return pattern_check(text, err) && parse_text(field, text, err);
}

static bool parse_pattern_list(void *field, const char *text, struct error *err)
{
    return pattern_check(text, err) && parse_text_list(field, text, err);
}

static bool parse_label_list(void *field, const char *text, struct error *err)
{
    size_t key_length = strspn(text, LABEL_KEY_CHARACTERS);
    if (!key_length || text[key_length] != '=' || !text[key_length + 1]) {
        error_set(err, "'%s' is not a label", text);
        return error_remedy(err, "write KEY=VALUE, with letters, digits, '_' and '.' in the key");
    }
    AUTO_FREE char *key = xasprintf("%.*s", (int)key_length, text);
    return label_key_check(key, err) && parse_text_list(field, text, err);
}

static bool parse_pid_list(void *field, const char *text, struct error *err)
{
    pid_t **pids = field;
    uint64_t pid;
    if (!parse_number(text, &pid) || !pid || pid > INT_MAX) {
        error_set(err, "'%s' is not a process id", text);
        return error_remedy(err, "give one positive number, in decimal or 0x hex, for each -p");
    }
    array_push(*pids, (pid_t)pid);
    return true;
}

static bool parse_up_to(uint32_t most, uint32_t *field, const char *text, struct error *err)
{
    uint64_t number;
    if (!parse_number(text, &number) || !number || number > most) {
        error_set(err, "'%s' is not allowed", text);
        return error_remedy(err, "give a whole number from 1 to %u", most);
    }
    *field = number;
    return true;
}

static bool parse_positive(void *field, const char *text, struct error *err)
{
    return parse_up_to(INT_MAX, field, text, err);
}

static bool parse_row_limit(void *field, const char *text, struct error *err)
{
    *(uint32_t *)field = ALL_ROWS;
    return text_equal(text, "all") || parse_positive(field, text, err) ||
           error_remedy(err, "give a whole number from 1, or all");
}

static bool parse_rate(void *field, const char *text, struct error *err)
{
    return parse_up_to(RATE_MAX, field, text, err);
}

static bool parse_positive_duration(void *field, const char *text, struct error *err)
{
    return parse_duration(text, field, err) &&
           (*(uint64_t *)field || error_set(err, "the time must be more than 0"));
}

static bool parse_limit(void *field, const char *text, struct error *err)
{
    if (!text_equal(text, "unlimited"))
        return parse_duration(text, field, err) ||
               error_remedy(err, "write it like 30, 0.5, 90s, 5m, 2h or unlimited");
    *(uint64_t *)field = NEVER;
    return true;
}

/* For limits that delete: "7" taken as seconds, or "500" as bytes, would empty a store. */
static bool require_unit(const char *text, const char *example, struct error *err)
{
    if (isalpha((unsigned char)text[strlen(text) - 1]))
        return true;
    error_set(err, "'%s' has no unit", text);
    return error_remedy(err, "write it like %s", example);
}

static bool parse_age(void *field, const char *text, struct error *err)
{
    return parse_positive_duration(field, text, err) && require_unit(text, "12h or 7d", err);
}

/* "100" taken as seconds would report nothing, and seem to say that all is well. */
static bool parse_stall(void *field, const char *text, struct error *err)
{
    return parse_positive_duration(field, text, err) &&
           (*(uint64_t *)field < 10 * SECOND || require_unit(text, "100ms or 30s", err));
}

static bool parse_bytes(void *field, const char *text, struct error *err)
{
    return parse_size(text, field, err) &&
           (*(uint64_t *)field || error_set(err, "the size must be more than 0")) &&
           require_unit(text, "500M or 1G", err);
}

static bool parse_moment(void *field, const char *text, struct error *err)
{
    uint64_t *moment = field;
    if (!date_parse(text, clock_unix(), moment, err))
        return error_prefix(err, "'%s'", text);
    *moment = MAX(*moment, 1);
    return true;
}

static bool parse_condition(void *field, const char *text, struct error *err)
{
    return conditions_parse(field, text, err);
}

static bool parse_percent(void *field, const char *text, struct error *err)
{
    char *end;
    double percent = strtod(text, &end);
    *(double *)field = fmax(percent, DBL_MIN);
    if (end != text && (!*end || text_equal(end, "%")) && isfinite(percent) && percent >= 0)
        return true;
    error_set(err, "'%s' is not a percentage", text);
    return error_remedy(err, "write it like 5 or 2.5");
}

static const char *format_choice(size_t index)
{
    return format_at(index) ? format_at(index)->name : NULL;
}

static const char *stored_format_choice(size_t index)
{
    for (size_t i = 0; format_at(i); i++)
        if (!format_at(i)->live_only && index-- == 0)
            return format_at(i)->name;
    return NULL;
}

static const char *totals_format_choice(size_t index)
{
    for (size_t i = 0; format_at(i); i++)
        if (!format_at(i)->timeline && index-- == 0)
            return format_at(i)->name;
    return NULL;
}

static bool parse_format(void *field, const char *text, struct error *err)
{
    *(const struct format **)field = format_named(text);
    return format_named(text) ||
           refuse_choice(&(struct value_kind){.choice = format_choice}, text, err);
}

static const char *diff_format_choice(size_t index)
{
    return diff_format_at(index) ? diff_format_at(index)->name : NULL;
}

static bool parse_diff_format(void *field, const char *text, struct error *err)
{
    unsigned index = 0;
    bool known = value_parse(&(struct value_kind){.choice = diff_format_choice}, &index, text, err);
    *(const struct diff_format **)field = diff_format_at(index);
    return known;
}

static const char *per_choice(size_t index)
{
    return (const char *[]){"run", "second", NULL}[index];
}

static const char *rows_choice(size_t index)
{
    return (const char *[]){"function", "line", "library", "import", NULL}[index];
}

static const char *order_choice(size_t index)
{
    return (const char *[]){"own", "total", NULL}[index];
}

static const char *sampler_choice(size_t index)
{
    static const char *const names[] = {
        [SAMPLER_AUTO] = "auto", [SAMPLER_BPF] = "bpf", [SAMPLER_POLL] = "poll"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static bool parse_python_version(void *field, const char *text, struct error *err)
{
    struct py_layout layout;
    return py_version_parse(field, text, err) && py_layout_load(&layout, field, err);
}

/* The kinds of value, under the type of their field. */

/* bool */
const struct value_kind switch_value = {.parse = parse_switch, .repeats = true};
/* int: how often a switch was given */
static const struct value_kind count_value = {.parse = parse_count, .repeats = true};
/* const char * */
const struct value_kind text_value = {.parse = parse_text};
static const struct value_kind pattern_value = {.parse = parse_pattern};
/* Arrays: of const char *, of pid_t, and of struct condition, which owns its key */
static const struct value_kind text_list_value = {.parse = parse_text_list, .repeats = true};
static const struct value_kind pattern_list_value = {.parse = parse_pattern_list, .repeats = true};
static const struct value_kind label_list_value = {.parse = parse_label_list, .repeats = true};
const struct value_kind pid_list_value = {.parse = parse_pid_list, .repeats = true};
static const struct value_kind condition_list_value = {.parse = parse_condition, .repeats = true};
/* uint32_t, above 0 */
static const struct value_kind positive_value = {.parse = parse_positive};
static const struct value_kind row_limit_value = {.parse = parse_row_limit};
static const struct value_kind rate_value = {.parse = parse_rate};
/* uint64_t nanoseconds, above 0: a span, two that may need a unit, and a time since 1970 */
static const struct value_kind duration_value = {.parse = parse_positive_duration};
static const struct value_kind stall_value = {.parse = parse_stall};
static const struct value_kind age_value = {.parse = parse_age};
static const struct value_kind moment_value = {.parse = parse_moment};
/* uint64_t nanoseconds, or NEVER */
static const struct value_kind limit_value = {.parse = parse_limit};
/* uint64_t bytes, above 0, with a unit */
static const struct value_kind size_value = {.parse = parse_bytes};
/* double, above 0 even for "0" */
static const struct value_kind percent_value = {.parse = parse_percent};
/* const struct format *: offering all, those for `report`, and those without a timeline */
static const struct value_kind format_value = {.parse = parse_format, .choice = format_choice};
static const struct value_kind stored_format_value = {.parse = parse_format,
                                                      .choice = stored_format_choice};
static const struct value_kind totals_format_value = {.parse = parse_format,
                                                      .choice = totals_format_choice};
/* const struct diff_format * */
static const struct value_kind diff_format_value = {.parse = parse_diff_format,
                                                    .choice = diff_format_choice};
/* Enums: table_rows, table_order, compare_per, top_view and sampler_choice */
static const struct value_kind rows_value = {.choice = rows_choice};
static const struct value_kind order_value = {.choice = order_choice, .first = ORDER_OWN};
static const struct value_kind per_value = {.choice = per_choice, .first = PER_RUN};
static const struct value_kind top_view_value = {.choice = top_view_name};
static const struct value_kind sampler_value = {.choice = sampler_choice};
/* struct py_version */
const struct value_kind python_version_value = {.parse = parse_python_version};

/* In the order of the help. */
const struct option_spec option_table[] = {
    {"pid", 'p', TARGETED | FOR_DOCTOR | FOR_HEAP, "PID", &pid_list_value,
     FIELD(session.targets.pids), "A running process; may be repeated"},
    {"subprocesses", 's', TARGETED, NULL, &switch_value, FIELD(session.targets.subprocesses),
     "Include all descendants, Python or not"},
    {"subprocesses", 's', FOR_HEAP, NULL, &switch_value, FIELD(session.targets.subprocesses),
     "Include all descendants, such as a pool's workers"},
    {"all", 0, TARGETED | FOR_PS, NULL, &switch_value, FIELD(session.targets.all),
     "Every Python process that pybpf can see"},
    {"cgroup", 0, TARGETED | FOR_PS, "PATH", &text_value, FIELD(session.targets.cgroup),
     "Those in this cgroup or below it"},
    {"container", 0, TARGETED | FOR_PS, "ID", &text_value, FIELD(session.targets.container),
     "Those in the container whose id starts so"},
    {"match", 0, TARGETED | FOR_PS, "REGEX", &pattern_value, FIELD(session.targets.match),
     "Those whose command line matches"},
    {"core", 'c', FOR_DUMP | FOR_HEAP, "FILE", &text_value, FIELD(core),
     "A core file, in place of a process"},
    {"python-version", 0, TARGETED | FOR_DOCTOR | FOR_HEAP, "X.Y", &python_version_value,
     FIELD(session.targets.python_version), "The target's Python, when detection fails"},

    {"output", 'o', FOR_RECORD | FOR_GIL | FOR_REPORT | FOR_DIFF, "FILE", &text_value,
     FIELD(output), "Where to write; - is standard output"},
    {"format", 'f', FOR_RECORD | FOR_GIL, "FORMAT", &format_value, FIELD(format),
     "What to write; without it, the ending of -o decides"},
    {"format", 'f', FOR_REPORT, "FORMAT", &stored_format_value, FIELD(format),
     "What to write; without it, the ending of -o decides"},
    {"waiters", 0, FOR_GIL, NULL, &switch_value, FIELD(gil.waiters),
     "Write where threads waited, not what held the GIL meanwhile"},
    {"source", 0, FOR_RECORD | FOR_REPORT, NULL, &switch_value, FIELD(source),
     "Put the sampled source files into an html page"},
    {"from", 0, FOR_SERVE, "SOURCE", &text_list_value, FIELD(from),
     "Explore stores or a server, or show files; may be repeated"},
    {"listen", 0, FOR_SERVE, "ADDR:PORT", &text_value, FIELD(listen),
     "Where to serve; by default a free port of 127.0.0.1"},
    {"format", 'f', FOR_DIFF, "FORMAT", &diff_format_value, FIELD(diff.format),
     "What to write; without it, the ending of -o decides"},
    {"json", 'j', FOR_DUMP | FOR_GIL | FOR_PS | FOR_DIFF | FOR_WATCH, NULL, &switch_value,
     FIELD(json), "Print JSON"},
    {"locals", 'l', FOR_DUMP, NULL, &count_value, FIELD(locals),
     "Show arguments and variables; repeat it for longer values"},
    {"group", 0, FOR_DUMP, NULL, &switch_value, FIELD(group),
     "Print equal stacks once, the most suspect first"},

    {"stall", 0, FOR_WATCH, "TIME", &stall_value, FIELD(session.sampling.stall),
     "The shortest stall of an event loop to report (default 100ms)"},
    {"last", 0, FOR_WATCH, "TIME", &duration_value, FIELD(watch.last),
     "Keep this much profile, and write it at each incident and on SIGUSR2"},
    {"output", 'o', FOR_WATCH, "DIR", &text_value, FIELD(watch.directory), "Where those pages go"},
    {"max-size", 0, FOR_WATCH, "SIZE", &size_value, FIELD(watch.max_size),
     "Give incidents no more pages once they take this much (default 1G)"},
    {"limit", 0, FOR_WATCH, "N", &row_limit_value, FIELD(watch.rows),
     "The most rows of each kind in the closing table, or all (default 20)"},

    {"duration", 'd', FOR_HEAP, "TIME", &duration_value, FIELD(session.duration),
     "Look again after this long, and say what grew: 60, 5m or 2h"},
    {"output", 'o', FOR_HEAP, "FILE", &text_value, FIELD(output),
     "Also save the heap, in bytes, for a browser or for report and diff"},
    {"format", 'f', FOR_HEAP, "FORMAT", &stored_format_value, FIELD(format),
     "How to save it; without it, the ending of -o decides"},
    {"json", 'j', FOR_HEAP, NULL, &switch_value, FIELD(json), "Print JSON"},
    {"limit", 0, FOR_HEAP, "N", &row_limit_value, FIELD(table.limit),
     "The most rows of each table, or all"},

    {"view", 0, FOR_TOP, "VIEW", &top_view_value, FIELD(top.view), "What to show first"},
    {"delay", 0, FOR_TOP, "TIME", &duration_value, FIELD(top.delay),
     "Time between refreshes (default 1)"},
    {"batch", 0, FOR_TOP, "N", &positive_value, FIELD(top.batch), "Print N plain tables and exit"},
    {"output", 'o', FOR_TOP, "FILE", &text_value, FIELD(output),
     "Where to save the profile, on the s key and at exit"},
    {"format", 'f', FOR_TOP, "FORMAT", &totals_format_value, FIELD(format), "How to save it"},

    {"own", 0, TABLES | FOR_TOP, NULL, &switch_value, FIELD(lens.own),
     "Charge libraries' time to their nearest caller in your own code"},
    {"own-code", 0, TABLES | FOR_TOP, "NAME", &text_list_value, FIELD(lens.own_names),
     "As --own, and say which package or folder that is; may be repeated"},
    {"focus", 0, TABLES, "REGEX", &pattern_list_value, FIELD(lens.focus),
     "Keep the stacks that have a matching frame; may be repeated"},
    {"ignore", 0, TABLES, "REGEX", &pattern_list_value, FIELD(lens.ignore),
     "Drop the stacks that have a matching frame; may be repeated"},
    {"skip-idle-threads", 0, TABLES, NULL, &switch_value, FIELD(lens.skip_idle_threads),
     "Drop the waits of threads that have nothing to do"},
    {"by", 0, FOR_RECORD | FOR_REPORT, "ROW", &rows_value, FIELD(table.rows),
     "What a row of the text table sums"},
    {"sort", 0, TABLES | FOR_TOP, "COLUMN", &order_value, FIELD(table.order),
     "What orders a table"},
    {"limit", 0, TABLES | FOR_TOP, "N", &row_limit_value, FIELD(table.limit),
     "The most rows of a table, or all; on a terminal, by default what fits"},

    {"duration", 'd', SAMPLING, "TIME", &limit_value, FIELD(session.duration),
     "How long to sample: 30, 0.5, 90s, 5m, 2h or unlimited"},
    {"duration", 'd', FOR_PS, "TIME", &duration_value, FIELD(session.duration),
     "Look again after this long, and show how each RSS changed"},
    {"rate", 'r', FOR_GIL, "HZ", &rate_value, FIELD(session.sampling.rate),
     "Samples a second, from 1 to 50000 (default 500)"},
    {"rate", 'r', SAMPLING & ~FOR_GIL, "HZ", &rate_value, FIELD(session.sampling.rate),
     "Samples a second, from 1 to 50000 (default 100)"},
    {"max-memory", 0, FOR_RECORD | FOR_GIL | READING, "SIZE", &size_value,
     FIELD(selection.max_memory), "The most for a profile's distinct stacks (default 1G)"},
    {"kill", 0, SAMPLING, NULL, &switch_value, FIELD(session.kill),
     "End a launched command when -d runs out"},
    {"gil", 'g', FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.gil_only), "Keep only the thread that holds the GIL"},
    {"idle", 'i', FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.idle), "Count every thread by the clock, running or not"},
    {"states", 0, FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.states), "As --idle, and say what each waiting thread waits for"},
    {"split-io", 0, FOR_RECORD | FOR_TOP | FOR_SERVE | FOR_WATCH, NULL, &switch_value,
     FIELD(session.sampling.split_io),
     "As --states, and name the peer or file of each wait for I/O"},
    {"thread", 0, FOR_RECORD | FOR_TOP | FOR_SERVE, "ID|NAME", &text_list_value,
     FIELD(session.sampling.threads),
     "Keep only this thread: a tid, an ident or a name; may be repeated"},
    {"label", 0, FOR_RECORD | FOR_SERVE | FOR_WATCH, "KEY=VALUE", &label_list_value,
     FIELD(session.sampling.labels), "Put this label on every sample; may be repeated"},
    {"tasks", 0, FOR_DUMP | FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.tasks), "Suspended asyncio tasks too, and in a dump greenlets"},
    {"endpoints", 0, TARGETED & ~FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.endpoints), "Label each request's route, and each Celery task"},
    {"tests", 0, FOR_RECORD, NULL, &switch_value, FIELD(session.sampling.unwind.tests),
     "Label pytest's node id and phase, in subprocesses too"},
    {"label-from", 0, TARGETED & ~FOR_GIL, "KEY=FUNCTION:PATH", &text_list_value,
     FIELD(session.sampling.unwind.labels_from),
     "Label from a local, as in job=run:args.kind; may be repeated"},

    {"threads", 't', FOR_RECORD | FOR_GIL | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.thread_frames), "Put each stack under its thread's name"},
    {"function", 'F', FOR_RECORD | FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.function_lines),
     "Give each function's first line, not the current one"},
    {"nolineno", 0, FOR_RECORD | FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.no_lines), "Give no line numbers"},
    {"full-filenames", 0, TARGETED, NULL, &switch_value,
     FIELD(session.sampling.unwind.full_filenames), "Do not shorten paths"},
    {"bare-names", 0, TARGETED, NULL, &switch_value, FIELD(session.sampling.unwind.bare_names),
     "Write 'method' in place of 'Class.method'"},
    {"keep-importlib", 0, TARGETED, NULL, &switch_value,
     FIELD(session.sampling.unwind.keep_importlib),
     "Show importlib's frames in place of [import NAME]"},

    {"native", 'n', TARGETED & ~FOR_GIL, NULL, &switch_value, FIELD(session.sampling.unwind.native),
     "Add the frames of C, C++, Rust and Cython code"},
    {"native-all", 0, TARGETED & ~FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.native_all), "As --native, and add threads that run no Python"},
    {"no-workers", 0, SAMPLING & ~FOR_GIL, NULL, &switch_value, FIELD(session.sampling.no_workers),
     "Do not put native threads below the Python call that they work for"},
    {"keep-cpython-evals", 0, TARGETED & ~FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.keep_cpython_evals),
     "As --native, and keep the interpreter's own C frames"},
    {"kernel", 0, TARGETED & ~FOR_GIL, NULL, &switch_value, FIELD(session.sampling.unwind.kernel),
     "Add kernel frames"},

    {"blocking", 0, TARGETED & ~FOR_GIL, NULL, &switch_value, FIELD(blocking),
     "Stop each running thread with ptrace while it is read"},
    {"sampler", 0, TARGETED, "KIND", &sampler_value, FIELD(session.sampling.choice),
     "How to take samples; auto falls back from bpf to poll"},
    {"nonblocking", 0, TARGETED, NULL, &switch_value, FIELD(nonblocking),
     "Do not stop the target (the default)"},
    {"allow-unsafe-kernel", 0, TARGETED, NULL, &switch_value,
     FIELD(session.sampling.allow_unsafe_kernel),
     "Use BPF on a kernel that it is known to lock up"},

    {"since", 0, READING, "WHEN", &moment_value, FIELD(selection.since),
     "Windows that start from then on: an age like 2h, or a date"},
    {"until", 0, READING, "WHEN", &moment_value, FIELD(selection.until),
     "Windows that start before then"},
    {"where", 0, READING, "KEY=VALUE", &condition_list_value, FIELD(selection.where),
     "Samples with this label, or without it for !=; may be repeated"},
    {"group-by", 0, READING, "KEY", &text_list_value, FIELD(selection.group_by),
     "Put each stack under this label's value; may be repeated"},
    {"incidents", 0, FOR_REPORT, NULL, &switch_value, FIELD(incidents),
     "List and group the deaths and stalls, in place of the samples"},
    {"rss", 0, FOR_REPORT, NULL, &switch_value, FIELD(rss),
     "List how each process's RSS grew, in place of the samples"},
    {"json", 'j', FOR_REPORT, NULL, &switch_value, FIELD(json),
     "With --incidents or --rss, print one object to a line"},
    {"compare-by", 0, FOR_REPORT, "KEY", &text_value, FIELD(compare_by),
     "Set this label's values side by side, the odd one out first"},
    {"rate", 'r', FOR_REPORT | FOR_DIFF, "HZ", &rate_value, FIELD(selection.assumed_rate),
     "The rate of files that do not state theirs"},
    {"before-since", 0, FOR_DIFF, "WHEN", &moment_value, FIELD(diff.before.since),
     "Give BEFORE a period of its own, from then"},
    {"before-until", 0, FOR_DIFF, "WHEN", &moment_value, FIELD(diff.before.until),
     "The end of that period (default: --since)"},
    {"before-where", 0, FOR_DIFF, "KEY=VALUE", &condition_list_value, FIELD(diff.before.where),
     "Take the place of --where for BEFORE"},
    {"per", 0, FOR_DIFF, "UNIT", &per_value, FIELD(diff.sides.per),
     "Compare whole runs or rates, where the files do not say which"},
    {"by-share", 0, FOR_DIFF, NULL, &switch_value, FIELD(diff.sides.by_share),
     "Judge each function's share of the whole, not its time"},
    {"fail-above", 0, FOR_DIFF, "PERCENT", &percent_value, FIELD(diff.sides.fail_above),
     "Exit with 3 if anything grew by more, out of all the time before; 4 if unsure"},

    {"store", 0, FOR_RECORD, "DIR", &text_value, FIELD(store.path),
     "Write each window of time as a pprof file there"},
    {"every", 0, FOR_RECORD, "TIME", &duration_value, FIELD(store.every),
     "The length of a window (default: -d, or else 60s)"},
    {"stall", 0, FOR_RECORD, "TIME", &stall_value, FIELD(session.sampling.stall),
     "Also keep event loops' stalls of this length or more, such as 100ms"},
    {"keep", 0, FOR_RECORD, "TIME", &age_value, FIELD(store.retention.age),
     "Delete windows that are older, such as 7d"},
    {"max-size", 0, FOR_RECORD, "SIZE", &size_value, FIELD(store.retention.size),
     "Delete windows past this size, such as 1G; delivered ones first"},
    {"push", 0, FOR_RECORD, "URL", &text_value, FIELD(store.push),
     "Also send them to a server, such as otlp+http://HOST"},
    {"timeout", 0, FOR_RECORD | FOR_PUSH, "TIME", &duration_value, FIELD(store.timeout),
     "How long to wait for each answer to a push (default 30s)"},
    {"credentials", 0, FOR_RECORD | FOR_PUSH | READING, "FILE", &text_value,
     FIELD(selection.credentials), "A server's PYBPF_USER=, PYBPF_PASSWORD= or PYBPF_TOKEN= lines"},

    /* Accepted because py-spy accepts them. */
    {"capture", 0, FOR_RECORD, NULL, &switch_value, FIELD(capture), NULL},
    {"hideprogress", 0, FOR_RECORD, NULL, &switch_value, FIELD(hide_progress), NULL},
    {"threads", 't', FOR_DUMP, NULL, &switch_value, FIELD(session.sampling.thread_frames), NULL},

    {"quiet", 'q', EVERY, NULL, &switch_value, FIELD(quiet), "Print errors only"},
    {"verbose", 'v', EVERY, NULL, &count_value, FIELD(verbosity), "Print more detail"},
    {"help", 'h', EVERY, NULL, &switch_value, FIELD(help), "Print this help"},
    {0},
};
