/* `pybpf ps`: the Python processes that can be profiled. */
#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/commands.h"
#include "formats/escape.h"
#include "proc/procfs.h"
#include "run/account.h"
#include "targets/targets.h"

struct row {
    struct process *process;
    struct task_status status;
    const char *user;
};

enum column {
    COLUMN_PID,
    COLUMN_INNER_PID,
    COLUMN_PYTHON,
    COLUMN_USER,
    COLUMN_CONTAINER,
    COLUMN_COMMAND,
    COLUMN_COUNT,
};

struct line {
    char *cells[COLUMN_COUNT];
};

static char *look_up_user(uid_t uid)
{
    struct account account;
    if (!account_find_in_file(uid, &account))
        return xasprintf("%u", uid);
    return utf8_clean(account.entry.pw_name, strlen(account.entry.pw_name));
}

static const char *user_name(struct map *users, uid_t uid)
{
    if (!map_find(users, uid))
        map_put_pointer(users, uid, look_up_user(uid));
    return map_get_pointer(users, uid);
}

static void users_free(struct map *users)
{
    for (size_t i = 0; i < map_length(users); i++)
        free(map_pointer_at(users, i));
    map_free(users);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct row *)a)->process->pid - ((const struct row *)b)->process->pid;
}

static struct row *list_rows(const struct targets *targets, struct map *users)
{
    struct row *rows = NULL;
    for (size_t i = 0; i < map_length(&targets->pythons); i++) {
        struct row row = {.process = map_pointer_at(&targets->pythons, i)};
        if (!procfs_status(row.process->pid, &row.status))
            continue;
        row.user = user_name(users, row.status.uid);
        array_push(rows, row);
    }
    array_sort(rows, compare_pids);
    return rows;
}

static void put_member(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    if (*text)
        put_json_string(text, stdout);
    else
        fputs("null", stdout);
}

static void print_json(const struct row *rows)
{
    putchar('[');
    array_each(row, rows) {
        struct process *process = row->process;
        printf("%s\n  {\"pid\": %d, \"namespace_pid\": %d, \"parent_pid\": %d, \"uid\": %u",
               row == rows ? "" : ",", process->pid, row->status.inner_tid, row->status.parent,
               row->status.uid);
        put_member("user", row->user);
        put_member("python_version", process->runtime.version.text);
        put_member("container", process->origin.container);
        put_member("service", process->origin.service);
        put_member("comm", process->origin.comm);
        AUTO_FREE char *command_line = procfs_command_line(process->pid);
        put_member("command_line", command_line);
        putchar('}');
    }
    puts(rows ? "\n]" : "]");
}

static struct line spell_row(const struct row *row)
{
    struct process *process = row->process;
    pid_t inner = row->status.inner_tid;
    AUTO_FREE char *command_line = procfs_command_line(process->pid);
    return (struct line){{
        [COLUMN_PID] = xasprintf("%d", process->pid),
        [COLUMN_INNER_PID] = inner == process->pid ? xstrdup("-") : xasprintf("%d", inner),
        [COLUMN_PYTHON] = text_printable(process->runtime.version.text),
        [COLUMN_USER] = text_printable(row->user),
        [COLUMN_CONTAINER] = xstrdup(*process->origin.container ? process->origin.container : "-"),
        [COLUMN_COMMAND] = text_printable(command_line),
    }};
}

static void print_line(const struct line *line, const int widths[])
{
    for (enum column column = 0; column < COLUMN_COMMAND; column++)
        printf("%*s  ", column <= COLUMN_INNER_PID ? widths[column] : -widths[column],
               line->cells[column]);
    puts(line->cells[COLUMN_COMMAND]);
}

static void print_table(const struct row *rows)
{
    static const struct line header = {{"PID", "NSPID", "PYTHON", "USER", "CONTAINER", "COMMAND"}};
    AUTO_ARRAY struct line *lines = NULL;
    array_each(row, rows)
        array_push(lines, spell_row(row));
    int widths[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        widths[column] = (int)strlen(header.cells[column]);
        array_each(line, lines)
            widths[column] = MAX(widths[column], (int)strlen(line->cells[column]));
    }
    print_line(&header, widths);
    array_each(line, lines) {
        print_line(line, widths);
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            free(line->cells[column]);
    }
}

int ps_run(const struct options *options)
{
    struct error err;
    AUTO(targets_deinit) struct targets targets;
    if (!targets_init(&targets, &options->session.targets, false, &err))
        return command_failed(&err);
    targets_attach(&targets, &(struct target_hooks){0});

    AUTO(users_free) struct map users = {0};
    AUTO_ARRAY struct row *rows = list_rows(&targets, &users);
    (options->json ? print_json : print_table)(rows);
    if (targets.skipped) {
        error_count_skipped(&targets.refusal, targets.skipped);
        log_warning("%s", error_line(&targets.refusal).text);
    }
    return STATUS_OK;
}
