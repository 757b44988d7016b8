#include "run/formats.h"

#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "web/viewer.h"

/* Several formats end in .json and .txt, so those alone choose nothing. */
static const struct format formats[] = {
    {
        .name = "flamegraph",
        .extension = "svg",
        .endings = {".svg"},
        .what = "flamegraph data",
        .write = write_flamegraph,
    },
    {
        .name = "raw",
        .extension = "txt",
        .endings = {".folded", ".collapsed", ".raw"},
        .what = "raw flamegraph data",
        .hint = "Draw it with `pybpf report -f flamegraph`, or any tool that reads folded stacks",
        .write = write_raw,
    },
    {
        .name = "speedscope",
        .extension = "json",
        .endings = {".speedscope.json", ".speedscope"},
        .what = "speedscope file",
        .hint = "Open it at https://www.speedscope.app/",
        .timeline = true,
        .write = write_speedscope,
    },
    {
        .name = "chrometrace",
        .extension = "json",
        .endings = {".trace.json"},
        .what = "chrome trace",
        .hint = "Open it at https://ui.perfetto.dev/",
        .timeline = true,
        .live_only = true,
        .write = write_chrometrace,
    },
    {
        .name = "pprof",
        .extension = "pb.gz",
        .endings = {".pb.gz", ".pprof", ".pprof.gz"},
        .what = "pprof profile",
        .hint = "Read it with `pybpf report` or `go tool pprof`",
        .has_labels = true,
        .binary = true,
        .write = write_pprof,
    },
    {
        .name = "html",
        .extension = "html",
        .endings = {".html", ".htm"},
        .what = "web page",
        .hint = "Open it in a browser; it needs no network",
        .timeline = true,
        .has_labels = true,
        .write = write_html,
    },
    {
        .name = "perf-script",
        .extension = "perf",
        .endings = {".perf"},
        .what = "perf script text",
        .hint = "Open it at https://profiler.firefox.com/",
        .timeline = true,
        .live_only = true,
        .write = write_perf_script,
    },
    {
        .name = "text",
        .extension = "txt",
        .what = "table of functions",
        .write = write_text,
    },
};

static const struct diff_format diff_formats[] = {
    {"text", ".txt", write_diff_table},
    {"json", ".json", write_diff_json},
    {"flamegraph", ".svg", write_diff_flamegraph},
    {"html", ".html", write_diff_html},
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
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (const char *const *ending = formats[i].endings; *ending; ending++)
            if (length >= strlen(*ending) && !strcasecmp(path + length - strlen(*ending), *ending))
                return &formats[i];
    return NULL;
}

const struct diff_format *diff_format_at(size_t index)
{
    return index < COUNT_OF(diff_formats) ? &diff_formats[index] : NULL;
}
