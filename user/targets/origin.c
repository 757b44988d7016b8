#include "targets/origin.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/lookup.h"
#include "proc/procfs.h"

#define CONTAINER_ID_LENGTH 64
#define HOST_CGROUP_NAMESPACE 0xeffffffb
#define HEX_DIGITS "0123456789abcdef"

char *process_cgroups(pid_t pid)
{
    char *cgroups = procfs_read(pid, "cgroup", 64 * KIB, NULL);
    return cgroups ? cgroups : xstrdup("");
}

char *process_cgroups_if_changed(pid_t pid, const char *known)
{
    AUTO_FREE char *cgroups = process_cgroups(pid);
    if (!text_equal(cgroups, known) && procfs_thread_has_ended(pid, pid)) {
        pid_t tid = procfs_living_thread(pid);
        free(cgroups);
        cgroups = tid ? process_cgroups(tid) : xstrdup("");
    }
    return !*cgroups || text_equal(cgroups, known) ? NULL : TAKE(cgroups);
}

static bool sees_whole_paths(void)
{
    struct stat status;
    return stat("/proc/self/ns/cgroup", &status) || status.st_ino == HOST_CGROUP_NAMESPACE;
}

/* A line is HIERARCHY:CONTROLLERS:PATH. */
char *cgroups_after_move(const char *cgroups, uint32_t hierarchy, const char *path)
{
    for (const char *line = cgroups, *end; *line; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        const char *old = memchr(line, '/', end - line);
        if (old && strtoul(line, NULL, 10) == hierarchy && sees_whole_paths())
            return xasprintf("%.*s%s%s", (int)(old - cgroups), cgroups, path, end);
    }
    return NULL;
}

char *unit_from_cgroups(const char *cgroups)
{
    static const char suffix[] = ".service";
    const char *unit = NULL;
    size_t unit_length = 0;
    for (const char *at = strchr(cgroups, '/'); at; at = strchr(at, '/')) {
        size_t length = strcspn(++at, "/\n");
        /* user@1000.service is a whole login, not a service. */
        if (length > strlen(suffix) && text_starts_with(at + length - strlen(suffix), suffix) &&
            !text_starts_with(at, "user@")) {
            unit = at;
            unit_length = length;
        }
    }
    return unit ? utf8_clean(unit, unit_length) : NULL;
}

char *container_from_cgroups(const char *cgroups)
{
    const char *id = NULL;
    for (const char *at = cgroups; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == CONTAINER_ID_LENGTH)
            id = at;
        at += length ? length : 1;
    }
    return id ? utf8_clean(id, CONTAINER_ID_LENGTH) : NULL;
}

static bool identify_entry(pid_t pid, const char *name, struct statx *status)
{
    AUTO_CLOSE int fd = procfs_open(pid, name, O_PATH);
    return fd >= 0 && stat_cached(fd, status);
}

static bool differs_from_ours(pid_t pid, const char *name)
{
    struct statx ours, theirs;
    return identify_entry(getpid(), name, &ours) && identify_entry(pid, name, &theirs) &&
           !is_same_file(&ours, &theirs);
}

static bool shares_with_init(pid_t pid, const char *name)
{
    struct statx inits, theirs;
    return identify_entry(1, name, &inits) && identify_entry(pid, name, &theirs) &&
           is_same_file(&inits, &theirs);
}

/* We may be in a container ourselves. PID 1 alone would not do: its entries may be closed to us,
 * and it may have stayed in an initramfs. */
static bool differs_from_hosts(pid_t pid, const char *name)
{
    return differs_from_ours(pid, name) && !shares_with_init(pid, name);
}

/* When that cannot be seen, it may have. */
bool process_has_own_pids(pid_t pid)
{
    struct statx theirs;
    return differs_from_ours(pid, "ns/pid") || !identify_entry(pid, "ns/pid", &theirs);
}

