/* The locks that are not Python objects, and each kind of deadlock. */
#include "support/deadlocks.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "proc/procfs.h"
#include "proc/thread.h"
#include "support/core.h"
#include "support/namespace.h"
#include "support/watching.h"

#define WITH_A_GIL(X, ...)                                                                         \
    GIL_PYTHONS(X, __VA_ARGS__)                                                                    \
    X(3_6, __VA_ARGS__) X(3_8, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__)

#define WITH_RLOCKS_IN_C(X, ...) X(3_7, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

#define assert_holder(dump, name, tid)                                                             \
    cr_assert_eq(json_integer_value(wait_member(dump, name, "holder")), tid, "%s", name)
#define assert_holding_process(dump, name, pid)                                                    \
    cr_assert_eq(json_integer_value(lock_member(dump, name, "holder_pid")), pid, "%s", name)

static json_t *dump_scene(const char *scene)
{
    return DUMP("-s", "-p", scene_start(python_default(), scene)->pid_text);
}

static const char *text_of(const struct process *target)
{
    return RUN_PYBPF("dump", "-s", "-p", target->pid_text)->out;
}

static bool all_are_in_futex(pid_t pid)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_each(tid, tids) {
        struct blocked_thread blocked;
        thread_locate(pid, *tid, &blocked);
        if (blocked.call.number != SYS_futex)
            return false;
    }
    return true;
}

/* Its waiter for the GIL never sleeps for long. */
static struct process *start_gil_scene(const struct python *python)
{
    struct process *target = START_TARGET(python, "deadlocks.py", "gil");
    wait_until(all_are_in_futex(target->pid));
    return target;
}

Test(deadlocks, each_kind_of_mutex_has_its_holder)
{
    lockers_build();
    struct process *target = scene_start(python_default(), "kinds");
    json_t *dump = DUMP("-p", target->pid_text);
    const char *const *kinds =
        ARGS("plain", "recursive", "checked", "adaptive", "inheriting", "tough");
    for (; *kinds; kinds++)
        assert_holder(dump, textf("wants %s", *kinds), tid_named(dump, textf("has %s", *kinds)));
    assert_holder(dump, "wants native", scene_id(target, "locker"));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "");
}

Test(deadlocks, a_shared_mutex_is_held_outside_the_dump)
{
    lockers_build();
    struct process *target = scene_start(python_default(), "shared");
    json_t *dump = DUMP("-p", target->pid_text);
    assert_holder(dump, "waiter", scene_id(target, "child"));
    assert_holding_process(dump, "waiter", scene_id(target, "child"));
}

Test(deadlocks, other_futexes_are_no_mutexes)
{
    json_t *dump = dump_scene("lookalikes");
    for (const char *const *name = ARGS("semaphore", "condition", "low-level", "stream"); *name;
         name++) {
        cr_assert_str_eq(json_string_value(wait_member(dump, *name, "syscall")), "futex");
        cr_assert_str_neq(text_at(wait_member(dump, *name, "lock"), "kind"), "mutex", "%s", *name);
        assert_holder(dump, *name, 0);
    }
}

static void check_file_locks(void)
{
    struct process *target =
        START_TARGET(python_default(), "deadlocks.py", "files", scratch_folder());
    wait_until_asleep(target->pid);
    json_t *dump = DUMP("-p", target->pid_text);
    for (const char *const *name = ARGS("flock", "posix", "ofd"); *name; name++) {
        assert_holding_process(dump, *name, scene_id(target, *name));
        assert_holder(dump, *name, 0);
    }
    assert_holding_process(dump, "inherited", scene_id(target, "heir"));
    cr_assert_eq(json_integer_value(lock_member(dump, "shared", "other_holders")), 1);
    assert_contains(
        target->out,
        textf("reader %d\n", (int)json_integer_value(lock_member(dump, "shared", "holder_pid"))));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "");
}

Test(deadlocks, file_locks_are_held_by_processes)
{
    check_file_locks();
}

