/* Checks the binary against each line of tests/data/released-v1.txt. */
#include <jansson.h>

#include "support/clickhouse.h"
#include "support/host.h"
#include "support/pyroscope.h"
#include "support/windows.h"

#define CONTAINER_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TestSuite(released, .init = pid_namespace_enter, .fini = cgroups_remove);

/* Gives the parts, followed by NULL. */
static const char **split(const char *text, const char *separators)
{
    const char **parts = keep(xcalloc(strlen(text) + 1, sizeof(*parts)));
    char *rest = keep(xstrdup(text));
    for (size_t i = 0; (parts[i] = strtok_r(i ? NULL : rest, separators, &rest)); i++)
        continue;
    return parts;
}

/* Calls `check` with the other words of each line that starts with `kind`. */
static void check_lines(const char *kind, void (*check)(const char **words))
{
    size_t count = 0;
    const char *list = file_read(PROJECT_ROOT "/tests/data/released-v1.txt", NULL);
    for (const char **line = split(list, "\n"); *line; line++) {
        const char **words = split(*line, " ");
        cr_assert(**line == '#' || strstr(" flag json label ", textf(" %s ", *words)), "%s", *line);
        if (text_equal(*words, kind)) {
            check(words + 1);
            count++;
        }
    }
    cr_assert_gt(count, 0);
}

/* With --help, a command line is checked and nothing is run. */
static struct process *try_flags(const char *name, const char *command, const char *const *flags)
{
    const char *program = scratch_path(name);
    cr_assert(file_exists(program) || symlink(pybpf_path(), program) == 0);
    const char *const *start = text_equal(command, "-") ? ARGS(program) : ARGS(program, command);
    return process_wait(process_start(words_join(start, flags), NULL));
}

static void assert_accepted(const char **words, const char *flag, const char *value)
{
    const char *const *flags = words_join(ARGS(flag, value), ARGS("--help"));
    struct process *run = try_flags(words[0], words[1], flags);
    if (value && text_equal(value, "COMMAND"))
        assert_contains(run->err, "cannot run COMMAND");
    else
        cr_expect(run->status == 0 && *run->out && !*run->err, "%s %s %s %s: %s", words[0],
                  words[1], flag, value ?: "", run->err);
}

static void check_flag(const char **words)
{
    const char **flags = split(words[2], "|"), **values = split(words[3] ?: "", "|");
    for (const char **flag = flags; *flag; flag++)
        assert_accepted(words, *flag, *values);
    while (*values && *++values)
        assert_accepted(words, *flags, *values);
}

Test(released, flags)
{
    check_lines("flag", check_flag);
    assert_status(try_flags("pybpf", "record", ARGS("--absent", "--help")), 2);
    assert_status(try_flags("py-spy", "record", ARGS("--format", "absent", "--help")), 2);
    assert_contains(try_flags("pyflame", "-", ARGS("--absent", "--help"))->err, "--absent");
}

/* Some item of each array on the way must have the rest of the path. */
static bool has_path(json_t *json, const char **keys)
{
    if (!json || !*keys)
        return json;
    if (!text_equal(*keys, "[]"))
        return has_path(json_object_get(json, *keys), keys + 1);
    for (size_t i = 0; i < json_array_size(json); i++)
        if (has_path(json_array_get(json, i), keys + 1))
            return true;
    return false;
}

static void check_key(const char **words)
{
    json_t *document = json_load_file(scratch_path(words[0]), 0, NULL);
    cr_expect(has_path(document, split(words[1], ".")), "%s has no %s", words[0], words[1]);
    json_decref(document);
}

Test(released, json_keys)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "contended.py");
    scratch_write("before.folded", "f 1000\n");
    scratch_write("after.folded", "f 3000\n");
    assert_status(RUN_SCRIPT("set -e; p=%s\n"
                             "pybpf ps --json >ps\n"
                             "pybpf dump -p $p --json --locals --group >dump\n"
                             "py-spy dump -p $p --json --locals >py-spy-dump\n"
                             "pybpf gil -p $p --json -d 1 --sampler bpf >gil\n"
                             "pybpf diff --json before.folded after.folded >diff\n"
                             "pybpf record -p $p -d 0.3 --idle -f speedscope -o speedscope\n"
                             "pybpf record -p $p -d 0.3 --idle -f chrometrace -o chrometrace\n",
                             target->pid_text),
                  0);
    check_lines("json", check_key);
}

static void check_label(const char **words)
{
    const char *place = words[0], *key = words[1];
    if (text_equal(place, "report")) {
        const char *grouped =
            REPORT(scratch_path("store"), "--where", textf("%s!=", key), "--group-by", key);
        cr_expect(text_starts_with(grouped, textf("%s=", key)), "%s", grouped);
        return;
    }
    const char *found = file_read(scratch_path(place), NULL);
    cr_expect(strstr(found, textf(" %s:[", key)), "no %s in %s:\n%s", key, place, found);
}

Test(released, label_names)
{
    require_bpf();
    struct process *worker = worker_start_in_cgroup(cgroup_make("docker-" CONTAINER_ID ".scope"));
    struct process *named = START_TARGET(python_default(), "contended.py");
    const char *store = scratch_path("store");
    assert_status(RUN_PYBPF("record", "-p", worker->pid_text, "-p", named->pid_text, "--idle", "-t",
                            "-d", "0.3", "--store", store),
                  0);
    scratch_write("pprof", pprof_raw(window_paths(store)[0]));

    struct clickhouse server = clickhouse_start(0);
    assert_status(RUN_PYBPF("push", store, clickhouse_url(server, "p")), 0);
    scratch_write("clickhouse",
                  clickhouse_sql(server, "SELECT DISTINCT concat(' ', arrayJoin(label_keys), ':[') "
                                         "FROM p.pybpf_samples"));
    assert_status(RUN_PYBPF("push", store, pyroscope_start(NULL, NULL).url), 0);
    scratch_write("pyroscope", textf("%s%s", pprof_raw(scratch_path("0.pb.gz")),
                                     pprof_raw(scratch_path("1.pb.gz"))));
    check_lines("label", check_label);
}
