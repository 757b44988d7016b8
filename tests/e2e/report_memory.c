/* Profiles whose values are bytes. */
#include <sys/stat.h>

#include "support/test.h"
#include "support/windows.h"

/* Go's pprof turns the text of gperftools into its own four columns. */
static const char *heap_profile(void)
{
    const char *text = scratch_path("heap.txt"), *path = scratch_path("heap.pb.gz");
    const char *heap = "heap profile: 5: 3146240 [15: 9438720] @ heapprofile\n"
                       "3: 3145728 [9: 9437184] @ 0x1001 0x3001\n"
                       "2: 512 [6: 1536] @ 0x2001 0x3001\n";
    file_write(text, heap, strlen(heap));
    assert_status(RUN(require_tool("go"), "tool", "pprof", "-symbolize=none", "-proto", "-output",
                      path, text),
                  0);
    return path;
}

static const char *report(const char *format, const char *path)
{
    return report_raw(RUN_PYBPF("report", "--rate", "100", "-f", format, "-o", "-", path));
}

Test(report_memory, every_format_has_the_unit)
{
    const char *heap = heap_profile();
    const char *text = report("text", heap);
    assert_contains(text, "5 objects of memory in use\n");
    assert_contains(text, "   %Own  %Total   OwnSize  TotalSize  Function");
    assert_contains(text, " 99.98%  99.98%   3.00MiB    3.00MiB  0x1000");
    assert_contains(text, "  0.02%   0.02%      512B       512B  0x2000");
    assert_text(report("raw", heap), "0x3000;0x1000 3145728\n0x3000;0x2000 512\n");
    assert_contains(report("flamegraph", heap), "0x1000 (3.00MiB, 99.98%)");
    assert_contains(report("speedscope", heap), "\"unit\":\"bytes\"");
    assert_contains(report("speedscope", heap), "\"weights\":[3145728,512]");

    const char *copy = scratch_path("copy.pb.gz");
    assert_status(RUN_PYBPF("report", heap, "-o", copy), 0);
    assert_contains(pprof_raw(copy),
                    "inuse_objects/count inuse_space/bytes\n          3    3145728:");
    assert_text(report("text", copy), text);
}

Test(report_memory, in_a_folder_it_is_skipped_unless_asked_for)
{
    mkdir(scratch_path("both"), 0700);
    const char *folded = scratch_write("both/cpu.folded", "main 1\n");
    const char *folder = scratch_path("both"), *heap = heap_profile();
    assert_status(RUN("cp", heap, folder), 0);
    const struct process *run = RUN_PYBPF("report", "-f", "raw", folder);
    assert_status(run, 0);
    assert_text(run->out, REPORT(folded));
    assert_contains(run->err, "heap.pb.gz: it holds memory in use");
    assert_status(
        RUN_PYBPF("diff", "--by-share", folder, scratch_write("after.folded", "main 2\n")), 0);
    assert_text(REPORT(folder, "--where", "mode=heap"), REPORT(heap));
}

Test(report_memory, it_is_mixed_with_nothing_else)
{
    const char *heap = heap_profile(), *store = scratch_path("store");
    const char *folded = scratch_path("a.folded");
    ADD_WINDOW(store, SOME_HOUR, "main 1");
    file_write(folded, "main 1\n", 7);
    assert_refused(RUN_PYBPF("report", store, heap), 1,
                   "memory in use cannot be added to CPU time");
    assert_refused(RUN_PYBPF("report", heap, folded), 1, "time cannot be added to memory in use");
    assert_refused(RUN_PYBPF("report", "--rate", "100", folded, heap), 1,
                   "memory in use cannot be added to time");
    assert_refused(RUN_PYBPF("diff", "--by-share", folded, heap), 1, "AFTER holds memory in use");
    assert_text(REPORT(store, heap, "--where", "mode=heap"), REPORT(heap));

    const char *allocated = scratch_path("allocated");
    ADD_WINDOW(allocated, SOME_HOUR, "main 15", .mode = PROFILE_ALLOC);
    assert_contains(report("text", allocated), "15 objects of allocated memory");
    assert_refused(RUN_PYBPF("report", heap, allocated), 1,
                   "allocated memory cannot be added to memory in use");
}
