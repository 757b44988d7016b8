/* Each command's configurer. */
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/commands.h"
#include "servers/server.h"
#include "store/dates.h"
#include "unwind/label_plan.h"

/* A thread's turn with a contended GIL lasts 5 ms, and each should be seen. */
#define GIL_RATE_DEFAULT 500
#define DEFAULT_WINDOW (60 * SECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)

static bool refuse(struct error *err, const char *cause, const char *remedy)
{
    error_set(err, "%s", cause);
    return error_remedy(err, "%s", remedy);
}

static bool check_target(const struct options *options, struct error *err)
{
    int kinds = (options->session.targets.pids != NULL) + (array_length(options->words) > 0) +
                target_spec_is_wide(&options->session.targets);
    if (!kinds)
        return refuse(err, "there is no target", "give -p PID, a command to launch, or --all");
    if (kinds > 1 && !options->mixes_targets)
        return refuse(err, "there are two kinds of target",
                      "give only one of -p, a command, and --all with its filters");
    return true;
}

static bool plan_traces(struct sampler_options *sampling, struct error *err)
{
    static struct label_plan plan;
    struct unwind_options *unwind = &sampling->unwind;
    unwind->tasks = sampling->tasks;
    unwind->finds_task = sampling->stall;
    unwind->native |= unwind->native_all || unwind->keep_cpython_evals;
    unwind->plan = &plan;
    return label_plan_build(&plan, unwind, err);
}

/* Other programs never have the GIL, and the drop-ins know nothing of them. */
static void plan_children(struct session_config *session)
{
    struct sampler_options *sampling = &session->sampling;
    if (sampling->python_only || target_spec_is_wide(&session->targets))
        return;
    sampling->minds_unfollowed = !session->targets.subprocesses;
    sampling->child_programs =
        session->targets.subprocesses && !sampling->gil_only && !sampling->time_gil_waits;
}

bool configure_session(struct options *options, struct error *err)
{
    struct session_config *session = &options->session;
    struct sampler_options *sampling = &session->sampling;
    if (!check_target(options, err))
        return false;
    if (sampling->unwind.function_lines && sampling->unwind.no_lines)
        return refuse(err, "--function and --nolineno conflict", "keep one");
    if (options->blocking && options->nonblocking)
        return refuse(err, "--blocking and --nonblocking conflict", "keep one");
    if (options->blocking && sampling->choice == SAMPLER_BPF)
        return refuse(err, "--blocking and --sampler bpf conflict", "keep one");
    if (options->blocking)
        sampling->choice = SAMPLER_PTRACE;
    if (session->targets.pids && array_length(options->words))
        array_clear(options->words);
    session->max_memory = options->selection.max_memory;
    session->launch.command = options->words;
    sampling->rate = sampling->rate ?: RATE_DEFAULT;
    sampling->states |= sampling->split_io;
    sampling->idle |= sampling->states;
    sampling->minds_quotas = !sampling->python_only; /* the drop-ins know nothing of them */
    sampling->no_workers |= sampling->python_only;
    sampling->keep_threads |= sampling->thread_frames;
    sampling->process_frames = session->targets.subprocesses;
    session->targets.subprocesses |= sampling->unwind.tests; /* for xdist's workers */
    plan_children(session);
    return plan_traces(sampling, err);
}

/* For the commands whose profile then is one of tasks. */
static bool plan_tasks(struct sampler_options *sampling, struct error *err)
{
    if (sampling->tasks && sampling->gil_only)
        return refuse(err, "--tasks and --gil conflict: a suspended task never holds the GIL",
                      "keep one of them");
    sampling->tasks_as_threads = sampling->tasks;
    sampling->idle |= sampling->tasks;
    return true;
}

static const struct format *choose_format(const struct options *options,
                                          const struct format *fallback)
{
    return options->format ?: format_for_path(options->output ?: "") ?: fallback;
}

static bool check_source_option(const struct options *options, const struct format *format,
                                struct error *err)
{
    if (!options->source || format == format_named("html"))
        return true;
    return refuse(err, "only a web page can hold source code",
                  "add -f html, or leave out --source");
}

