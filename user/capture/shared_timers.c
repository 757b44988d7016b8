#include "capture/shared_timers.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

/* Each takes descriptors on every CPU. */
#define SCOPES_MOST 16

struct wanted_place {
    uint64_t key;
    struct timer_place place;
};

void shared_timers_deinit(struct shared_timers *shared)
{
    timers_clear(&shared->timers);
    cgroup_hierarchy_deinit(&shared->hierarchy);
    strings_free(&shared->scopes);
}

static int count_cpus(void)
{
    int possible = libbpf_num_possible_cpus();
    return (int)MIN(possible > 0 ? possible : sysconf(_SC_NPROCESSORS_CONF), CPUS_MOST);
}

/* Perf takes a cgroup to include those below it, so one inside another would double its ticks. */
static bool add_scope(struct shared_timers *shared, const char *folder)
{
    for (size_t i = array_length(shared->scopes); i-- > 0;) {
        char *scope = shared->scopes[i];
        if (text_starts_with(folder, scope))
            return false;
        if (text_starts_with(scope, folder)) {
            shared->scopes[i] = array_last(shared->scopes);
            array_resize(shared->scopes, array_length(shared->scopes) - 1);
            free(scope);
        }
    }
    array_push(shared->scopes, xstrdup(folder));
    return true;
}

/* Leaves one scope: the nearest cgroup that has them all. One alone gives way to every task. */
static void merge_scopes(struct shared_timers *shared)
{
    AUTO_FREE char *common = xstrdup(array_length(shared->scopes) > 1 ? shared->scopes[0] : "");
    array_each(scope, shared->scopes) {
        while (!text_starts_with(*scope, common)) {
            common[strlen(common) - 1] = '\0';
            strrchr(common, '/')[1] = '\0';
        }
    }
    add_scope(shared, common);
}

static bool is_everywhere(const struct shared_timers *shared)
{
    return shared->scopes && !*shared->scopes[0];
}

static bool add_cpus(struct shared_timers *shared, pid_t pid)
{
    int cpus = count_cpus();
    bool is_wider = false;
    AUTO_ARRAY pid_t *tids = memchr(shared->is_wanted, 0, cpus) ? procfs_threads(pid) : NULL;
    array_each(tid, tids) {
        cpu_set_t allowed[CPUS_MOST / CPU_SETSIZE];
        if (sched_getaffinity(*tid, sizeof(allowed), allowed))
            continue;
        for (int cpu = 0; cpu < cpus; cpu++) {
            bool is_allowed = CPU_ISSET_S(cpu, sizeof(allowed), allowed);
            is_wider |= is_allowed && !shared->is_wanted[cpu];
            shared->is_wanted[cpu] |= is_allowed;
        }
    }
    return is_wider;
}

bool shared_timers_plan_process(struct shared_timers *shared, pid_t pid)
{
    AUTO_FREE char *folder = is_everywhere(shared) ? NULL : perf_cgroup_of(&shared->hierarchy, pid);
    bool is_wider = folder && add_scope(shared, shared->lacks_cgroups ? "" : folder);
    if (array_length(shared->scopes) > SCOPES_MOST)
        merge_scopes(shared);
    return add_cpus(shared, pid) || is_wider;
}

void shared_timers_plan_cpu(struct shared_timers *shared, uint32_t cpu)
{
    shared->is_wanted[cpu % CPUS_MOST] = true;
}

bool shared_timers_plan(struct shared_timers *shared, const pid_t *pids)
{
    if (!shared->hierarchy.folder && !shared->lacks_cgroups)
        cgroup_hierarchy_find(&shared->hierarchy, "perf_event");
    shared->lacks_cgroups |= !shared->hierarchy.folder;
    strings_free(&shared->scopes);
    memset(shared->is_wanted, false, sizeof(shared->is_wanted));
    array_each(pid, pids)
        shared_timers_plan_process(shared, *pid);
    return !is_everywhere(shared);
}

void shared_timers_plan_host(struct shared_timers *shared)
{
    add_scope(shared, "");
    memset(shared->is_wanted, true, sizeof(shared->is_wanted));
}

/* `cgroups` are the descriptors of the scopes. */
static struct wanted_place *list_places(const struct shared_timers *shared, const int *cgroups)
{
    struct wanted_place *places = NULL;
    for (int cpu = 0, cpus = count_cpus(); cpu < cpus; cpu++) {
        if (!shared->is_wanted[cpu])
            continue;
        uint64_t name[] = {cpu, shared->control->hotplug_steps[cpu], 0};
        array_each(cgroup, cgroups) {
            struct stat status;
            name[2] = *cgroup >= 0 && fstat(*cgroup, &status) == 0 ? status.st_ino : 0;
            array_push(places, (struct wanted_place){hash_bytes(name, sizeof(name)),
                                                     {.cpu = cpu, .cgroup = *cgroup}});
        }
    }
    return places;
}

/* The old go before the new come, or scopes could overlap. Gives 0 or an errno value. */
static int open_places(struct timers *timers, const struct wanted_place *places)
{
    AUTO(map_free) struct map keys = {0};
    array_each(wanted, places)
        map_put(&keys, wanted->key, true);
    timers_keep(timers, &keys);
    size_t needed = (array_length(places) - map_length(&timers->places)) * DESCRIPTORS_PER_PLACE;
    timers->skips_openers = needed && !descriptors_have_room(needed, &(struct error){0});
    array_each(wanted, places) {
        if (timers->skips_openers && !timers_have(timers, wanted->key) &&
            !descriptors_have_room(DESCRIPTORS_PER_PLACE / 2, &(struct error){0}))
            return EMFILE;
        int code = timers_add(timers, wanted->key, wanted->place);
        if (code && code != ENODEV /* the CPU is offline */)
            return code;
    }
    return 0;
}

static int open_scopes(struct shared_timers *shared)
{
    AUTO_ARRAY int *cgroups = NULL;
    array_each(scope, shared->scopes) {
        int fd = **scope ? open(*scope, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (fd >= 0 || !**scope)
            array_push(cgroups, fd);
    }
    AUTO_ARRAY struct wanted_place *places = list_places(shared, cgroups);
    int code = open_places(&shared->timers, places);
    array_each(cgroup, cgroups)
        cleanup_close(cgroup);
    memset(shared->control->is_settled, false, count_cpus());
    array_each(wanted, places)
        shared->control->is_settled[wanted->place.cpu] =
            code || timers_have(&shared->timers, wanted->key);
    return code;
}

static bool all_exist(char *const *folders)
{
    array_each(folder, folders)
        if (access(*folder, F_OK))
            return false;
    return true;
}

void shared_timers_apply(struct shared_timers *shared)
{
    int code;
    while ((code = open_scopes(shared)) && !is_everywhere(shared)) {
        log_detail("timers cannot go by %s: %s", shared->scopes[0], strerror(code));
        shared->lacks_cgroups |= code != EMFILE && all_exist(shared->scopes);
        merge_scopes(shared);
    }
    if (code && !shared->has_warned) {
        struct error err;
        error_set_errno(&err, code, "some CPUs have no timer, so their time is lost");
        log_warning("%s", error_line(&err).text);
        shared->has_warned = true;
    }
}