/* There /proc/locks lacks the lock whose taker has gone. */
Test(deadlocks, file_locks_seen_from_within_a_namespace)
{
    pid_namespace_enter();
    check_file_locks();
}

Test(deadlocks, owners_are_translated_out_of_a_namespace)
{
    pid_namespace_enter();
    struct process *target = scene_start(python_default(), "mutexes");
    pid_namespace_leave();
    target->pid_text = textf("%d", target->pid); /* for gdb too, which is outside */
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert_neq(tid_named(dump, "right"),
                  json_integer_value(
                      json_object_get(dump_thread_named(dump, "right"), "namespace_thread_id")));
    assert_holder(dump, "left", tid_named(dump, "right"));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "left right");

    json_t *core = DUMP("--core", make_core(target));
    assert_holder(core, "left", tid_named(core, "right"));
    cr_assert_str_eq(threads_with(core, "deadlocked"), "left right");
}

TestKeyPythons(deadlocks, a_cycle_of_mutexes)
{
    json_t *dump = DUMP("--sampler=poll", "-p", scene_start(python, "mutexes")->pid_text);
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "left right");
    cr_assert_str_eq(threads_with(dump, "behind_deadlock"), "queued");
}

TEST_ON(WITH_RLOCKS_IN_C, deadlocks, a_cycle_of_rlocks)
{
    json_t *dump = DUMP("-p", scene_start(python, "rlocks")->pid_text);
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "left right");
    cr_assert_str_eq(threads_with(dump, "behind_deadlock"), "joiner");
}

Test(deadlocks, a_thread_waits_for_itself)
{
    for (const char *const *scene = ARGS("itself", "nested_with"); *scene; scene++) {
        const char *text = text_of(scene_start(python_default(), *scene));
        cr_assert(text_starts_with(text, "Deadlock: a thread waits for itself\n"), "%s", text);
        assert_contains(text, " that it holds itself");
    }
}

Test(deadlocks, a_cycle_through_join)
{
    struct process *target = scene_start(python_default(), "join");
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "parent child");
    const char *text = text_of(target);
    assert_contains(text, textf("\"parent\" waits for the end of thread %d \"child\"\n",
                                tid_named(dump, "child")));
}

TEST_ON(WITH_A_GIL, deadlocks, a_cycle_through_the_gil)
{
    struct process *target = start_gil_scene(python);
    json_t *dump = DUMP("-p", target->pid_text);
    assert_holder(dump, "owner", target->pid);
    assert_holder(dump, "MainThread", tid_named(dump, "owner"));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "MainThread owner");
}

Test(deadlocks, a_cycle_through_a_thread_without_python)
{
    lockers_build();
    struct process *target = scene_start(python_default(), "native");
    const char *line =
        textf("    thread %d waits for the mutex that thread %d \"MainThread\" holds\n",
              scene_id(target, "locker"), target->pid);
    const char *live = text_of(target), *core = RUN_PYBPF("dump", "--core", make_core(target))->out;
    assert_contains(live, line);
    assert_contains(core, line);
}

Test(deadlocks, the_gil_in_a_core)
{
    json_t *dump = DUMP("--core", make_core(start_gil_scene(python_default())));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "MainThread owner");
}

Test(deadlocks, an_owner_that_has_ended)
{
    struct process *target = scene_start(python_default(), "ended");
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert(json_is_true(lock_member(dump, "first", "holder_gone")));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "first second");
    cr_assert_eq(count_occurrences(text_of(target), "Deadlock: a lock will never be released"), 1);
}

Test(deadlocks, an_owner_that_a_fork_left_behind)
{
    json_t *dump =
        DUMP("-p", textf("%d", scene_id(scene_start(python_default(), "forked"), "child")));
    cr_assert(json_is_true(lock_member(dump, "MainThread", "holder_gone")));
    assert_holder(dump, "MainThread", 0);
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "MainThread");
}

