/* Readers of the files under /proc/PID. */
#include "proc/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/secrets.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/worker.h"

#define COMMAND_LINE_MAX (4 * KIB)
#define STATUS_MAX MIB /* a process may be in 65,536 groups */
#define CHILDREN_MAX (32 * MIB)
#define HOST_PID_NAMESPACE 0xeffffffc

static int open_directly(pid_t pid, const char *name, int flags)
{
    char path[128];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    if (fd < 0)
        shortage_check();
    return fd;
}

static char *read_directly(pid_t pid, const char *name, size_t limit, size_t *size)
{
    AUTO_CLOSE int fd = open_directly(pid, name, O_RDONLY);
    if (fd < 0)
        return NULL;
    size_t capacity = MIN(limit, 4 * KIB);
    size_t used = 0;
    AUTO_FREE char *text = xrealloc(NULL, capacity + 1);
    while (used < limit) {
        if (used == capacity) {
            capacity = MIN(limit, capacity * 4);
            text = xrealloc(text, capacity + 1);
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, text + used, capacity - used));
        if (got < 0)
            return NULL;
        if (got == 0)
            break;
        used += got;
    }
    text[used] = '\0';
    if (size)
        *size = used;
    return TAKE(text);
}

/* Reads the file, or without a limit only opens its path. */
struct file_job {
    struct job job;
    pid_t tid;
    char name[64];
    size_t limit, size;
    char *text;
    int fd;
};

static void run_file_job(struct job *job)
{
    struct file_job *file = (struct file_job *)job;
    if (file->limit)
        file->text = read_directly(file->tid, file->name, file->limit, &file->size);
    else
        file->fd = open_directly(file->tid, file->name, O_PATH);
}

static void destroy_file_job(struct job *job)
{
    struct file_job *file = (struct file_job *)job;
    free(file->text);
    cleanup_close(&file->fd);
    free(file);
}

/* Gives the finished job, whose text and descriptor are then the caller's. */
static struct file_job finish_file_job(pid_t tid, const char *name, size_t limit)
{
    struct file_job file = {{run_file_job, destroy_file_job}, tid, .limit = limit, .fd = -1};
    snprintf(file.name, sizeof(file.name), "%s", name);
    struct file_job *copy = xmemdup(&file, sizeof(file));
    if (worker_run(tid, &copy->job)) {
        file = *copy;
        free(copy);
    }
    return file;
}

int procfs_open(pid_t pid, const char *name, int flags)
{
    return text_starts_with(name, "map_files/") ? finish_file_job(pid, name, 0).fd
                                                : open_directly(pid, name, flags);
}

char *procfs_read(pid_t pid, const char *name, size_t limit, size_t *size)
{
    if (!text_equal(name, "cmdline") && !text_equal(name, "environ") && !text_equal(name, "maps"))
        return read_directly(pid, name, limit, size);
    struct file_job file = finish_file_job(pid, name, limit);
    if (size)
        *size = file.size;
    return file.text;
}

/* What follows `key`, which starts with a newline; "" when it is absent. */
static const char *status_field(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? line + strlen(key) : "";
}

/* Steps over the next number on the line. */
static bool next_number(const char **at, unsigned long *number)
{
    *at += strspn(*at, " \t");
    if (**at < '0' || **at > '9')
        return false;
    char *end;
    *number = strtoul(*at, &end, 10);
    *at = end;
    return true;
}

/* The field's `index`th number, or its last if it has fewer, or 0. */
static unsigned long status_number(const char *status, const char *key, size_t index)
{
    const char *at = status_field(status, key);
    unsigned long number = 0;
    while (next_number(&at, &number) && index > 0)
        index--;
    return number;
}

bool procfs_check(struct error *err)
{
    char self[32] = "";
    bool present = readlink("/proc/self", self, sizeof(self) - 1) > 0;
    if (present && strtol(self, NULL, 10) == getpid())
        return true;
    if (present || access("/proc/version", F_OK) == 0)
        error_set(err, "/proc belongs to another PID namespace");
    else
        error_set(err, "/proc is not mounted");
    return error_remedy(err, "mount this namespace's own: mount -t proc proc /proc");
}

uint32_t procfs_own_pid_namespace(void)
{
    struct stat status;
    bool is_host = stat("/proc/self/ns/pid", &status) || status.st_ino == HOST_PID_NAMESPACE;
    return is_host ? 0 : status.st_ino;
}