static bool configure_table(struct options *options, bool is_table, struct error *err)
{
    const struct table_options *table = &options->table;
    options->lens.own |= options->lens.own_names != NULL;
    if (options->lens.own && table->rows == ROWS_LIBRARIES)
        return refuse(err, "--own hides what --by library would show", "keep one");
    if (is_table || !(table->rows || table->order || table->limit))
        return true;
    return refuse(err, "--by, --sort and --limit shape a table", "add -f text, or leave them out");
}

static bool configure_store(struct options *options, struct error *err)
{
    struct store_config *store = &options->store;
    if (!store->path)
        return refuse(err, "--every, --keep, --max-size and --push need a store",
                      "add --store DIR");
    if (options->output || options->format)
        return refuse(err, "--store takes the place of -o and -f",
                      "write other formats from the store with `pybpf report`");
    if (!lens_is_plain(&options->lens) || options->table.order || options->table.limit)
        return refuse(err, "a store keeps every stack whole, and prints no table",
                      "give --own, --focus, --sort and the like to `pybpf report`");
    if (store->every && store->every < SHORTEST_WINDOW)
        return error_set(err, "--every must be at least 0.1s");
    if (!store->every && options->session.duration == NEVER)
        store->every = DEFAULT_WINDOW;
    options->session.sampling.process_frames = false; /* labels tell them apart */
    store->credentials = options->selection.credentials;
    options->session.launch.hides_credentials = store->push;
    uint64_t window = MIN(store->every ?: NEVER, options->session.duration);
    if (store->retention.age && store->retention.age <= window)
        return refuse(err, "--keep would delete each window as soon as it is written",
                      "keep them for longer, or shorten them with --every");
    return true;
}

bool configure_record(struct options *options, struct error *err)
{
    const struct store_config *store = &options->store;
    const struct format *format = options->ignores_ending ? options->format ?: format_at(0)
                                                          : choose_format(options, format_at(0));
    /* The closing tables take --sort and --limit. */
    bool is_table = format == format_named("text") || !options->table.rows;
    if (!plan_tasks(&options->session.sampling, err) || !configure_session(options, err) ||
        !check_source_option(options, format, err) || !configure_table(options, is_table, err))
        return false;
    if (store->path || store->every || store->retention.age || store->retention.size || store->push)
        return configure_store(options, err);
    if (options->session.sampling.stall)
        return refuse(err, "--stall needs a store to keep the stalls in",
                      "add --store DIR, or print them as they come with `pybpf watch`");
    options->format = format;
    options->session.sampling.keep_threads |= format->timeline || options->lens.skip_idle_threads;
    options->session.sampling.label_frames = !format->has_labels;
    return true;
}

bool configure_top(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    sampling->unwind.endpoints |= options->top.view == VIEW_ENDPOINTS;
    sampling->tasks |= options->top.view == VIEW_TASKS;
    if (!configure_session(options, err) || !configure_table(options, true, err))
        return false;
    options->top.lens = options->lens;
    options->top.table = options->table;
    options->top.output = options->output;
    options->top.format = choose_format(options, format_at(0));
    if (options->top.format->timeline) {
        error_set(err, "top keeps no timeline, which %s needs", options->top.format->name);
        return error_remedy(err, "choose flamegraph, raw, pprof or text, or use 'pybpf record'");
    }
    options->top.delay = options->top.delay ?: SECOND;
    /* The header and the threads need every state, so -g and -i only choose what is counted. */
    options->top.scope = sampling->gil_only ? SCOPE_GIL
                         : sampling->idle   ? SCOPE_ALL
                                            : SCOPE_RUNNING;
    sampling->gil_only = false;
    plan_children(&options->session);
    sampling->minds_unfollowed = false;
    /* py-spy's habit would have a busy process look idle. */
    sampling->python_only = false;
    sampling->idle = sampling->states = sampling->keep_threads = sampling->process_frames = true;
    sampling->tell_gils_apart = true;
    return true;
}

