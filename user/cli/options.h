/* The one table of options, and the configuration that they come to. Lists are arrays
 * (base/array.h), and what was not given is 0. */
#pragma once

#include "analysis/gil_ledger.h"
#include "run/formats.h"
#include "run/push.h"
#include "run/session.h"
#include "run/top.h"
#include "run/watch.h"
#include "store/sides.h"
#include "web/address.h"

/* A bit for each command, to say which take an option. */
enum command_bit {
    FOR_RECORD = 1 << 0,
    FOR_TOP = 1 << 1,
    FOR_DUMP = 1 << 2,
    FOR_GIL = 1 << 3,
    FOR_PS = 1 << 4,
    FOR_REPORT = 1 << 5,
    FOR_DIFF = 1 << 6,
    FOR_PUSH = 1 << 7,
    FOR_SERVE = 1 << 8,
    FOR_DOCTOR = 1 << 9,
    FOR_COMPLETIONS = 1 << 10,
    FOR_WATCH = 1 << 11,
    FOR_HEAP = 1 << 12,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered by topic. */
struct options {
    /* No option sets these; a drop-in's defaults do. The lists end in a NULL. */
    const char *program, *version;
    const char *const *abbreviable;  /* commands that any prefix stands for */
    const char *const *late_options; /* that record and top read after a launched command's name */
    bool mixes_targets;              /* takes several kinds of TARGET; -p then beats a command */
    bool ignores_ending;             /* of record's -o */
    bool terse_dump;
    const struct record_wording *wording;

    char **words; /* what is not an option, followed by a NULL past the array's length */
    bool help;
    bool quiet;
    int verbosity;

    struct session_config session;
    bool blocking;
    bool nonblocking;
    bool capture; /* hold a launched command's output back, to show progress */
    bool hide_progress;

    const char *output;
    const struct format *format;
    bool json;
    bool source; /* embed source files in html */
    struct lens lens;
    struct table_options table;
    struct selection selection;
    const char *compare_by;
    bool incidents;
    bool rss;
    struct store_config store;

    const char *core;
    int locals; /* how often -l was given */
    bool group;
    const char *heap_report_path; /* NULL when the profile takes its place */

    const char **from;
    const char *listen;
    union web_address address;

    struct top_config top;
    struct watch_config watch;
    struct {
        bool waiters;
        enum gil_side side;
        const char *report_path; /* NULL when the profile takes its place */
    } gil;
    struct {
        struct selection before; /* what the --before options said */
        const struct diff_format *format;
        struct sides_config sides;
    } diff;
    struct {
        bool version, dump, flamechart, exclude_idle, threads, trace;
        const char *only;
    } pyflame;
};

/* Decides how a value is read, and how a shell completes it. */
struct value_kind {
    /* Stores `text`, which is NULL for a switch. Unset for an enum, which gets the number of the
     * choice, counted from `first`. */
    bool (*parse)(void *field, const char *text, struct error *err);
    bool repeats;
    /* The `index`th value that it can take, or NULL past the last. Unset for free text. */
    const char *(*choice)(size_t index);
    unsigned first;
};

extern const struct value_kind switch_value, text_value, pid_list_value, python_version_value;

bool value_parse(const struct value_kind *kind, void *field, const char *text, struct error *err);
/* A new string: "a, b or c". */
char *value_choices(const struct value_kind *kind);

/* A table of these ends in one without a name. */
struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    unsigned commands; /* enum command_bit */
    const char *value; /* its name in the help: "FILE", "DIR", "PID"...; NULL for a switch */
    const struct value_kind *kind;
    size_t offset;    /* of its field in struct options */
    const char *help; /* NULL hides it */
};

#define FIELD(member) offsetof(struct options, member)

extern const struct option_spec option_table[];

/* `spec` points at each option that the command of that bit takes. */
#define each_option(spec, bit) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                    \
    for (const struct option_spec *spec = option_table; (spec)->name; (spec)++)                    \
        if ((spec)->commands & (bit))
