/* `pybpf watch` with each way to choose targets, and to describe their stacks. */
#include "support/deaths.h"

#define CONTAINER "5a5a00000000000000000000000000000000000000000000000000000000c0de"

/* The stranger dies first, so it would have been reported by the time that the other is. */
Test(watch_targets, filters_take_late_comers_and_no_stranger, .fini = cgroups_remove)
{
    require_bpf();
    pid_namespace_enter();
    const char *box = cgroup_make("docker-" CONTAINER ".scope");
    struct process *watches[] = {START_WATCH("--json", "--cgroup", box),
                                 START_WATCH("--json", "--container", "5a5a"),
                                 START_WATCH("--json", "--match", "worker\\.py")};
    struct process *everything = START_WATCH("--json", "--all");
    struct process *stranger = START_VICTIM(python_default(), "wait");
    struct process *member = worker_start_in_cgroup(box);
    worker_do(member, "burn 0.5");
    process_stop(stranger, SIGKILL);
    await_line(everything, "victim.py");
    process_stop(member, SIGKILL);
    for (size_t i = 0; i < COUNT_OF(watches); i++) {
        json_t *death = await_line(watches[i], "\"death\"");
        assert_text(text_at(json_object_get(death, "labels"), "service"), "worker.py");
        assert_contains(death_thread(death, 0), "MainThread: <module>;");
        cr_assert_eq(json_array_size(parse_lines(process_stop(watches[i], SIGINT)->out)), 1);
    }
}

Test(watch_targets, a_death_has_native_frames_and_labels_from_locals)
{
    require_bpf();
    const char *script = scratch_write("shop.py", "import ctypes, sys\n"
                                                  "def handle(tenant):\n"
                                                  "    print('ready', flush=True)\n"
                                                  "    sys.stdin.readline()\n"
                                                  "    ctypes.string_at(8)\n"
                                                  "handle('acme')\n");
    struct process *target = START(python_default()->path, script);
    process_wait_for(target, "ready");
    struct process *watch = WATCH_DEATHS(target, "--native", "--label-from=tenant=handle:tenant");
    process_send(target, "\n");
    json_t *death = only_death(watch);
    assert_text(text_at(json_object_get(death, "labels"), "tenant"), "acme");
    assert_contains(death_thread(death, 0), "<module>;handle;string_at;");
    assert_contains(death_thread(death, 0), ";ffi_call;");
}
