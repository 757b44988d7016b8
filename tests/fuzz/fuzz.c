#include "fuzz/fuzz.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/util.h"

static const struct harness harnesses[] = {
    {"code", fuzz_code, false},
    {"core", fuzz_core, true},
    {"elf", fuzz_elf, true},
    {"fleet", fuzz_fleet, false},
    {"folded", fuzz_profile, false},
    {"frames", fuzz_frames, true},
    {"otlp", fuzz_otlp, false},
    {"pprof", fuzz_profile, false},
    {"procfs", fuzz_procfs, false},
    {"snapshots", fuzz_snapshots, true},
    {"heap", fuzz_heap, true},
    {"tasks", fuzz_tasks, true},
    {"text", fuzz_text, false},
    {"unwind", fuzz_unwind, true},
    {"greenlets", fuzz_greenlets, true},
    {"values", fuzz_values, true},
};

const struct harness *harness_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(harnesses); i++)
        if (text_equal(name, harnesses[i].name))
            return &harnesses[i];
    return NULL;
}

void expectation_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

void expect_clean(const char *text)
{
    expect(!text || utf8_is_clean(text, strlen(text)));
}

void expect_printable(const char *text, size_t size)
{
    expect(utf8_is_clean(text, size));
    for (const char *at = text; at < text + size;) {
        uint32_t character = utf8_next(&at, text + size);
        expect(character == '\n' || !text_is_control(character));
    }
}

void expect_json(const char *text, size_t size)
{
    json_t *parsed = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
    expect(parsed);
    json_decref(parsed);
}

void expect_cause(const struct error *err)
{
    expect(err->cause[0]);
}

char *input_as_string(const uint8_t *data, size_t size)
{
    size = strnlen((const char *)data, size);
    return memcpy(xcalloc(size + 1, 1), data, size);
}
