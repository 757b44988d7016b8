/* The readers of folded and pprof files. */
#include "formats/read.h"
#include "base/text.h"
#include "run/formats.h"
#include "support/test.h"
#include "support/windows.h"

#define PLAIN "main (app.py:3);café (app.py:9) 7\nmain (app.py:4) 2\n"

static const char *write_as(const char *format, const struct profile *profile, size_t *size)
{
    struct error err;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    cr_assert(format_named(format)->write(profile, &(struct format_options){0}, out, &err));
    const char *bytes = keep(text_buffer_close(&buffer));
    *size = buffer.size;
    return bytes;
}

static struct input parse(const char *bytes, size_t size)
{
    struct error err;
    struct input input = {0};
    cr_assert(input_parse(&input, bytes, size, &err), "%s", err.cause);
    return input;
}

static const char *refolded(const char *bytes, size_t size)
{
    AUTO(input_deinit) struct input input = parse(bytes, size);
    return write_as("raw", input.profile, &size);
}

static const char *refusal(const char *bytes, size_t size)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    cr_assert_not(input_parse(&input, bytes, size, &err));
    return textf("%s", err.cause);
}

/* A literal and its size, NULs and all. */
#define BYTES(literal) literal, sizeof(literal) - 1

Test(read, folded_however_it_was_saved)
{
    const char *const variants[] = {
        PLAIN,
        "\xef\xbb\xbf# made by hand\r\n\r\nmain (app.py:3);café (app.py:9) 7\r\nmain (app.py:4) "
        "2\r\n",
        "main (app.py:3);café (app.py:9) 7\rmain (app.py:4) 2",
        "  main (app.py:3); café (app.py:9);\t7.0  \n\n\nmain (app.py:4)   2\n",
        "main (app.py:4) 1\n\xef\xbb\xbfmain (app.py:3);café (app.py:9) 7\nmain (app.py:4) 1\nx "
        "0\n",
        "py-spy> Sampling process 100 times a second.\n\n" PLAIN "py-spy> Wrote raw data\n",
        "app.py:main:3;app.py:café:9 7\napp.py:main:4 2\n",
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        assert_text(refolded(variants[i], strlen(variants[i])), PLAIN);
}

Test(read, utf16_and_latin1)
{
    assert_text(refolded(BYTES("\xff\xfe\xe9\0\x3d\xd8\x0d\xdc \0"
                               "5\0\r\0\n\0")),
                "é🐍 5\n");
    assert_text(refolded(BYTES("\xfe\xff\0\xe9\0 \0"
                               "5")),
                "é 5\n");
    assert_text(refolded(BYTES("\xff\xfe\x3d\xd8 \0\x35\0")), "\xef\xbf\xbd 5\n");
    assert_text(refolded(BYTES("caf\xe9 5\n")), "caf\xef\xbf\xbd 5\n");
}

Test(read, frames_are_taken_apart)
{
    AUTO(input_deinit) struct input input = parse(BYTES("f (x) (/my (old) dir/a.py:12) 1\n"));
    const struct frame *frame = profile_frame(input.profile, 1);
    assert_text(profile_string(input.profile, frame->name), "f (x)");
    assert_text(profile_string(input.profile, frame->file), "/my (old) dir/a.py");
    cr_assert_eq(frame->line, 12);
    assert_text(refolded(BYTES("std::sort;operator();(idle);a:b 1\n")),
                "std::sort;operator();(idle);a:b 1\n");
    assert_text(refolded(BYTES("f (a.py:5)_[j];g (a.py:6) [GIL] 1\n")),
                "f (a.py:5)_[j];g (a.py:6) [GIL] 1\n");
}

Test(read, what_was_handed_over_by_mistake_is_refused)
{
    char tar[512] = "store/";
    memcpy(tar + 257, "ustar", sizeof("ustar"));
    assert_contains(refusal(tar, sizeof(tar)), "not a pprof or folded file");
    assert_contains(refusal(BYTES("{\"profiles\":[]}\n")), "not a pprof or folded file");
    assert_contains(refusal(BYTES("BZh91AY&SY\1")), "not a pprof or folded file");
    assert_contains(refusal(BYTES("\177ELF\2\1")), "not a pprof or folded file");
    assert_contains(refusal(BYTES("\xff\xfe\x1f\0\xef\0\x08\0")), "saved as UTF-16");
}

Test(read, a_sum_that_pprof_could_not_hold_is_refused)
{
    const char *text = "";
    for (int i = 0; i < 10; i++)
        text = textf("%sf 999999999999999999\n", text);
    assert_contains(refusal(text, strlen(text)), "limit of 292 years");
}

Test(read, a_command_line_from_py_spy_is_one_frame)
{
    assert_text(refolded(BYTES("process 7:\"python -c a;b = 1\nc()\";f (x.py:1) 4\ng 1\n")),
                "g 1\nprocess 7:\"python -c a\\x3bb = 1\\nc()\";f (x.py:1) 4\n");
}

Test(read, austin_weighs_in_microseconds)
{
    AUTO(input_deinit)
    struct input input =
        parse(BYTES("# austin: 3.7.0\n# interval: 10000\n# mode: wall\n\n"
                    "P93;T0:93;/t.py:<module>:6;/t.py:A.f:5 10117\n"
                    "P93;T0:94;/t.py:<module>:6;/t.py:A.f:5 29883,0,-16\n\n# duration: 50000\n"));
    size_t count;
    const struct sample *total = profile_totals(input.profile, &count);
    const struct profile_info *info = profile_info(input.profile);
    cr_assert(count == 1 && total->count == 4 && total->value == 40 * MILLISECOND);
    cr_assert_eq(profile_origin(input.profile, total->origin)->pid, 93);
    cr_assert(info->rate == 100 && info->mode == PROFILE_WALL);
    cr_assert_eq(info->duration, 50 * MILLISECOND);
    assert_text(write_as("raw", input.profile, &count), "<module> (/t.py:6);A.f (/t.py:5) 4\n");
}

Test(read, bad_folded_input_is_named)
{
    assert_contains(refusal(BYTES("a 1\r\n\r\na;b\r\n")), "line 3: 'a;b' does not end in");
    assert_contains(refusal(BYTES("a 1,234\n")), "whole count");
    assert_contains(refusal(BYTES("a 1.234\n")), "whole count");
    assert_contains(refusal(BYTES("a -1\n")), "whole count");
    assert_contains(refusal(BYTES("a 99999999999999999999\n")), "whole count");
    assert_contains(refusal(BYTES("# mode: memory\nP1;T1;a:b:1 5\n")), "memory");
    assert_contains(refusal(BYTES("<?xml version=\"1.0\"?>")), "not a pprof or folded file");
    assert_contains(refusal(BYTES("")), "empty");
}

Test(read, depth_has_a_limit)
{
    size_t size = 2 * (READ_MAX_DEPTH + 1);
    char *text = keep(xcalloc(size + 3, 1));
    for (size_t i = 0; i < size; i++)
        text[i] = "f;"[i % 2];
    memcpy(text + size, " 1", 3);
    assert_contains(refusal(text, size + 2), "deeper than the limit");
    cr_assert_eq(count_occurrences(refolded(text + 2, size), "f"), READ_MAX_DEPTH);
}

/* Built by hand: ids out of order, an inlined call, an unnamed address, and milliseconds alone. */
#define FOREIGN                                                                                    \
    "\x0a\x04\x08\x01\x10\x02"                                 /* cpu/milliseconds */              \
    "\x12\x06\x08\x01\x08\x63\x10\x28"                         /* [1, 99]: 40 */                   \
    "\x22\x0c\x08\x63\x22\x02\x08\x07\x22\x04\x08\x05\x10\x03" /* 7 inlined into 5 */              \
    "\x22\x04\x08\x01\x18\x7f"                                 /* only an address */               \
    "\x2a\x04\x08\x07\x10\x03\x2a\x06\x08\x05\x18\x04\x20\x05" /* functions */                     \
    "\x32\x00\x32\x03"                                                                             \
    "cpu\x32\x0cmilliseconds\x32\x02in\x32\x03out\x32\x04m.go"                                     \
    "\x5a\x04\x08\x01\x10\x02\x60\x05" /* a period of 5 ms */

Test(read, another_tools_pprof)
{
    assert_text(refolded(BYTES(FOREIGN)), "out (m.go:3);in;0x7f 8\n");
    assert_contains(refusal(BYTES(FOREIGN "\x12\x04\x08\x02\x10\x01\x12\x04\x08\x09\x10\x01")),
                    "damaged");
    assert_contains(refusal(BYTES(FOREIGN "\x12\x02\x08\x01")), "wrong number of values");
    assert_contains(refusal(BYTES(FOREIGN "\x12\x0b\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")),
                    "negative");
    assert_contains(refusal(BYTES("\x0a\x04\x08\x01\x10\x02\x32\x00\x32\x05inuse\x32\x01x")),
                    "measures inuse, not time or memory");
}

Test(read, our_pprof_loses_nothing)
{
    AUTO(input_deinit) struct input first = parse(BYTES("[gc];read (libc.so.6) 1\n" PLAIN));
    struct profile *profile = first.profile;
    *profile_edit_info(profile) =
        (struct profile_info){.mode = PROFILE_GIL,
                              .rate = 997,
                              .sampler = profile_intern_string(profile, "poll"),
                              .start = 5,
                              .start_unix = 5,
                              .duration = 6,
                              .losses = {1, 2, 3, 4},
                              .extent = {EXTENT_RUN, 8, 9}};
    struct label label = {profile_intern_string(profile, "k"), profile_intern_string(profile, "v")};
    struct origin origin = {7, 8, 9, label.value,
                            .labels = profile_intern_labels(profile, &label, 1)};
    struct sample sample = {.value = 11, .count = 2, .stack = 1, .state = THREAD_WAITING_GIL};
    sample.origin = profile_intern_origin(profile, &origin);
    profile_add(profile, &sample);
    size_t size, second_size;
    const char *bytes = write_as("pprof", profile, &size);
    AUTO(input_deinit) struct input second = {0};
    AUTO_FCLOSE FILE *file = tmpfile();
    cr_assert(fwrite(bytes, size, 1, file) == 1 && fseek(file, 0, SEEK_SET) == 0 &&
              fflush(file) == 0);
    cr_assert(input_read(&second, fileno(file), &(struct error){0}));
    const struct profile_info *info = profile_info(second.profile);
    cr_assert(info->mode == PROFILE_GIL && info->rate == 997 && info->losses.cut == 4);
    cr_assert(info->extent.kind == EXTENT_RUN && info->extent.series == 8 &&
              info->extent.windows == 9);

    const struct sample *last = &profile_totals(second.profile, &second_size)[3];
    const struct origin *read = profile_origin(second.profile, last->origin);
    cr_assert(last->value == 11 && last->state == THREAD_WAITING_GIL);
    cr_assert(read->pid == 7 && read->tid == 8 && read->ident == 9);
    cr_assert_eq(profile_labels(second.profile, read->labels).count, 1);
    cr_assert_eq(profile_frame(second.profile, profile_stack(second.profile, 1).frames[0])->kind,
                 FRAME_GC);
    assert_text(write_as("raw", second.profile, &size), write_as("raw", profile, &second_size));
}

/* Under the sanitizers, which are what catch a misstep here. */
Test(read, mutated_input_is_read_or_refused)
{
    const char folded[] = "# interval: 10\nprocess 1:\"a\nb\";" PLAIN "P1;T2;a.py:f:1 5,0,0\n";
    unsigned seed = 1, refused = 0;
    for (int round = 0; round < 6000; round++) {
        size_t size = round % 2 ? sizeof(FOREIGN) - 1 : sizeof(folded) - 1;
        size -= round % 3 ? 0 : rand_r(&seed) % size;
        AUTO_FREE char *bytes = xmemdup(round % 2 ? FOREIGN : folded, size);
        for (int i = 0; i < 2; i++)
            bytes[rand_r(&seed) % size] = (char)rand_r(&seed);
        struct error err = {0};
        AUTO(input_deinit) struct input input = {0};
        refused += !input_parse(&input, bytes, size, &err) && *err.cause;
    }
    assert_between(refused, 1000, 5900);
}
