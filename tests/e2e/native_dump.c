/* `dump --native`, of live processes and of cores. */
#include "support/dump.h"
#include "support/native.h"

#define ASLEEP "<module>;asleep;" HOPS_CHAIN ";nap;"

static struct process *start_asleep(const struct python *python)
{
    /* Or the core of a free-threaded build would take a gigabyte. */
    setenv("MIMALLOC_ARENA_RESERVE", "0", true);
    struct process *target = mixed_start(python, "asleep");
    wait_for_read(target->pid);
    return target;
}

static void assert_asleep(json_t *dump)
{
    cr_assert_eq(json_array_size(dump), 1);
    const char *stack = dump_stack(json_array_get(dump, 0));
    cr_assert(text_starts_with(stack, ASLEEP), "%s", stack);
}

TestKeyPythons(native_dump, merges_a_sleeping_thread_and_its_core)
{
    struct process *target = start_asleep(python);
    assert_asleep(DUMP("--native", "-p", target->pid_text));
    assert_status(RUN(require_tool("gcore"), "-o", scratch_path("core"), target->pid_text), 0);
    assert_asleep(DUMP("--native", "--core", scratch_path(textf("core.%d", target->pid))));
}

Test(native_dump, accepts_every_combination_of_flags)
{
    const char *pid = start_asleep(python_default())->pid_text;
    assert_asleep(DUMP("-p", pid, "--native-all"));
    assert_asleep(DUMP("-p", pid, "--native", "--native-all"));
    assert_asleep(DUMP("-p", pid, "--native", "--nonblocking"));
    assert_asleep(DUMP("-p", pid, "--native-all", "--nonblocking"));
    assert_asleep(DUMP("-p", pid, "--native", "--native-all", "--nonblocking"));
    assert_asleep(DUMP("-p", pid, "--native", "--blocking"));
    assert_asleep(DUMP("-p", pid, "--native", "--sampler", "poll"));
}

Test(native_dump, native_all_adds_a_running_thread_without_python)
{
    require_bpf();
    const char *pid = mixed_start(python_default(), "foreign_thread")->pid_text;
    cr_assert_eq(json_array_size(DUMP("-p", pid, "--native")), 1);
    json_t *dump = DUMP("-p", pid, "--native-all");
    cr_assert_eq(json_array_size(dump), 2);
    assert_contains(
        textf("%s %s", dump_stack(json_array_get(dump, 0)), dump_stack(json_array_get(dump, 1))),
        ";worker");
}

Test(native_dump, shows_where_a_thread_sleeps_in_the_kernel)
{
    require_root();
    json_t *dump = DUMP("--kernel", "-p", start_asleep(python_default())->pid_text);
    const char *stack = dump_stack(json_array_get(dump, 0));
    assert_contains(stack, "<module>;asleep;first;second;third;fourth;fifth;");
    assert_contains(stack, ";vfs_read;");
}

/* Root first. The C library is left out, since the two
 * programs choose differently among its aliases. */
static const char *eu_stack_frames(const char *pid)
{
    struct process *peer = RUN(require_tool("eu-stack"), "--inlines", "--module", "-p", pid);
    const char *frames = "";
    for (char *rest = peer->out, *line; (line = strsep(&rest, "\n"));) {
        char name[256];
        if (sscanf(line, "#%*s %*s %255[^. ]", name) == 1 && !strstr(line, "/libc.so"))
            frames = textf("%s;%s", name, frames);
    }
    return frames;
}

/* The interpreter has no DWARF here: eu-stack misses calls that were inlined at link time. */
static void assert_agrees_with_eu_stack(const char *version)
{
    struct process *target = mixed_start_stripped(version, "--strip-debug", "asleep");
    const char *pid = target->pid_text;
    wait_for_read(target->pid);
    json_t *thread = json_array_get(DUMP("--keep-cpython-evals", "-p", pid), 0);
    const char *ours = "";
    size_t index;
    json_t *frame;
    json_array_foreach(json_object_get(thread, "frames"), index, frame)
    {
        const char *module = text_at(frame, "module");
        if (module[0] && !strstr(module, "/libc.so"))
            ours = textf("%s;%s", text_at(frame, "name"), ours);
    }
    assert_contains(ours, ";hop_inner;");
    cr_assert_str_eq(strchr(ours, ';'), strchr(eu_stack_frames(pid), ';'));
}

Test(native_dump, agrees_with_eu_stack_without_frame_pointers)
{
    assert_agrees_with_eu_stack("3.9");
}

Test(native_dump, agrees_with_eu_stack_with_frame_pointers)
{
    assert_agrees_with_eu_stack("3.15");
}
