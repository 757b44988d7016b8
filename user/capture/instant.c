#include "capture/instant.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/map.h"
#include "base/util.h"
#include "capture/load_failure.h"
#include "capture/program.h"
#include "instant.skel.h"
#include "instant_copy.h"
#include "proc/procfs.h"

#define COPIES_MOST 8

struct instant_job {
    struct instant instant; /* borrowed, and kept if the job is abandoned */
    struct py_runtime runtime;
    struct py_subject subject;
    struct snapshot *snapshot;
};

/* The copy, and the live process for the pages that it lacks. */
struct listed_memory {
    struct memory memory;
    struct memory *live;
    struct instant_copy *copy;
    struct map indexes; /* by address */
    bool has_strayed, is_full;
};

void instant_deinit(struct instant *instant)
{
    if (instant->copy)
        munmap(instant->copy, sizeof(*instant->copy));
    instant_bpf__destroy(instant->skeleton);
    py_walker_destroy(instant->walker);
}

static bool load(struct instant *instant)
{
    if (!load_may_begin(instant->allow_unsafe_kernel, false, &(struct error){0}))
        return false;
    program_log_libbpf();
    instant->skeleton = instant_bpf__open();
    if (!instant->skeleton)
        return false;
    instant->skeleton->rodata->wants_registers = !instant->is_for_pages;
    if (instant_bpf__load(instant->skeleton) != 0)
        return false;
    void *copy = mmap(NULL, sizeof(*instant->copy), PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(instant->skeleton->maps.copies), 0);
    instant->copy = copy == MAP_FAILED ? NULL : copy;
    instant->walker = py_walker_create();
    log_detail("loaded the program that copies pages during an interrupt");
    return instant->copy;
}

bool instant_load(struct instant *instant)
{
    instant->is_unavailable = instant->is_unavailable || (!instant->copy && !load(instant));
    return !instant->is_unavailable;
}

/* NULL when it is unreadable. */
static const uint8_t *listed_page(struct listed_memory *listed, uint64_t address)
{
    struct instant_copy *copy = listed->copy;
    const uint64_t *known = map_find(&listed->indexes, address);
    uint64_t index = known ? *known : copy->count;
    listed->has_strayed |= !known;
    listed->is_full |= index == INSTANT_PAGES;
    if (listed->is_full)
        return NULL;
    if (!known) {
        map_put(&listed->indexes, address, copy->count++);
        copy->addresses[index] = address;
        copy->is_readable[index] =
            memory_read(listed->live, address, copy->pages[index], INSTANT_PAGE_SIZE);
    }
    return copy->is_readable[index] ? copy->pages[index] : NULL;
}

static bool listed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct listed_memory *listed = CONTAINER_OF(memory, struct listed_memory, memory);
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (address + done) % INSTANT_PAGE_SIZE;
        const uint8_t *page = listed_page(listed, address + done - within);
        if (!page) {
            errno = EFAULT;
            return false;
        }
        part = MIN(size - done, INSTANT_PAGE_SIZE - within);
        memcpy((char *)buffer + done, page + within, part);
    }
    return true;
}

int instant_cpu_of(pid_t pid, pid_t tid)
{
    AUTO(thread_watch_deinit) struct thread_watch watch = THREAD_WATCH;
    struct task_stat stat;
    thread_watch_look(&watch, pid, tid);
    return watch.turn == TURN_RUNNING && procfs_thread_stat(pid, tid, &stat) ? stat.cpu : -1;
}

bool instant_interrupt(const struct instant *instant, int cpu)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
    int program = bpf_program__fd(instant->skeleton->progs.copy_instant);
    return cpu >= 0 && !bpf_prog_test_run_opts(program, &run) && run.retval;
}

static bool interrupt(const struct instant_job *job)
{
    return instant_interrupt(&job->instant, instant_cpu_of(job->subject.pid, job->subject.tid));
}

static void run_instant(void *state, struct memory *live)
{
    struct instant_job *job = state;
    struct instant_copy *copy = job->instant.copy;
    struct listed_memory listed = {{listed_read}, live, .copy = copy};
    job->subject.runtime = &job->runtime;
    py_walker_take(job->instant.walker, &job->subject, &listed.memory, NULL);
    for (int i = 0; i < COPIES_MOST && !job->snapshot && !listed.is_full && interrupt(job); i++) {
        listed.has_strayed = false;
        struct snapshot *snapshot =
            py_walker_take(job->instant.walker, &job->subject, &listed.memory, &copy->registers);
        snapshot->call = copy->call;
        snapshot->flags |= copy->call.number == NO_SYSCALL ? 0 : SNAPSHOT_IN_SYSCALL;
        job->snapshot = listed.has_strayed ? NULL : snapshot;
    }
    map_free(&listed.indexes);
}

static void discard_instant(void *state)
{
    instant_deinit(&((struct instant_job *)state)->instant);
}

bool instant_aim(struct instant *instant, pid_t tid, pid_t inner_tid)
{
    struct instant_copy *copy = instant->copy;
    AUTO_CLOSE int fd = procfs_open(tid, "ns/pid", O_RDONLY);
    struct stat namespace;
    if (fd < 0 || fstat(fd, &namespace))
        return false;
    copy->namespace_device = namespace.st_dev;
    copy->namespace_inode = namespace.st_ino;
    copy->tid = inner_tid;
    copy->count = 0;
    return true;
}

struct snapshot *instant_take(struct instant *instant, const struct py_subject *subject,
                              pid_t inner_tid, struct memory *live)
{
    if (instant->is_unavailable || subject->copy & (COPY_NATIVE | COPY_KERNEL | COPY_LOCALS) ||
        instant_cpu_of(subject->pid, subject->tid) < 0)
        return NULL;
    if (!instant_load(instant) || !instant_aim(instant, subject->tid, inner_tid))
        return NULL;
    struct instant_job job = {*instant, *subject->runtime, .subject = *subject};
    bool ran = MEMORY_RUN(live, run_instant, discard_instant, &job);
    *instant = job.instant;
    instant->is_unavailable = !ran;
    return job.snapshot;
}