/* -o names the profile, unless it can only be the report's. That goes to standard output otherwise,
 * unless the profile does. Gives the report's path, or NULL. */
static const char *plan_profile_and_report(struct options *options)
{
    const char *path = options->output = options->output ?: "-";
    const struct format *format = choose_format(options, NULL);
    bool path_is_reports = options->json
                               ? !options->format && (!format || text_ends_with(path, ".json"))
                               : !format && text_equal(path, "-");
    options->format = path_is_reports ? NULL : format ?: format_at(0);
    return path_is_reports ? path : text_equal(path, "-") ? NULL : "-";
}

static void plan_gil_outputs(struct options *options)
{
    options->gil.report_path = plan_profile_and_report(options);
    options->gil.side = options->gil.waiters                             ? GIL_SIDE_WAITERS
                        : options->format == format_named("chrometrace") ? GIL_SIDE_ALL
                                                                         : GIL_SIDE_HOLDERS;
}

bool refuse_two_results(struct error *err)
{
    return refuse(err, "--json and -f would both write to standard output",
                  "name the profile's file with -o");
}

bool configure_gil(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    sampling->rate = sampling->rate ?: GIL_RATE_DEFAULT;
    sampling->idle = sampling->keep_threads = true;
    sampling->tell_gils_apart = sampling->time_gil_waits = true;
    plan_gil_outputs(options);
    if (!configure_session(options, err))
        return false;
    if (options->json && !options->gil.report_path)
        return refuse_two_results(err);
    if (options->gil.waiters && !options->format)
        return refuse(err, "--waiters chooses which profile is written, and none is asked for",
                      "add -o FILE or -f FORMAT");
    return true;
}

static bool check_period(const struct selection *selection, struct error *err)
{
    char since[DATE_TEXT_SIZE], until[DATE_TEXT_SIZE];
    if (!selection->until || selection->since < selection->until)
        return true;
    error_set(err, "the period from %s until %s is empty", date_format(selection->since, since),
              date_format(selection->until, until));
    return error_remedy(err, "make --since the earlier; a date alone is the start of that day");
}

bool configure_serve(struct options *options, struct error *err)
{
    struct selection *selection = &options->selection;
    bool has_target = options->session.targets.pids ||
                      target_spec_is_wide(&options->session.targets) ||
                      array_length(options->words);
    if (options->from && has_target)
        return refuse(err, "serve shows a running process or stored profiles, not both",
                      "put --from before each source");
    if (!options->from &&
        (selection->since || selection->until || selection->where || selection->group_by))
        return error_set(err, "--since, --until, --where and --group-by need --from");
    selection->keep_labels = selection->keep_times = true;
    selection->incidents = KEEP_INCIDENTS;
    selection->remote = &server_remote;
    options->session.sampling.keep_threads = true;
    return check_period(selection, err) && plan_tasks(&options->session.sampling, err) &&
           web_address_parse(options->listen ?: "0", &options->address, err) &&
           (options->from || configure_session(options, err));
}

bool configure_dump(struct options *options, struct error *err)
{
    const struct target_spec *targets = &options->session.targets;
    bool has_target = array_length(targets->pids) > 0 || target_spec_is_wide(targets);
    if (array_length(options->words) > 0) {
        error_set(err, "dump does not launch commands, and '%s' is not an option",
                  options->words[0]);
        return error_remedy(err, "start the program, then give its --pid");
    }
    if (!options->core && !has_target)
        return refuse(err, "nothing to dump", "give --pid PID, --all or --core FILE");
    if (options->core &&
        (has_target || targets->subprocesses || options->session.sampling.unwind.kernel))
        return refuse(err, "--core takes no live process, subprocesses or kernel frames",
                      "leave out one or the other");
    return options->core ? plan_traces(&options->session.sampling, err)
                         : configure_session(options, err);
}

