#include "capture/bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "capture/load_failure.h"
#include "capture/program.h"
#include "capture/switch_hooks.h"
#include "capture/timers.h"
#include "proc/copied.h"
#include "sampler.skel.h"
#include "wanted_blocks.h"

#define DRAIN_OVER (-ECANCELED)
#define HELD_MOST (64 * MIB)

struct bpf_capture {
    struct bpf_capture_options options;
    struct sampler_bpf *skeleton;
    struct side_hooks side_hooks;
    struct ring_buffer *ring;
    uint32_t (*seen_code)[SEEN_CODE_WAYS];
    struct switch_hooks *hooks;
    struct placement *placement;
    uint64_t events_lost;
    uint64_t drain_start;
    size_t drained; /* bytes, since then */
    bool was_crowded;
    bool is_holding;
    uint64_t *held; /* array: each record's size, and then its bytes */
    struct clock_table *clocks;
};

static int take_record(struct bpf_capture *capture, const void *data, size_t size)
{
    const struct bpf_capture_options *options = &capture->options;
    const struct process_event *event = data;
    const struct snapshot *snapshot = data;
    uint64_t time = 0;
    capture->drained += size + BPF_RINGBUF_HDR_SZ;
    if (event->kind != RECORD_SNAPSHOT && event->kind != RECORD_LAST_WORDS) {
        time = event->time;
        if (options->on_event && event->kind < RECORD_OPENER)
            options->on_event(options->context, event);
        placement_on_event(capture->placement, event);
    } else if (snapshot_fits(snapshot, size)) {
        time = snapshot->time;
        options->on_snapshot(options->context, snapshot);
    }
    /* Or a reader that cannot keep up would never return. */
    return time > capture->drain_start + MILLISECOND ? DRAIN_OVER : 0;
}

