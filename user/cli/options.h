/* The one table of options, and what the command line said. Lists are arrays (base/array.h). */
#pragma once

#include <stddef.h>

#include "analysis/compare.h"
#include "analysis/top_stats.h"
#include "formats/format.h"
#include "run/push.h"
#include "run/session.h"
#include "store/source.h"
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
};

struct diff_options {
    struct selection before;
    const char *format;
    enum compare_per per; /* PER_NOTHING when not given */
    bool by_share;
    double fail_above; /* 0 when not given */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered by topic. */
struct options {
    int argc; /* the whole command line */
    char **argv;
    char **words;   /* what is not an option, followed by a NULL past the array's length */
    bool as_py_spy; /* run through a link of that name */
    bool help;
    bool quiet;
    int verbosity;
    uint64_t max_memory; /* 0 when not given */

    struct session_config session;
    bool blocking;
    bool nonblocking;
    bool capture; /* hold a launched command's output back, to show progress */
    bool hide_progress;

    const char *output;
    const struct format *format; /* NULL when not given */
    bool json;
    bool waiters; /* gil: write the waiters' profile, not the holders' */

    struct {
        uint64_t delay; /* 0 when not given */
        uint32_t batch; /* likewise */
        unsigned view;
        enum top_scope scope;
    } top;
    bool source; /* embed source files in html */
    const char **from;
    const char *listen;
    union web_address address;

    const char *core;
    int locals; /* how often -l was given */
    bool group;

    struct selection selection;
    struct store_config store;
    struct diff_options diff;
};

/* What an option's value is, which decides how it is read and how a shell completes it. */
struct value_kind {
    /* Stores `text` in the option's field. `text` is NULL for a switch. */
    bool (*parse)(void *field, const char *text, struct error *err);
    bool repeats;
    /* The `index`th value that it can take, or NULL past the last. Unset for free text. */
    const char *(*choice)(size_t index);
};

struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    unsigned commands; /* enum command_bit */
    const char *value; /* its name in the help: "FILE", "DIR", "PID"...; NULL for a switch */
    const struct value_kind *kind;
    size_t offset;    /* of its field in struct options */
    const char *help; /* NULL hides it */
};

/* NULL past the last. */
const struct option_spec *option_at(size_t index);