static bool plan_heap_outputs(struct options *options, struct error *err)
{
    const char *path = options->output ?: "";
    bool is_text =
        options->format ? options->format == format_named("text") : text_ends_with(path, ".txt");
    if (!options->format && text_ends_with(path, ".json") && !format_for_path(path))
        options->json = true;
    options->heap_report_path = plan_profile_and_report(options);
    if (is_text) {
        options->heap_report_path = options->output;
        options->format = NULL;
    }
    if (options->format && options->format->live_only) {
        error_set(err, "%s needs each sample's time, which a heap lacks", options->format->name);
        return error_remedy(err, "choose flamegraph, pprof or html");
    }
    return !options->json || options->heap_report_path || refuse_two_results(err);
}

bool configure_heap(struct options *options, struct error *err)
{
    const struct target_spec *targets = &options->session.targets;
    if (array_length(options->words) > 0) {
        error_set(err, "heap does not launch commands, and '%s' is not an option",
                  options->words[0]);
        return error_remedy(err, "start the program, then give its --pid");
    }
    if (!options->core && !targets->pids)
        return refuse(err, "there is no target", "give --pid PID or --core FILE");
    if (options->core && (targets->pids || targets->subprocesses))
        return refuse(err, "--core takes no live process or subprocesses",
                      "leave out one or the other");
    if (options->core && options->session.duration != NEVER)
        return refuse(err, "a core does not grow",
                      "save two heaps with -o FILE.pb.gz, and give them to `pybpf diff`");
    return plan_heap_outputs(options, err);
}

bool configure_ps(struct options *options, struct error *err)
{
    options->session.targets.all = true;
    if (!array_length(options->words))
        return true;
    error_set(err, "ps takes no '%s'", options->words[0]);
    return error_remedy(err, "choose processes with --match, --cgroup or --container");
}

bool configure_doctor(struct options *options, struct error *err)
{
    if (!array_length(options->words))
        return true;
    error_set(err, "doctor takes no argument such as '%s'", options->words[0]);
    return error_remedy(err, "name a process with --pid");
}

static bool configure_compare_by(struct options *options, struct error *err)
{
    if (!options->compare_by)
        return true;
    if (options->selection.group_by || options->format != format_named("text"))
        return refuse(err, "--compare-by makes a table of its own",
                      "for other formats or several labels, use --group-by in its place");
    if (options->table.rows || options->table.order)
        return refuse(err, "--compare-by lists functions, by how much they differ",
                      "leave out --by and --sort");
    array_push(options->selection.group_by, options->compare_by);
    return true;
}

static bool check_kinds(const struct condition *where, struct error *err)
{
    array_each(condition, where) {
        bool is_known = !text_equal(condition->key, INCIDENT_KIND_KEY);
        for (int kind = 0; kind < INCIDENT_KIND_COUNT; kind++)
            is_known |= text_equal(condition->value, incident_kind_name(kind));
        if (!is_known)
            return refuse(err, "there is no such kind of incident",
                          "choose death, stall or deadlock");
    }
    return true;
}

static bool shapes_samples(const struct options *options)
{
    return !lens_is_plain(&options->lens) || options->lens.own_names || options->table.rows ||
           options->table.order || options->compare_by || options->selection.group_by ||
           options->source;
}

static bool configure_incidents(struct options *options, struct error *err)
{
    const struct format *format = choose_format(options, NULL);
    if (format == format_named("html") || (options->format && format != format_named("text")))
        return refuse(err, "--incidents writes text, or JSON with --json",
                      "leave it out for -f html, whose page marks them");
    if (shapes_samples(options))
        return refuse(err, "--incidents shows each stack whole, and groups by stack",
                      "choose among them with --since, --until, --where and --limit");
    options->selection.incidents = LIST_INCIDENTS;
    return check_kinds(options->selection.where, err) && check_period(&options->selection, err);
}

static bool configure_rss(struct options *options, struct error *err)
{
    const struct format *format = choose_format(options, NULL);
    if (format == format_named("html") || (options->format && format != format_named("text")))
        return refuse(err, "--rss writes text, or JSON with --json", "leave out the format");
    if (options->incidents || shapes_samples(options))
        return refuse(err, "--rss lists processes, and shows no samples or incidents",
                      "choose among them with --since, --until, --where and --limit");
    array_each(word, options->words)
        if (location_is_url(*word))
            return refuse(err, "RSS is not pushed to servers", "name the hosts' stores");
    return check_period(&options->selection, err);
}

