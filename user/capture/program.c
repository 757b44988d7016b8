#include "capture/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "capture/kernel.h"
#include "capture/side_load.h"
#include "proc/procfs.h"
#include "sampler.skel.h"
#include "spell.h"
#include "wanted_blocks.h"

#define RING_LEAST (2 * MIB)
/* One reader empties this in about the time that it is to last. */
#define RING_MOST (256 * MIB)
/* Each process has identities of its own. */
#define SEEN_CODE_SETS_EACH (1 << 13)
#define SEEN_CODE_SETS_MOST (1 << 18)
#define BORROWED_WORKSPACES_MOST 8
#define SIDE_WORKSPACES_MOST 8
/* With last words, a ring is doubled up to the first. On a host, many can die at once. */
#define DOUBLED_RING_MOST (64 * MIB)
#define HOST_RING_LEAST (8 * MIB)
#define LAST_EVENTS_SHARE 32
/* Copies of waiting threads get a fiftieth of a CPU for each 100 Hz, between these shares. */
#define WAIT_SHARE_SMALLEST 50
#define WAIT_SHARE_LARGEST 16

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    bool shown = level == LIBBPF_WARN && log_enabled(LOG_LEVEL_VERBOSE);
    return shown ? vfprintf(stderr, format, arguments) : 0;
}

void program_log_libbpf(void)
{
    libbpf_set_print(print_libbpf);
}

/* Room for about a sixteenth of a second with every CPU in Python. */
static uint32_t choose_ring_size(const struct bpf_capture_options *options, long cpus)
{
    size_t snapshot = options->copy & (COPY_NATIVE | COPY_LOCALS) ? 32 * KIB : KIB;
    size_t wanted = snapshot * options->rate * cpus / 16;
    size_t size = RING_LEAST;
    while (size < wanted && size < RING_MOST)
        size *= 2;
    return size;
}

static uint32_t choose_seen_code_sets(size_t processes)
{
    size_t sets = SEEN_CODE_SETS_EACH;
    while (sets < processes * SEEN_CODE_SETS_EACH && sets < SEEN_CODE_SETS_MOST)
        sets *= 2;
    return sets;
}

static void configure(struct sampler_bpf *skeleton, const struct bpf_capture_options *options)
{
    long cpus = MIN(sysconf(_SC_NPROCESSORS_ONLN), options->threads ?: UINT32_MAX);
    long others = libbpf_num_possible_cpus() - cpus;
    /* The variable lets tests run what only CPUs that come late do. */
    long kept = getenv("PYBPF_TEST_BORROW_WORKSPACES") ? 0 : cpus;
    long workspaces = cpus + MIN(MAX(others, 0), BORROWED_WORKSPACES_MOST);
    uint32_t ring_size = choose_ring_size(options, cpus);
    uint32_t seen_code_sets = choose_seen_code_sets(options->processes);
    skeleton->rodata->settings = (struct capture_settings){
        .copy = options->copy,
        .pid_namespace = procfs_own_pid_namespace(),
        .ring_size = ring_size,
        .seen_code_sets = seen_code_sets,
        .kept_workspaces = kept,
        .wait_share = MAX(WAIT_SHARE_SMALLEST * 100 / MAX(options->rate, 100), WAIT_SHARE_LARGEST),
        .brief_wait = options->brief_wait,
        .follow_exits = options->follow_exits,
        .follow_children = options->follow_children,
        .watch_all = options->watch_all,
        .track_threads = options->track_threads,
        .time_gil_waits = options->time_gil_waits,
        .wake_for_threads = options->wake_for_threads,
        .wake_always = options->wake_always,
    };
    if (options->program)
        skeleton->rodata->copy_program = *options->program;
    skeleton->bss->tick_interval = SECOND / options->rate;
    skeleton->rodata->page_size = getpagesize();
    skeleton->rodata->refuses_first_names = getenv("PYBPF_TEST_REFUSE_FIRST_NAMES");
    skeleton->rodata->misses_returns = getenv("PYBPF_TEST_MISS_RETURNS");
    /* The variable lets tests run the fallback for kernels before 5.15. */
    skeleton->rodata->has_task_pt_regs =
        !getenv("PYBPF_TEST_WITHOUT_TASK_PT_REGS") &&
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) > 0;

    uint32_t clocks = options->track_threads ? THREAD_CLOCK_SLOTS : 1;
    bpf_map__set_max_entries(skeleton->maps.ring, ring_size);
    bpf_map__set_max_entries(skeleton->maps.workspaces, workspaces);
    bpf_map__set_max_entries(skeleton->maps.free_workspaces, workspaces);
    bpf_map__set_max_entries(skeleton->maps.seen_code, seen_code_sets);
    bpf_map__set_max_entries(skeleton->maps.targets, options->processes);
    bpf_map__set_max_entries(skeleton->maps.clocks, clocks);
    bpf_map__set_max_entries(skeleton->maps.clock_slots, clocks);
    if (options->copy & COPY_LOCALS)
        bpf_map__set_max_entries(skeleton->maps.wanted, WANTING_THREADS_MOST);
    bpf_program__set_autoload(skeleton->progs.on_switch, options->track_threads);
    bpf_program__set_autoload(skeleton->progs.on_waking, options->time_gil_waits);
    bpf_program__set_autoload(skeleton->progs.on_exec, options->on_event);
    bpf_program__set_autoload(skeleton->progs.on_exit, options->on_event);
    bpf_program__set_autoload(skeleton->progs.on_free, options->follow_exits);
    bpf_program__set_autoload(skeleton->progs.on_move,
                              options->on_event && access("/proc/self/cgroup", F_OK) == 0);
    bpf_program__set_autoload(skeleton->progs.on_fork, options->on_event);
    bpf_program__set_autoload(skeleton->progs.on_migrate, options->on_event);
    bpf_program__set_autoload(skeleton->progs.on_hotplug, options->on_event);
}

