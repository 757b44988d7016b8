/* A core names its signal and marks the thread that took it. */
#include "support/core.h"
#include "support/dump.h"
#include "support/pattern.h"

static const char *core_of(const char *call)
{
    const char *core = scratch_path("core");
    const char *code = textf("import ctypes, os, threading\n"
                             "crasher = threading.Thread(target=lambda: %s, name='crasher')\n"
                             "crasher.start(); crasher.join()",
                             call);
    RUN(require_tool("gdb"), "-nx", "-batch", "--readnever", "-iex", "set auto-load off", "-ex",
        "run", "-ex", textf("gcore %s", core), "--args", python_default()->path, "-c", code);
    return core;
}

Test(core_signals, a_fault_has_its_thread_and_address)
{
    const char *core = core_of("ctypes.c_int.from_address(0x1230).value");
    const char *text = RUN_PYBPF("dump", "--core", core)->out;
    assert_pattern(text, "^Signal 11 \\(SIGSEGV\\): ");
    assert_contains(text, "\"crasher\" [faulted: SIGSEGV at 0x1230]\n");
    cr_assert_eq(count_occurrences(text, "SIGSEGV"), 2);
    json_t *dump = DUMP("--core", core);
    cr_assert(json_is_null(json_object_get(dump_thread_named(dump, "MainThread"), "signal")));
    json_t *signal = json_object_get(dump_thread_named(dump, "crasher"), "signal");
    cr_assert_str_eq(text_at(signal, "name"), "SIGSEGV");
    cr_assert_eq(json_integer_value(json_object_get(signal, "address")), 0x1230);
    assert_lacks(RUN_SCRIPT("py-spy dump --core %s", core)->out, "SIGSEGV");
}

Test(core_signals, an_abort_is_no_fault)
{
    assert_contains(RUN_PYBPF("dump", "--core", core_of("os.abort()"))->out,
                    "\"crasher\" [received SIGABRT]\n");
}

Test(core_signals, a_debuggers_own_stop_marks_no_thread)
{
    const char *core = make_core(START_TARGET(python_default(), "variables.py"));
    assert_contains(RUN_PYBPF("dump", "--core", core)->out, ": \"MainThread\"\n");
}
