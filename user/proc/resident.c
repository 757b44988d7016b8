#include "proc/resident.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "proc/procfs.h"

#define STATUS_MAX MIB

/* The number after the first `label` in a file of the thread's. */
static uint64_t read_figure(pid_t tid, const char *name, const char *label)
{
    AUTO_FREE char *text = tid ? procfs_read(tid, name, STATUS_MAX, NULL) : NULL;
    const char *at = text ? strstr(text, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A main thread that has exited tells nothing of memory. */
static uint64_t ask_any_thread(pid_t pid, const char *name, const char *label)
{
    return read_figure(pid, name, label) ?: read_figure(procfs_living_thread(pid), name, label);
}

uint64_t resident_now(pid_t pid)
{
    return ask_any_thread(pid, "statm", " ") * getpagesize();
}

uint64_t resident_peak(pid_t pid)
{
    return ask_any_thread(pid, "status", "\nVmHWM:") * KIB;
}