static void configure_deaths(struct sampler_bpf *skeleton,
                             const struct bpf_capture_options *options)
{
    bpf_program__set_autoload(skeleton->progs.on_signal_sent, options->reports_deaths);
    if (!options->reports_deaths) {
        bpf_map__set_max_entries(skeleton->maps.senders, 1);
        return;
    }
    uint32_t for_samples = skeleton->rodata->settings.ring_size;
    uint32_t size = for_samples < DOUBLED_RING_MOST ? 2 * for_samples : for_samples;
    size = MAX(size, options->watch_all ? HOST_RING_LEAST : 0);
    bpf_map__set_max_entries(skeleton->maps.ring, size);
    skeleton->rodata->last_words_limit = size - size / LAST_EVENTS_SHARE;
}

static bool takes_side_snapshots(const struct bpf_capture_options *options)
{
    return options->counts_programs || options->reports_deaths;
}

static void configure_side_snapshots(struct sampler_bpf *skeleton,
                                     const struct bpf_capture_options *options)
{
    skeleton->rodata->counts_programs = options->counts_programs;
    bpf_program__set_autoload(skeleton->progs.on_occasion, takes_side_snapshots(options));
    bpf_program__set_autoload(skeleton->progs.to_side, takes_side_snapshots(options));
    bpf_map__set_autocreate(skeleton->maps.side_program, takes_side_snapshots(options));
    bpf_map__set_autocreate(skeleton->maps.side_workspaces, takes_side_snapshots(options));
    if (!takes_side_snapshots(options))
        return;
    uint32_t more = MIN(sysconf(_SC_NPROCESSORS_ONLN), SIDE_WORKSPACES_MOST);
    bpf_map__set_max_entries(skeleton->maps.side_workspaces, more);
    bpf_map__set_max_entries(skeleton->maps.workspaces,
                             bpf_map__max_entries(skeleton->maps.workspaces) + more);
}

static void configure_throttling(struct sampler_bpf *skeleton, bool is_told, int types)
{
    skeleton->rodata->tells_throttling = is_told;
    bpf_program__set_autoload(skeleton->progs.on_woken,
                              is_told &&
                                  !kernel_types_have_field(types, "task_struct", "throttled"));
}

static void configure_stalls(struct sampler_bpf *skeleton,
                             const struct bpf_capture_options *options)
{
    skeleton->rodata->shortest_stall = options->stall;
    skeleton->rodata->skips_samples = options->skips_samples;
    bpf_program__set_autoload(skeleton->progs.on_loop_switch, options->stall);
    bpf_program__set_autoload(skeleton->progs.on_loop_wakeup, options->stall);
    if (!options->stall)
        return;
    bpf_map__set_max_entries(skeleton->maps.loop_threads, SPELL_THREADS_MOST);
    bpf_map__set_max_entries(skeleton->maps.loop_advices, SPELL_THREADS_MOST);
}

static void configure_descriptors(struct sampler_bpf *skeleton, const uint8_t *places)
{
    skeleton->rodata->copies_descriptors = places;
    if (places)
        memcpy(skeleton->rodata->descriptor_places, places,
               sizeof(skeleton->rodata->descriptor_places));
}

static bool fill_with_indexes(const struct bpf_map *map, uint32_t first)
{
    for (uint32_t index = first + bpf_map__max_entries(map); index-- > first;)
        if (bpf_map_update_elem(bpf_map__fd(map), NULL, &index, BPF_ANY))
            return false;
    return true;
}

static bool free_workspaces(const struct sampler_bpf *skeleton, bool has_side)
{
    const struct bpf_map *of_ticks = skeleton->maps.free_workspaces;
    /* The variable lets tests run what only many deaths at once do. */
    return fill_with_indexes(of_ticks, 0) &&
           (!has_side || getenv("PYBPF_TEST_WITHOUT_SIDE_WORKSPACES") ||
            fill_with_indexes(skeleton->maps.side_workspaces, bpf_map__max_entries(of_ticks)));
}

static struct sampler_bpf *open_configured(const struct bpf_capture_options *options, int types)
{
    AUTO_FREE char *types_path = types < 0 ? NULL : xasprintf("/proc/self/fd/%d", types);
    LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path);
    struct sampler_bpf *skeleton = sampler_bpf__open_opts(&open_options);
    if (!skeleton)
        return NULL;
    configure(skeleton, options);
    configure_descriptors(skeleton, options->descriptor_places);
    configure_throttling(skeleton, options->tells_throttling, types);
    configure_deaths(skeleton, options);
    configure_side_snapshots(skeleton, options);
    configure_stalls(skeleton, options);
    return skeleton;
}

struct sampler_bpf *program_load(const struct bpf_capture_options *options, struct side_hooks *side)
{
    program_log_libbpf();
    bool has_side = takes_side_snapshots(options);
    if (has_side && !side_load_expect("side_snapshots"))
        return NULL;
    side->is_pending = has_side;
    AUTO_CLOSE int types = kernel_types_extract();
    struct sampler_bpf *skeleton = open_configured(options, types);
    if (skeleton && !sampler_bpf__load(skeleton) && free_workspaces(skeleton, has_side) &&
        side_hooks_attach(side, skeleton) && side_hooks_finish(side, skeleton))
        return skeleton;
    int cause = errno;
    side_hooks_deinit(side);
    sampler_bpf__destroy(skeleton);
    errno = cause;
    return NULL;
}
