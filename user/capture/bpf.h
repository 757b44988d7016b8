/* Snapshots and process events from BPF. Everything that it puts into the kernel is held by a
 * descriptor, so nothing outlives pybpf. */
#pragma once

#include "base/cleanup.h"
#include "capture/bpf_options.h"
#include "capture/clock_table.h"
#include "cpython/gil.h"
#include "spell.h"

struct bpf_capture;

/* Process events flow from here on; ticks only while enabled. */
struct bpf_capture *bpf_capture_create(const struct bpf_capture_options *options,
                                       struct error *err);
void bpf_capture_destroy(struct bpf_capture *capture);
DEFINE_CLEANUP(struct bpf_capture, bpf_capture_destroy)

void bpf_capture_enable_ticks(struct bpf_capture *capture, bool enable);
/* In place of that: ticks in one thread, which interrupt nothing else. */
void bpf_capture_tick_thread(struct bpf_capture *capture, pid_t tid);
/* For a process that has joined the audience otherwise than by its birth. */
void bpf_capture_tick_process(struct bpf_capture *capture, pid_t pid);
/* Sets the timers to another rate, at most the first. Snapshots' weights follow. */
void bpf_capture_set_rate(struct bpf_capture *capture, uint32_t rate);

/* Reports a process's events without sampling it. False when there is no room. */
bool bpf_capture_watch(struct bpf_capture *capture, pid_t pid);
bool bpf_capture_is_watching(const struct bpf_capture *capture, pid_t pid);
/* Samples a watched process until it execs. Its snapshots carry `image`, which is not 0. `gils` is
 * an array, and may be NULL. */
void bpf_capture_sample(struct bpf_capture *capture, pid_t pid, uint32_t image,
                        const struct py_runtime *runtime, const struct py_gil_range *gils);
/* Goes back to only watching it. */
void bpf_capture_stop_sampling(struct bpf_capture *capture, pid_t pid);
void bpf_capture_forget(struct bpf_capture *capture, pid_t pid);
/* The exec of a program that never runs Python is not urgent, and is slow to ask for a probe. */
void bpf_capture_mark_program(struct bpf_capture *capture, uint32_t program, bool is_non_python);
/* With COPY_WORKERS: lets ticks copy what a RECORD_WORKERS offers. */
void bpf_capture_follow_workers(struct bpf_capture *capture);
/* With COPY_LOCALS: what the thread's ticks are to copy from now on. An array, or NULL. */
void bpf_capture_want_blocks(struct bpf_capture *capture, pid_t tid, const uint64_t *blocks);
/* With `stall`: takes the key of a spell_event. False when BPF no longer has the thread. */
bool bpf_capture_read_spell(const struct bpf_capture *capture, uint32_t key,
                            struct spell_event *present);
/* It holds until it is withdrawn, by NULL. */
void bpf_capture_advise(struct bpf_capture *capture, pid_t tid, const struct loop_advice *advice);

/* Readable when draining is urgent. Drain a few times a second in any case. */
int bpf_capture_fd(const struct bpf_capture *capture);
/* Hands over every record that was sent before the call. */
void bpf_capture_drain(struct bpf_capture *capture);
/* Empties the ring into memory, for the next drain: no callback runs. */
void bpf_capture_hold(struct bpf_capture *capture);
/* Whether the ring may have been full since the last call. Not all that it turns away is counted.
 */
bool bpf_capture_take_crowding(struct bpf_capture *capture);
/* Has the names of that code object sent once more. It takes a struct bpf_capture. */
void bpf_capture_resend_names(void *context, uint64_t identity);
struct capture_counters bpf_capture_counters(const struct bpf_capture *capture);

/* NULL without track_threads. */
struct clock_table *bpf_capture_clocks(struct bpf_capture *capture);