bool procfs_status(pid_t tid, struct task_status *status)
{
    AUTO_FREE char *text = procfs_read(tid, "status", STATUS_MAX, NULL);
    if (!text)
        return false;
    *status = (struct task_status){
        .state = *status_field(text, "\nState:\t"),
        .pid = status_number(text, "\nTgid:", 0),
        .parent = status_number(text, "\nPPid:", 0),
        .tracer = status_number(text, "\nTracerPid:", 0),
        .inner_tid = status_number(text, "\nNSpid:", SIZE_MAX),
        .descriptor_slots = status_number(text, "\nFDSize:", 0),
        .uid = status_number(text, "\nUid:", 1),
        .gid = status_number(text, "\nGid:", 1),
        .capabilities = strtoull(status_field(text, "\nCapEff:\t"), NULL, 16),
    };
    if (!status->inner_tid)
        status->inner_tid = tid;
    if (*status_field(text, "\nKthread:"))
        status->kernel_thread = status_number(text, "\nKthread:", 0);
    else
        status->kernel_thread = !*status_field(text, "\nVmSize:") && !strchr("ZX", status->state);
    const char *name = status_field(text, "Name:\t");
    snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
    return true;
}

static uint32_t *status_numbers(pid_t tid, const char *key)
{
    AUTO_FREE char *text = procfs_read(tid, "status", STATUS_MAX, NULL);
    const char *at = text ? status_field(text, key) : "";
    uint32_t *numbers = NULL;
    for (unsigned long number; next_number(&at, &number);)
        array_push(numbers, number);
    return numbers;
}

gid_t *procfs_groups(pid_t tid)
{
    return status_numbers(tid, "\nGroups:");
}

pid_t *procfs_namespace_ids(pid_t tid)
{
    return (pid_t *)status_numbers(tid, "\nNSpid:");
}

static bool read_stat(pid_t pid, const char *name, struct task_stat *stat)
{
    AUTO_CLOSE int fd = open_directly(pid, name, O_RDONLY);
    return task_stat_read(fd, stat);
}

bool procfs_stat(pid_t pid, struct task_stat *stat)
{
    return read_stat(pid, "stat", stat);
}

bool procfs_thread_stat(pid_t pid, pid_t tid, struct task_stat *stat)
{
    char name[32];
    snprintf(name, sizeof(name), "task/%d/stat", tid);
    return read_stat(pid, name, stat);
}

/* BPF reports an exit after this flag is set, but well before the thread is a zombie. */
bool procfs_thread_has_ended(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    return !procfs_thread_stat(pid, tid, &stat) || stat.is_exiting;
}

pid_t procfs_living_thread(pid_t pid)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_each(tid, tids)
        if (!procfs_thread_has_ended(pid, *tid))
            return *tid;
    return 0;
}

bool procfs_is_alive(pid_t pid)
{
    /* The main thread may have exited while others run, and one that execs takes over its id. */
    return !procfs_thread_has_ended(pid, pid) || procfs_living_thread(pid) ||
           !procfs_thread_has_ended(pid, pid);
}

bool procfs_is_zombie(pid_t pid, char state)
{
    return state == 'Z' && procfs_thread_count(pid) == 1;
}

pid_t procfs_last_pid(void)
{
    char text[128];
    AUTO_FCLOSE FILE *file = fopen("/proc/loadavg", "re");
    const char *last = file && fgets(text, sizeof(text), file) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

pid_t procfs_pid_if_forked(pid_t pid)
{
    struct task_stat stat;
    struct task_status status;
    return procfs_stat(pid, &stat) && stat.is_plain_fork && procfs_status(pid, &status)
               ? status.inner_tid
               : 0;
}

uint64_t procfs_birth(pid_t pid)
{
    struct task_stat stat;
    return procfs_stat(pid, &stat) ? stat.birth : 0;
}

static pid_t *list_ids(const char *path)
{
    AUTO_CLOSEDIR DIR *directory = opendir(path);
    if (!directory)
        shortage_check();
    pid_t *ids = NULL;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        unsigned long id;
        if (next_number(&name, &id))
            array_push(ids, id);
    }
    return ids;
}

