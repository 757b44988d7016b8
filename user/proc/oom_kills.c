#include "proc/oom_kills.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"

#define COUNT_LABEL "oom_kill "

struct oom_counter {
    char *path;
    uint64_t key;
    uint64_t settled; /* kills that are old, or claimed */
    uint64_t last;    /* the count at the last ageing */
    uint32_t holders;
};

static void counter_destroy(struct oom_counter *counter)
{
    free(counter->path);
    free(counter);
}

void oom_kills_deinit(struct oom_kills *kills)
{
    map_free_with(&kills->counters, counter_destroy);
    cgroup_hierarchy_deinit(&kills->hierarchy);
}

static bool read_count(const char *path, uint64_t *count)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    for (char line[128]; file && fgets(line, sizeof(line), file);) {
        if (text_starts_with(line, COUNT_LABEL)) {
            *count = strtoull(line + strlen(COUNT_LABEL), NULL, 10);
            return true;
        }
    }
    return false;
}

struct oom_counter *oom_kills_hold(struct oom_kills *kills, pid_t pid)
{
    if (!kills->hierarchy.controller)
        cgroup_hierarchy_find(&kills->hierarchy, "memory");
    AUTO_FREE char *folder = cgroup_folder_of(&kills->hierarchy, pid);
    if (!folder || !*folder)
        return NULL;
    AUTO_FREE char *path = xasprintf(
        "%s%s", folder, kills->hierarchy.is_unified ? "memory.events.local" : "memory.oom_control");
    uint64_t key = hash_bytes(path, strlen(path)), count;
    struct oom_counter *counter = map_get_pointer(&kills->counters, key);
    if (!counter && read_count(path, &count)) {
        counter = xcalloc(1, sizeof(*counter));
        *counter = (struct oom_counter){TAKE(path), key, count, .last = count};
        map_put_pointer(&kills->counters, key, counter);
    }
    if (counter)
        counter->holders++;
    return counter;
}

void oom_kills_release(struct oom_kills *kills, struct oom_counter *counter)
{
    if (!counter || --counter->holders)
        return;
    map_remove(&kills->counters, counter->key);
    counter_destroy(counter);
}

void oom_kills_age(struct oom_kills *kills, uint64_t now)
{
    if (now < kills->due)
        return;
    kills->due = now + SECOND;
    for (size_t i = 0; i < map_length(&kills->counters); i++) {
        struct oom_counter *counter = map_pointer_at(&kills->counters, i);
        counter->settled = MAX(counter->settled, counter->last);
        read_count(counter->path, &counter->last);
    }
}

bool oom_counter_claim(struct oom_counter *counter)
{
    uint64_t count;
    if (!counter || !read_count(counter->path, &count) || count <= counter->settled)
        return false;
    counter->settled++;
    return true;
}