char *process_namespace(pid_t pid)
{
    /* A mount namespace alone is no container: systemd gives one to many services. */
    const char *own = differs_from_ours(pid, "ns/pid") ? "ns/pid" : NULL;
    if (!own && differs_from_hosts(pid, "ns/mnt") && differs_from_hosts(pid, "root"))
        own = "ns/mnt";
    struct statx namespace;
    if (own && identify_entry(pid, own, &namespace))
        return xasprintf("ns-%llu", (unsigned long long)namespace.stx_ino);
    return xstrdup("");
}

struct pod process_pod(pid_t pid, const char *cgroups)
{
    AUTO_FREE char *id = container_from_cgroups(cgroups);
    return pod_read(pid, id, cgroups);
}

char *script_from_arguments(const char *arguments, size_t size)
{
    const char *name = text_base_name(program_in_arguments(arguments, size) ?: "");
    return *name ? utf8_clean(name, strnlen(name, NAME_MAX)) : NULL;
}

static char *read_script(pid_t pid)
{
    size_t size;
    AUTO_FREE char *arguments = procfs_read(pid, "cmdline", 4 * KIB, &size);
    return arguments ? script_from_arguments(arguments, size) : NULL;
}

void process_origin_read(struct process_origin *origin, pid_t pid)
{
    AUTO_FREE char *comm = procfs_read(pid, "comm", 64, NULL);
    AUTO_FREE char *cgroups = process_cgroups_if_changed(pid, "") ?: process_cgroups(pid);
    *origin = (struct process_origin){.namespace = process_namespace(pid)};
    origin->comm = comm ? utf8_clean(comm, strcspn(comm, "\n")) : xstrdup("");
    origin->script = read_script(pid) ?: xstrdup(origin->comm);
    process_origin_move(origin, cgroups);
}

void process_origin_move(struct process_origin *origin, const char *cgroups)
{
    free(origin->cgroups);
    AUTO_FREE char *left = origin->container;
    free(origin->service);
    origin->cgroups = xstrdup(cgroups);
    char *id = container_from_cgroups(cgroups);
    if (id)
        id[CONTAINER_SHOWN_LENGTH] = '\0';
    origin->container = id ?: xstrdup(origin->namespace);
    if (left && !text_equal(left, origin->container))
        origin->pod = (struct pod){0};
    /* A container's cgroup may lie in that of its engine. */
    char *unit = *origin->container ? NULL : unit_from_cgroups(cgroups);
    origin->service = unit ?: xstrdup(origin->script);
}

bool process_origin_has_same_labels(const struct process_origin *a, const struct process_origin *b)
{
    return text_equal(a->comm, b->comm) && text_equal(a->service, b->service) &&
           text_equal(a->container, b->container) && rank_equal(a->rank, b->rank) &&
           text_equal(a->app.name, b->app.name) && text_equal(a->pod.name, b->pod.name) &&
           text_equal(a->pod.namespace, b->pod.namespace) &&
           text_equal(a->pod.container, b->pod.container);
}

char *process_title(const struct process_origin *origin, pid_t pid)
{
    AUTO_FREE char *script = read_script(pid);
    if (!script)
        return xstrdup(origin->comm);
    /* A script that is run by its own name is the `comm` too, cut to fit. */
    return text_starts_with(script, origin->comm) ? TAKE(script)
                                                  : xasprintf("%s %s", origin->comm, script);
}

void process_origin_copy(struct process_origin *to, const struct process_origin *from)
{
    *to = (struct process_origin){xstrdup(from->comm),
                                  xstrdup(from->service),
                                  xstrdup(from->container),
                                  from->rank,
                                  xstrdup(from->cgroups),
                                  xstrdup(from->script),
                                  xstrdup(from->namespace),
                                  from->app,
                                  from->pod};
}

void process_origin_deinit(struct process_origin *origin)
{
    free(origin->comm);
    free(origin->service);
    free(origin->container);
    free(origin->cgroups);
    free(origin->script);
    free(origin->namespace);
    *origin = (struct process_origin){0};
}
