/* A snapshot as it comes out of the ring, named as a recording would name it. */
#include "base/array.h"
#include "base/util.h"
#include "fuzz/capture.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "proc/copied.h"
#include "unwind/namer.h"
#include "unwind/waits.h"

static const char KERNEL_SYMBOLS[] = "ffffffff81000000 T _text\n"
                                     "ffffffff81001000 T __sched_text_start\n"
                                     "ffffffff81002000 T __sched_text_end\n";

/* What the snapshot carries is also all that can be read of its process. */
static struct copied_memory carried;

static bool read_carried(UNUSED struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return memory_read(&carried.memory, address, buffer, size);
}

static bool keep_mappings(UNUSED struct space *space, UNUSED struct error *err)
{
    return true;
}

static void name_snapshot(const struct capture *capture, const struct snapshot *snapshot)
{
    uint8_t bits = capture->header.options;
    struct sampler_options options = {
        .unwind.native = bits & 1,
        .unwind.kernel = bits & 2,
        .unwind.native_all = bits & 4,
        .unwind.full_filenames = true,
        .unwind.function_lines = bits & 8,
        .unwind.bare_names = bits & 16,
    };
    /* All of the process's address space is generated code. */
    AUTO(space_deinit) struct space space = {.refresh = keep_mappings};
    array_push(space.mappings,
               (struct mapping){.end = UINT64_MAX, .executable = true, .path = xstrdup("")});
    AUTO(code_map_destroyp) struct code_map *code = code_map_create(&space, NULL);
    struct process process = {.runtime = capture->runtime, .code = code};
    process_memory(&process)->read = read_carried;
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    AUTO_ARRAY frame_id *frames = NULL;
    struct namer *namer = namer_create(&options, NULL);
    namer_use_profile(namer, profile);
    enum outcome outcome = namer_append(namer, &process, snapshot, &frames);
    expect(outcome != OUTCOME_TORN || !frames);
    array_each(frame, frames)
        expect(*frame < profile_frame_count(profile));
    namer_destroy(namer);
}

static void name_wait(const struct capture *capture, const struct snapshot *snapshot)
{
    AUTO_ARRAY struct py_gil_range *gils = NULL;
    const uint64_t *ends = capture->header.gil_statics;
    array_push(gils, (struct py_gil_range){.start = ends[0], .end = ends[1]});
    struct wait wait = wait_classify(&snapshot->call, gils, &carried.memory);
    expect_clean(wait_label(&wait).text);
}

void fuzz_snapshots(const uint8_t *data, size_t size)
{
    AUTO(capture_close) struct capture capture = {0};
    if (!capture_open(&capture, data, size))
        return;
    const struct snapshot *snapshot = (const struct snapshot *)capture.rest.at;
    if (!snapshot_fits(snapshot, cursor_left(&capture.rest)))
        return;
    copied_memory_init(&carried, snapshot, NULL);
    name_wait(&capture, snapshot);
    file_holding(KERNEL_SYMBOLS, strlen(KERNEL_SYMBOLS));
    stand_ins_begin((struct cursor){0});
    name_snapshot(&capture, snapshot);
    stand_ins_end();
}
