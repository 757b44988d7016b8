#include "proc/smaps.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define SMAPS_MAX (256 * MIB)

enum backing backing_of(uint64_t inode, const char *path)
{
    static const char *const SHARED[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV",
                                         "[anon_shmem:"};
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        if (text_starts_with(path, SHARED[i]))
            return BACKING_SHARED_MEMORY;
    return inode || text_starts_with(path, "[v") ? BACKING_FILE : BACKING_NONE;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static struct mapping_usage parse_heading(char *line)
{
    struct mapping_usage usage = {.start = strtoull(line, &line, 16)};
    usage.end = strtoull(line + (*line == '-'), &line, 16);
    for (int skipped = 0; skipped < 3; skipped++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    uint64_t inode = strtoull(line, &line, 10);
    usage.backing = backing_of(inode, line + strspn(line, " "));
    return usage;
}

static void add_figure(uint64_t *sum, const char *line, const char *name)
{
    if (text_starts_with(line, name))
        *sum += strtoull(line + strlen(name), NULL, 10) * KIB;
}

struct mapping_usage *smaps_read(pid_t tid)
{
    AUTO_FREE char *text = procfs_read(tid, "smaps", SMAPS_MAX, NULL);
    struct mapping_usage *usages = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        if (!isupper((unsigned char)*line)) {
            array_push(usages, parse_heading(line));
        } else if (usages) {
            add_figure(&array_last(usages).resident, line, "Rss:");
            add_figure(&array_last(usages).shared, line, "Shared_Clean:");
            add_figure(&array_last(usages).shared, line, "Shared_Dirty:");
            add_figure(&array_last(usages).swapped, line, "Swap:");
        }
    }
    return usages;
}