Test(deadlocks, an_owner_that_forked_may_yet_release)
{
    json_t *dump = dump_scene("forked_by_owner");
    cr_assert_str_eq(json_string_value(lock_member(dump, "waiter", "kind")), "mutex");
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "");
}

Test(deadlocks, a_cycle_of_processes)
{
    struct process *target = scene_start(python_default(), "flocks");
    const char *text = text_of(target);
    cr_assert(text_starts_with(text, "Deadlock: 2 threads wait for each other\n"), "%s", text);
    assert_contains(text, textf(" of process %d waits for the flock %s that process %d holds\n",
                                target->pid, scratch_path("b"), scene_id(target, "child")));
}

Test(deadlocks, any_thread_that_can_wake_may_release_a_file)
{
    const char *text = text_of(scene_start(python_default(), "flocks_beside_a_sleeper"));
    cr_assert_eq(count_occurrences(text, ", held by process "), 2, "%s", text);
    assert_lacks(text, "Deadlock");
}

Test(deadlocks, contention_is_none)
{
    lockers_build();
    struct process *target =
        START_TARGET(python_default(), "deadlocks.py", "contended", scratch_folder());
    size_t holders = 0;
    for (int i = 0; i < 150; i++) {
        const char *text = RUN_PYBPF("dump", "--sampler=poll", "-p", target->pid_text)->out;
        assert_lacks(text, "Deadlock");
        assert_lacks(text, "no longer exists");
        holders += count_occurrences(text, "mutex, held by");
    }
    cr_assert_gt(holders, 20);
}

static void watch_every_kind(const char *sampler)
{
    lockers_build();
    pid_namespace_enter();
    const struct python *python = python_default();
    START_TARGET(python, "deadlocks.py", "contended", scratch_folder());
    START_TARGET(python, "deadlocks.py", "timed");
    START_TARGET(python, "deadlocks.py", "gil");
    struct process *watch = watch_when_ready(START_PYBPF("watch", "--all", "--json", sampler));
    for (const char *const *scene = ARGS("flocks", "forked", "native", "join"); *scene; scene++)
        START_TARGET(python, "deadlocks.py", *scene, scratch_folder());
    process_wait_for(watch, "\"GIL\"");
    process_wait_for(watch, "\"flock /");
    process_wait_for(watch, "\"holder\": null");
    process_wait_for(watch, "\"[native thread");
    process_wait_for(watch, "\"parent\"");
    /* By the time that this is found, the others have been looked at again. */
    START_TARGET(python, "deadlocks.py", "itself");
    process_wait_for(watch, "\"again\"");
    cr_assert_eq(json_array_size(parse_lines(process_stop(watch, SIGINT)->out)), 6, "%s",
                 watch->out);
}

Test(deadlocks, watch_reports_each_kind_once)
{
    require_bpf();
    watch_every_kind("--sampler=bpf");
}

Test(deadlocks, watch_needs_no_bpf)
{
    watch_every_kind("--sampler=poll");
}

/* The wait that closes this cycle has a timeout, so no new suspect shows it. */
Test(deadlocks, watch_sees_a_holder_come_to_want_the_gil)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "deadlocks.py", "gil_later");
    wait_until_asleep(target->pid);
    struct process *other = scene_start(python_default(), "itself");
    struct process *watch = START_WATCH("-p", target->pid_text, "-p", other->pid_text);
    process_wait_for(watch, ", and so for itself");
    assert_lacks(watch->out, "GIL");
    process_send(target, "\n");
    process_wait_for(watch, textf("\"owner\" waits for GIL, and so for thread %d\n", target->pid));
}

Test(deadlocks, watch_calls_no_joined_thread_a_holder)
{
    require_bpf();
    struct process *target = scene_start(python_default(), "join");
    pid_t child = tid_named(DUMP("-p", target->pid_text), "child");
    process_wait_for(START_WATCH("-p", target->pid_text),
                     textf("\"parent\" waits for Thread.join, and so for thread %d\n", child));
}