bool configure_report(struct options *options, struct error *err)
{
    options->output = options->output ?: "-";
    options->selection.remote = &server_remote;
    if (!array_length(options->words))
        return refuse(err, "there is nothing to report on",
                      "name a pprof or folded file, a store or a ClickHouse URL");
    if (options->rss)
        return configure_rss(options, err);
    if (options->incidents)
        return configure_incidents(options, err);
    if (options->json)
        return refuse(err, "--json is for a list of incidents", "add --incidents, or choose a -f");
    const struct format *format = options->format = choose_format(options, format_named("text"));
    bool is_html = text_equal(format->name, "html");
    if (format->live_only) {
        error_set(err, "%s needs each sample's time, which stored profiles lack", format->name);
        return error_remedy(err, "choose another format, or give this one to `pybpf record`");
    }
    options->selection.keep_provenance = text_equal(format->name, "pprof");
    options->selection.keep_labels =
        is_html || options->selection.keep_provenance || options->lens.skip_idle_threads;
    options->selection.keep_times = is_html;
    if (is_html || options->selection.keep_provenance)
        options->selection.incidents = KEEP_INCIDENTS;
    return configure_table(options, format == format_named("text"), err) &&
           check_source_option(options, format, err) && check_period(&options->selection, err) &&
           configure_compare_by(options, err);
}

/* The --before options take the place of their namesakes. The arrays are borrowed. */
static void select_sides(struct options *options)
{
    struct sides_config *sides = &options->diff.sides;
    options->selection.keep_runs = runs_kept_for(sides->per);
    options->selection.keep_provenance = sides->fail_above;
    options->selection.remote = &server_remote;
    for (int side = BEFORE; side < SIDES; side++) {
        sides->locations[side] = options->words[side];
        sides->selections[side] = options->selection;
    }
    const struct selection *given = &options->diff.before;
    struct selection *before = &sides->selections[BEFORE];
    before->where = given->where ?: before->where;
    if (given->since || given->until || (before->since && sides_are_same(sides))) {
        before->since = given->since;
        before->until = given->until ?: options->selection.since;
    }
}

static const struct diff_format *choose_diff_format(const struct options *options)
{
    for (size_t i = 0; diff_format_at(i); i++)
        if (text_ends_with(options->json ? ".json" : options->output, diff_format_at(i)->ending))
            return diff_format_at(i);
    return diff_format_at(0);
}

bool configure_diff(struct options *options, struct error *err)
{
    if (array_length(options->words) != SIDES) {
        error_set(err, "diff compares two sources, and was given %zu",
                  array_length(options->words));
        return error_remedy(err, "put each side's files into a folder");
    }
    options->output = options->output ?: "-";
    options->diff.format = options->diff.format ?: choose_diff_format(options);
    if (options->json && !text_equal(options->diff.format->name, "json"))
        return error_set(err, "--json and -f %s ask for different formats",
                         options->diff.format->name);
    if (!configure_table(options, text_equal(options->diff.format->name, "text"), err))
        return false;
    options->diff.sides.lens = options->lens;
    select_sides(options);
    const struct sides_config *sides = &options->diff.sides;
    if (!check_period(&sides->selections[AFTER], err) ||
        !check_period(&sides->selections[BEFORE], err))
        return false;
    if (sides_are_same(sides))
        return refuse(err, "BEFORE and AFTER are the same samples",
                      "name two sources, or part one with --since or --before-where");
    return true;
}

bool configure_push(struct options *options, struct error *err)
{
    if (array_length(options->words) != 2 || location_is_url(options->words[0]))
        return error_set(err, "push takes a store's directory and then a server's URL");
    options->store.path = options->words[0];
    options->store.push = options->words[1];
    options->store.credentials = options->selection.credentials;
    return true;
}
