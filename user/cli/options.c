#include "cli/options.h"

#include "base/util.h"
#include "cli/diff.h"
#include "cli/selection.h"
#include "cli/top.h"
#include "cli/values.h"

#define FIELD(member) offsetof(struct options, member)

/* Commands that sample over time, and those that take a TARGET. */
#define SAMPLING (FOR_RECORD | FOR_TOP | FOR_GIL | FOR_SERVE)
#define TARGETED (SAMPLING | FOR_DUMP)
#define READING (FOR_REPORT | FOR_DIFF | FOR_SERVE)
#define EVERY (~0U)

/* In the order of the help. */
static const struct option_spec table[] = {
    {"pid", 'p', TARGETED | FOR_DOCTOR, "PID", &pid_list_value, FIELD(session.targets.pids),
     "A running process; may be repeated"},
    {"subprocesses", 's', TARGETED, NULL, &switch_value, FIELD(session.targets.subprocesses),
     "Include all descendants"},
    {"all", 0, TARGETED | FOR_PS, NULL, &switch_value, FIELD(session.targets.all),
     "Every Python process that pybpf can see"},
    {"cgroup", 0, TARGETED | FOR_PS, "PATH", &text_value, FIELD(session.targets.cgroup),
     "Those in this cgroup or below it"},
    {"container", 0, TARGETED | FOR_PS, "ID", &text_value, FIELD(session.targets.container),
     "Those in the container whose id starts so"},
    {"match", 0, TARGETED | FOR_PS, "REGEX", &pattern_value, FIELD(session.targets.match),
     "Those whose command line matches"},
    {"core", 'c', FOR_DUMP, "FILE", &text_value, FIELD(core), "A core file, in place of a process"},
    {"python-version", 0, TARGETED | FOR_DOCTOR, "X.Y", &python_version_value,
     FIELD(session.targets.python_version), "The target's Python, when detection fails"},

    {"output", 'o', FOR_RECORD | FOR_GIL | FOR_REPORT | FOR_DIFF, "FILE", &text_value,
     FIELD(output), "Where to write; - is standard output"},
    {"format", 'f', FOR_RECORD | FOR_GIL, "FORMAT", &format_value, FIELD(format),
     "What to write; without it, the ending of -o decides"},
    {"format", 'f', FOR_REPORT, "FORMAT", &stored_format_value, FIELD(format),
     "What to write; without it, the ending of -o decides"},
    {"waiters", 0, FOR_GIL, NULL, &switch_value, FIELD(waiters),
     "Write where threads waited, not what held the GIL meanwhile"},
    {"source", 0, FOR_RECORD | FOR_REPORT, NULL, &switch_value, FIELD(source),
     "Put the sampled source files into an html page"},
    {"from", 0, FOR_SERVE, "SOURCE", &text_list_value, FIELD(from),
     "Show stored profiles in place of a target; may be repeated"},
    {"listen", 0, FOR_SERVE, "ADDR:PORT", &text_value, FIELD(listen),
     "Where to serve; by default a free port of 127.0.0.1"},
    {"format", 'f', FOR_DIFF, "FORMAT", &diff_format_value, FIELD(diff.format),
     "What to write; without it, the ending of -o decides"},
    {"json", 'j', FOR_DUMP | FOR_GIL | FOR_PS | FOR_DIFF, NULL, &switch_value, FIELD(json),
     "Print JSON"},
    {"locals", 'l', FOR_DUMP, NULL, &count_value, FIELD(locals),
     "Show arguments and variables; repeat it for longer values"},
    {"group", 0, FOR_DUMP, NULL, &switch_value, FIELD(group),
     "Print equal stacks once, the rarest first"},

    {"view", 0, FOR_TOP, "VIEW", &top_view_value, FIELD(top.view), "What to show first"},
    {"delay", 0, FOR_TOP, "TIME", &duration_value, FIELD(top.delay),
     "Time between refreshes (default 1)"},
    {"batch", 0, FOR_TOP, "N", &positive_value, FIELD(top.batch), "Print N plain tables and exit"},
    {"output", 'o', FOR_TOP, "FILE", &text_value, FIELD(output),
     "Where to save the profile, on the s key and at exit"},
    {"format", 'f', FOR_TOP, "FORMAT", &totals_format_value, FIELD(format), "How to save it"},

    {"duration", 'd', SAMPLING, "TIME", &limit_value, FIELD(session.duration),
     "How long to sample: 30, 0.5, 90s, 5m, 2h or unlimited"},
    {"rate", 'r', FOR_GIL, "HZ", &rate_value, FIELD(session.sampling.rate),
     "Samples a second, from 1 to 50000 (default 500)"},
    {"rate", 'r', SAMPLING & ~FOR_GIL, "HZ", &rate_value, FIELD(session.sampling.rate),
     "Samples a second, from 1 to 50000 (default 100)"},
    {"max-memory", 0, FOR_RECORD | FOR_GIL | READING, "SIZE", &size_value, FIELD(max_memory),
     "The most for a profile's distinct stacks (default 1G)"},
    {"kill", 0, SAMPLING, NULL, &switch_value, FIELD(session.kill),
     "End a launched command when -d runs out"},
    {"gil", 'g', FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.gil_only), "Keep only the thread that holds the GIL"},
    {"idle", 'i', FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.idle), "Count every thread by the clock, running or not"},
    {"states", 0, FOR_RECORD | FOR_TOP | FOR_SERVE, NULL, &switch_value,
     FIELD(session.sampling.states), "As --idle, and say what each waiting thread waits for"},
    {"thread", 0, FOR_RECORD | FOR_TOP | FOR_SERVE, "ID|NAME", &text_list_value,
     FIELD(session.sampling.threads),
     "Keep only this thread: a tid, an ident or a name; may be repeated"},
    {"label", 0, FOR_RECORD | FOR_SERVE, "KEY=VALUE", &label_list_value,
     FIELD(session.sampling.labels), "Put this label on every sample; may be repeated"},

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

    {"native", 'n', TARGETED & ~FOR_GIL, NULL, &switch_value, FIELD(session.sampling.unwind.native),
     "Add the frames of C, C++, Rust and Cython code"},
    {"native-all", 0, TARGETED & ~FOR_GIL, NULL, &switch_value,
     FIELD(session.sampling.unwind.native_all), "As --native, and add threads that run no Python"},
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
    {"rate", 'r', FOR_REPORT | FOR_DIFF, "HZ", &rate_value, FIELD(selection.assumed_rate),
     "The rate of files that do not state theirs"},
    {"before-since", 0, FOR_DIFF, "WHEN", &moment_value, FIELD(diff.before.since),
     "Give BEFORE a period of its own, from then"},
    {"before-until", 0, FOR_DIFF, "WHEN", &moment_value, FIELD(diff.before.until),
     "The end of that period (default: --since)"},
    {"before-where", 0, FOR_DIFF, "KEY=VALUE", &condition_list_value, FIELD(diff.before.where),
     "Take the place of --where for BEFORE"},
    {"per", 0, FOR_DIFF, "UNIT", &per_value, FIELD(diff.per),
     "Compare whole runs or rates, where the files do not say which"},
    {"by-share", 0, FOR_DIFF, NULL, &switch_value, FIELD(diff.by_share),
     "Judge each function's share of the whole, not its time"},
    {"fail-above", 0, FOR_DIFF, "PERCENT", &percent_value, FIELD(diff.fail_above),
     "Exit with 3 if anything grew by more, out of all the time before; 4 if unsure"},

    {"store", 0, FOR_RECORD, "DIR", &text_value, FIELD(store.path),
     "Write each window of time as a pprof file there"},
    {"every", 0, FOR_RECORD, "TIME", &duration_value, FIELD(store.every),
     "The length of a window (default: -d, or else 60s)"},
    {"keep", 0, FOR_RECORD, "TIME", &age_value, FIELD(store.retention.age),
     "Delete windows that are older, such as 7d"},
    {"max-size", 0, FOR_RECORD, "SIZE", &size_value, FIELD(store.retention.size),
     "Delete windows past this size, such as 1G; delivered ones first"},
    {"push", 0, FOR_RECORD, "URL", &text_value, FIELD(store.push),
     "Also send them to clickhouse+http://HOST/DB or pyroscope+http://HOST"},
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
};

const struct option_spec *option_at(size_t index)
{
    return index < COUNT_OF(table) ? &table[index] : NULL;
}