static size_t words_in(size_t size)
{
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static bool can_hold(const struct bpf_capture *capture)
{
    return array_length(capture->held) < words_in(HELD_MOST);
}

static int on_record(void *context, void *data, size_t size)
{
    struct bpf_capture *capture = context;
    if (!capture->is_holding)
        return take_record(capture, data, size);
    array_push(capture->held, size);
    memcpy(array_extend(capture->held, words_in(size)), data, size);
    return can_hold(capture) ? 0 : DRAIN_OVER;
}

static bool open_clocks(struct bpf_capture *capture)
{
    const struct sampler_bpf *skeleton = capture->skeleton;
    capture->clocks = clock_table_create(bpf_map__fd(skeleton->maps.clocks),
                                         bpf_map__fd(skeleton->maps.clock_slots),
                                         bpf_map__fd(skeleton->maps.spare_clocks));
    return capture->clocks;
}

static size_t size_of_seen_code(const struct bpf_capture *capture)
{
    return capture->skeleton->rodata->settings.seen_code_sets * sizeof(*capture->seen_code);
}

static bool map_seen_code(struct bpf_capture *capture)
{
    void *sets = mmap(NULL, size_of_seen_code(capture), PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(capture->skeleton->maps.seen_code), 0);
    capture->seen_code = sets == MAP_FAILED ? NULL : sets;
    return capture->seen_code;
}

static bool load(struct bpf_capture *capture)
{
    struct sampler_bpf *skeleton = capture->skeleton =
        program_load(&capture->options, &capture->side_hooks);
    if (!skeleton || !map_seen_code(capture))
        return false;
    capture->ring = ring_buffer__new(bpf_map__fd(skeleton->maps.ring), on_record, capture, NULL);
    return capture->ring && (!capture->options.track_threads || open_clocks(capture));
}

struct bpf_capture *bpf_capture_create(const struct bpf_capture_options *options, struct error *err)
{
    if (!load_may_begin(options->allow_unsafe_kernel, options->audience.is_whole_host, err))
        return NULL;
    AUTO(bpf_capture_destroyp) struct bpf_capture *capture = xcalloc(1, sizeof(*capture));
    capture->options = *options;
    if (!options->audience.is_whole_host)
        capture->hooks = switch_hooks_hold();
    if (!load(capture)) {
        load_explain_failure(errno, err);
        return NULL;
    }
    int program = bpf_program__fd(capture->skeleton->progs.on_tick);
    capture->placement =
        placement_create(program, options->rate, &capture->skeleton->bss->timer_control);
    return timers_check(program, options->rate, err) ? TAKE(capture) : NULL;
}

void bpf_capture_destroy(struct bpf_capture *capture)
{
    if (!capture)
        return;
    placement_destroy(capture->placement);
    switch_hooks_release(capture->hooks);
    clock_table_destroy(capture->clocks);
    if (capture->seen_code)
        munmap(capture->seen_code, size_of_seen_code(capture));
    side_hooks_deinit(&capture->side_hooks);
    ring_buffer__free(capture->ring);
    array_free(capture->held);
    sampler_bpf__destroy(capture->skeleton);
    free(capture);
}

void bpf_capture_enable_ticks(struct bpf_capture *capture, bool enable)
{
    if (enable)
        placement_start(capture->placement, &capture->options.audience);
    else
        placement_stop(capture->placement);
}

void bpf_capture_tick_thread(struct bpf_capture *capture, pid_t tid)
{
    placement_add_thread(capture->placement, tid);
}

void bpf_capture_tick_process(struct bpf_capture *capture, pid_t pid)
{
    placement_on_join(capture->placement, pid);
}

void bpf_capture_set_rate(struct bpf_capture *capture, uint32_t rate)
{
    placement_set_rate(capture->placement, rate);
    capture->skeleton->bss->tick_interval = SECOND / rate;
}

static int targets_fd(const struct bpf_capture *capture)
{
    return bpf_map__fd(capture->skeleton->maps.targets);
}

bool bpf_capture_watch(struct bpf_capture *capture, pid_t pid)
{
    return bpf_map_update_elem(targets_fd(capture), &pid, &(struct target){0}, BPF_NOEXIST) == 0 ||
           errno == EEXIST;
}

bool bpf_capture_is_watching(const struct bpf_capture *capture, pid_t pid)
{
    struct target target;
    return bpf_map_lookup_elem(targets_fd(capture), &pid, &target) == 0;
}

void bpf_capture_sample(struct bpf_capture *capture, pid_t pid, uint32_t image,
                        const struct py_runtime *runtime, const struct py_gil_range *gils)
{
    struct target target;
    if (bpf_map_lookup_elem(targets_fd(capture), &pid, &target))
        return;
    target = (struct target){.image = image,
                             .incarnation = target.incarnation,
                             .roots = runtime->roots,
                             .layout = runtime->layout.walk,
                             .embedding = runtime->embedding};
    for (size_t i = 0; i < MIN(array_length(gils), GIL_RANGES); i++)
        target.gils[i] = (struct address_range){gils[i].start, gils[i].end};
    /* Only if it exists: a process that has exited meanwhile must not come back. */
    bpf_map_update_elem(targets_fd(capture), &pid, &target, BPF_EXIST);
}

void bpf_capture_stop_sampling(struct bpf_capture *capture, pid_t pid)
{
    struct target target;
    if (bpf_map_lookup_elem(targets_fd(capture), &pid, &target) == 0)
        bpf_map_update_elem(targets_fd(capture), &pid,
                            &(struct target){.incarnation = target.incarnation}, BPF_EXIST);
}

void bpf_capture_forget(struct bpf_capture *capture, pid_t pid)
{
    bpf_map_delete_elem(targets_fd(capture), &pid);
}

void bpf_capture_mark_program(struct bpf_capture *capture, uint32_t program, bool is_non_python)
{
    capture->skeleton->bss->non_python_programs[program % NON_PYTHON_SLOTS] =
        is_non_python ? program : 0;
}

void bpf_capture_follow_workers(struct bpf_capture *capture)
{
    capture->skeleton->bss->follows_libraries = true;
}

void bpf_capture_want_blocks(struct bpf_capture *capture, pid_t tid, const uint64_t *blocks)
{
    int map = bpf_map__fd(capture->skeleton->maps.wanted);
    struct wanted_blocks wanted = {.count = MIN(array_length(blocks), WANTED_BLOCKS_MOST)};
    for (size_t i = 0; i < wanted.count; i++)
        wanted.addresses[i] = blocks[i];
    if (wanted.count)
        bpf_map_update_elem(map, &tid, &wanted, BPF_ANY);
    else
        bpf_map_delete_elem(map, &tid);
}

bool bpf_capture_read_spell(const struct bpf_capture *capture, uint32_t key,
                            struct spell_event *present)
{
    struct loop_thread thread;
    if (bpf_map_lookup_elem(bpf_map__fd(capture->skeleton->maps.loop_threads), &key, &thread))
        return false;
    *present = thread.news;
    return true;
}

void bpf_capture_advise(struct bpf_capture *capture, pid_t tid, const struct loop_advice *advice)
{
    int map = bpf_map__fd(capture->skeleton->maps.loop_advices);
    if (advice)
        bpf_map_update_elem(map, &tid, advice, BPF_ANY);
    else
        bpf_map_delete_elem(map, &tid);
}

int bpf_capture_fd(const struct bpf_capture *capture)
{
    return ring_buffer__epoll_fd(capture->ring);
}

void bpf_capture_hold(struct bpf_capture *capture)
{
    capture->is_holding = true;
    if (can_hold(capture))
        ring_buffer__consume(capture->ring);
    capture->is_holding = false;
    if (capture->clocks)
        clock_table_refill(capture->clocks, capture->skeleton->bss->counters.clocks_taken);
}

static void take_held(struct bpf_capture *capture)
{
    AUTO_ARRAY uint64_t *held = TAKE(capture->held);
    for (size_t at = 0; at < array_length(held); at += 1 + words_in(held[at]))
        take_record(capture, &held[at + 1], held[at]);
}

void bpf_capture_drain(struct bpf_capture *capture)
{
    capture->drain_start = clock_now();
    capture->drained = 0;
    take_held(capture);
    ring_buffer__consume(capture->ring);
    capture->was_crowded |= capture->drained > capture->skeleton->rodata->settings.ring_size / 2;
    uint64_t events_lost = capture->skeleton->bss->counters.events_lost;
    if (events_lost != capture->events_lost)
        placement_start_over(capture->placement);
    capture->events_lost = events_lost;
    placement_keep_up(capture->placement);
    if (capture->clocks)
        clock_table_refill(capture->clocks, capture->skeleton->bss->counters.clocks_taken);
}

bool bpf_capture_take_crowding(struct bpf_capture *capture)
{
    bool was_crowded = capture->was_crowded;
    capture->was_crowded = false;
    return was_crowded;
}

void bpf_capture_resend_names(void *context, uint64_t identity)
{
    struct bpf_capture *capture = context;
    struct sampler_bpf *skeleton = capture->skeleton;
    uint32_t *marks = capture->seen_code[identity % skeleton->rodata->settings.seen_code_sets];
    for (int i = 0; i < SEEN_CODE_WAYS; i++)
        if (marks[i] == seen_code_mark(identity, skeleton->bss->unsent_names))
            marks[i] = 0;
    __atomic_add_fetch(&skeleton->bss->seen_code_clearings, 1, __ATOMIC_RELEASE);
}

struct capture_counters bpf_capture_counters(const struct bpf_capture *capture)
{
    return capture->skeleton->bss->counters;
}

struct clock_table *bpf_capture_clocks(struct bpf_capture *capture)
{
    return capture->clocks;
}
