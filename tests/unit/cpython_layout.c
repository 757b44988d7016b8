/* Versions, the table of layouts, and the offsets that interpreters publish. */
#include "support/attached.h"

#define GENERATOR PROJECT_ROOT "/scripts/layouts/generate.py"
#define TABLE PROJECT_ROOT "/user/cpython/layouts/x86_64.inc"

/* The generator also fails if Debian's headers disagree with the others of their release. */
Test(layout, table_is_what_the_headers_give)
{
    static const char *const names[] = {"2.7",  "3.6",   "3.7",   "3.8",    "3.9",
                                        "3.10", "3.11",  "3.12",  "3.13",   "3.14",
                                        "3.15", "3.13t", "3.14t", "debian", "debian-dbg"};
    const char *argv[COUNT_OF(names) + 3] = {python_default()->path, GENERATOR};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        argv[i + 2] = RUN(python_require(names[i])->path, "-c",
                          "import sys, sysconfig; sys.stdout.write(sysconfig.get_path('include'))")
                          ->out;
    }
    struct process *generator = process_wait(process_start(argv, NULL));
    assert_status(generator, 0);
    cr_assert(text_equal(generator->out, file_read(TABLE, NULL)), "regenerate %s", TABLE);
}

Test(layout, versions_are_read_or_refused_by_name)
{
    struct py_version version;
    struct error err;
    cr_assert(py_version_parse(&version, "3.13.2t", &err));
    cr_assert(version.minor == 13 && version.patch == 2 && version.free_threaded);
    cr_assert_str_eq(py_version_unpack(0x030e00c1, true).text, "3.14.0rc1t");
    cr_assert_str_eq(py_version_unpack(0x030b02f0, false).text, "3.11.2");

    static const char *const malformed[] = {"", "3", "3.", "3.12.", "3.268", "3.12 ", "-3.9"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        cr_assert_not(py_version_parse(&version, malformed[i], &err));
        assert_contains(err.cause, "not a Python version");
    }
    static const char *const unknown[] = {"2.6", "3.5", "3.12t", "3.99", "4.0"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        cr_assert(py_version_parse(&version, unknown[i], &err));
        cr_assert_not(py_layout_load(&(struct py_layout){0}, &version, &err));
        assert_contains(err.cause, textf("CPython %s is not supported", unknown[i]));
    }
}

/* Moves each published offset that equals `from`, and gives whether the result is accepted. */
static bool adopt_moved(const struct attached *target, uint64_t from, uint64_t to,
                        struct py_layout *layout)
{
    struct py_published published;
    struct error err;
    cr_assert(memory_read(target->memory, target->runtime.address, &published, sizeof(published)));
    for (size_t i = 0; i < COUNT_OF(published.rest); i++)
        published.rest[i] = published.rest[i] == from ? to : published.rest[i];
    *layout = target->runtime.layout;
    return py_layout_adopt(layout, &published, &err);
}

Test(layout, published_offsets_override_the_table_within_limits)
{
    const struct attached *target =
        attach(START_TARGET(python_require("3.13"), "named_threads.py"));
    const struct walk_layout *walk = &target->runtime.layout.walk;
    struct py_layout moved;
    cr_assert(adopt_moved(target, walk->thread_chunk, walk->thread_chunk + 16, &moved));
    cr_assert_eq(moved.walk.thread_chunk, walk->thread_chunk + 16);
    cr_assert_eq(moved.walk.thread_top, walk->thread_top + 16, "its neighbour moves with it");
    cr_assert_eq(moved.walk.thread_read_size, walk->thread_read_size + 16);

    cr_assert_not(adopt_moved(target, walk->thread_chunk, THREAD_READ_MAX, &moved));
    cr_assert_not(adopt_moved(target, walk->frame_owner, FRAME_READ_MAX, &moved));
    cr_assert_not(adopt_moved(target, walk->code_lines, CODE_READ_MAX, &moved));
    cr_assert_not(adopt_moved(target, walk->interp_threads, UINT64_C(1) << 32, &moved));
}
