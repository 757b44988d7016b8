/* The table of output formats. */
#include "formats/format.h"

#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "formats/writers.h"

static const struct format formats[] = {
    {
        .name = "flamegraph",
        .extension = "svg",
        .what = "flamegraph data",
        .write = write_flamegraph,
    },
    {
        .name = "raw",
        .extension = "txt",
        .what = "raw flamegraph data",
        .hint = "Draw it with `pybpf report -f flamegraph`, or any tool that reads folded stacks",
        .write = write_raw,
    },
    {
        .name = "speedscope",
        .extension = "json",
        .what = "speedscope file",
        .hint = "Open it at https://www.speedscope.app/",
        .timeline = true,
        .write = write_speedscope,
    },
    {
        .name = "chrometrace",
        .extension = "json",
        .what = "chrome trace",
        .hint = "Open it at https://ui.perfetto.dev/",
        .timeline = true,
        .write = write_chrometrace,
    },
    {
        .name = "pprof",
        .extension = "pb.gz",
        .what = "pprof profile",
        .hint = "Read it with `pybpf report` or `go tool pprof`",
        .binary = true,
        .write = write_pprof,
    },
    {
        .name = "html",
        .extension = "html",
        .what = "web page",
        .hint = "Open it in a browser; it needs no network",
        .timeline = true,
        .write = write_html,
    },
    {
        .name = "perf-script",
        .extension = "perf",
        .what = "perf script text",
        .hint = "Open it at https://profiler.firefox.com/",
        .timeline = true,
        .write = write_perf_script,
    },
    {
        .name = "text",
        .extension = "txt",
        .what = "table of functions",
        .write = write_text,
    },
};

/* Several formats end in .json and .txt, so those alone decide nothing. */
static const struct {
    const char *ending;
    const char *format;
} endings[] = {
    {".svg", "flamegraph"},
    {".folded", "raw"},
    {".collapsed", "raw"},
    {".raw", "raw"},
    {".speedscope.json", "speedscope"},
    {".speedscope", "speedscope"},
    {".trace.json", "chrometrace"},
    {".pb.gz", "pprof"},
    {".pprof", "pprof"},
    {".pprof.gz", "pprof"},
    {".html", "html"},
    {".htm", "html"},
    {".perf", "perf-script"},
};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? &formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t ending = strlen(endings[i].ending);
        if (length >= ending && strcasecmp(path + length - ending, endings[i].ending) == 0)
            return format_named(endings[i].format);
    }
    return NULL;
}

bool format_suits_stored(const struct format *format)
{
    return !format->timeline || format == format_named("html") ||
           format == format_named("speedscope");
}
