/* A core file, taken all the way through `dump`. */
#include "base/cleanup.h"
#include "base/text.h"
#include "formats/dump_output.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"

static void check_output(const struct dump *dump, const struct dump_style *style, bool as_json)
{
    struct text_buffer out;
    (as_json ? dump_write_json : dump_write_text)(dump, style, text_buffer_open(&out));
    AUTO_FREE char *written = text_buffer_close(&out);
    (as_json ? expect_json : expect_printable)(written, out.size);
}

/* The input's size picks the options. */
void fuzz_core(const uint8_t *data, size_t size)
{
    struct unwind_options unwind = {.native = size & 1, .native_all = size & 1};
    struct dump_request request = {&(struct target_spec){0}, &unwind,
                                   .value_budget = size & 2 ? 128 : 0,
                                   .tasks = size & 8 ? TASKS_LISTED : TASKS_NOTICED};
    struct dump_style style = {
        .grouped = size & 4, .locals = request.value_budget, .tasks = size & 8, .width = 80};
    AUTO(dump_deinit) struct dump dump = {0};
    struct error err = {0};
    const char *path = file_holding(data, size);
    stand_ins_begin((struct cursor){0});
    if (dump_read_core(&dump, path, &request, &err)) {
        check_output(&dump, &style, false);
        check_output(&dump, &style, true);
    } else {
        expect_cause(&err);
    }
    stand_ins_end();
}