pid_t *procfs_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return list_ids(path);
}

pid_t *procfs_processes(void)
{
    return list_ids("/proc");
}

/* For kernels without CONFIG_PROC_CHILDREN. */
static pid_t *search_children(pid_t pid)
{
    AUTO_ARRAY pid_t *processes = procfs_processes();
    pid_t *children = NULL;
    array_each(process, processes) {
        struct task_status status;
        if (procfs_status(*process, &status) && status.parent == pid)
            array_push(children, *process);
    }
    return children;
}

pid_t *procfs_children(pid_t pid)
{
    if (access("/proc/thread-self/children", F_OK) != 0)
        return search_children(pid);
    AUTO_ARRAY pid_t *threads = procfs_threads(pid);
    pid_t *children = NULL;
    array_each(tid, threads) {
        char name[48];
        snprintf(name, sizeof(name), "task/%d/children", *tid);
        AUTO_FREE char *text = procfs_read(pid, name, CHILDREN_MAX, NULL);
        const char *at = text ? text : "";
        for (unsigned long child; next_number(&at, &child);)
            array_push(children, child);
    }
    return children;
}

/* An exited main thread has no command line and no executable, so ask the others. */
static char *ask_any_thread(pid_t pid, char *(*ask)(pid_t tid))
{
    char *answer = ask(pid);
    AUTO_ARRAY pid_t *threads = answer || worker_has_set_aside(pid) ? NULL : procfs_threads(pid);
    for (size_t i = 0; !answer && i < array_length(threads); i++)
        answer = threads[i] == pid ? NULL : ask(threads[i]);
    return answer;
}

/* As clean UTF-8 within the limit, cut between characters. */
static char *clean_command(const char *bytes, size_t size, bool is_cut)
{
    AUTO_FREE char *text = utf8_clean(bytes, size);
    if (strlen(text) <= COMMAND_LINE_MAX && !is_cut)
        return TAKE(text);
    size_t length = MIN(strlen(text), COMMAND_LINE_MAX - strlen(CUT_MARK));
    while ((text[length] & 0xc0) == 0x80)
        length--;
    return xasprintf("%.*s" CUT_MARK, (int)length, text);
}

/* A little more than the limit, without the NULs at the end. NULL when there are none. */
static char *read_raw_arguments(pid_t tid, size_t *size)
{
    AUTO_FREE char *bytes = procfs_read(tid, "cmdline", COMMAND_LINE_MAX + UTF8_MAX, size);
    while (bytes && *size > 0 && bytes[*size - 1] == '\0')
        --*size;
    return *size ? TAKE(bytes) : NULL;
}

static char *read_arguments(pid_t tid)
{
    size_t size;
    AUTO_FREE char *bytes = read_raw_arguments(tid, &size);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = bytes[i] ? bytes[i] : ' ';
    return bytes ? clean_command(bytes, size, false) : NULL;
}

static char *read_masked_arguments(pid_t tid)
{
    size_t size;
    AUTO_FREE char *bytes = read_raw_arguments(tid, &size);
    bool is_cut = size > COMMAND_LINE_MAX;
    AUTO_FREE char *masked = bytes ? secrets_mask(bytes, size, is_cut) : NULL;
    return masked ? clean_command(masked, strlen(masked), is_cut) : NULL;
}

size_t procfs_thread_count(pid_t pid)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return stat(path, &status) == 0 ? status.st_nlink - 2 : 0;
}

static char *bracketed_name(pid_t pid)
{
    struct task_status status;
    AUTO_FREE char *name = xasprintf("[%s]", procfs_status(pid, &status) ? status.name : "exited");
    return utf8_clean(name, strlen(name));
}

char *procfs_command_line(pid_t pid)
{
    return ask_any_thread(pid, read_arguments) ?: bracketed_name(pid);
}

char *procfs_masked_command_line(pid_t pid)
{
    return ask_any_thread(pid, read_masked_arguments) ?: bracketed_name(pid);
}

static char *read_executable(pid_t tid)
{
    char link[32];
    char path[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%d/exe", tid);
    ssize_t length = readlink(link, path, sizeof(path));
    return length > 0 ? xasprintf("%.*s", (int)length, path) : NULL;
}

char *procfs_executable(pid_t pid)
{
    return ask_any_thread(pid, read_executable);
}
