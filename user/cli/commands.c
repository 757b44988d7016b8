#include "cli/commands.h"

#include "base/text.h"

static const struct command table[] = {
    {"record", FOR_RECORD, "TARGET", "Sample and write a profile", configure_record, record_run,
     NULL},
    {"top", FOR_TOP, "TARGET", "Show a live view of functions, threads and the GIL", configure_top,
     top_run, NULL},
    {"dump", FOR_DUMP, "-p PID | --all | --core FILE", "Print every thread's stack, now",
     configure_dump, dump_run, NULL},
    {"ps", FOR_PS, "", "List the Python processes that pybpf can see", configure_ps, ps_run, NULL},
    {"gil", FOR_GIL, "TARGET", "Show who holds the GIL, who waits, and because of which code",
     configure_gil, gil_run, NULL},
    {"serve", FOR_SERVE, "TARGET | --from SOURCE",
     "Show a process live, or stored profiles, in a browser", configure_serve, serve_run, NULL},
    {"doctor", FOR_DOCTOR, "[-p PID]", "Say what works on this host, and how to fix the rest",
     configure_doctor, doctor_run, NULL},
    {"report", FOR_REPORT, "SOURCE...", "Merge, filter and convert stored profiles",
     configure_report, report_run, NULL},
    {"diff", FOR_DIFF, "BEFORE AFTER", "Show what grew and shrank between two sources",
     configure_diff, diff_run, NULL},
    {"push", FOR_PUSH, "DIR URL", "Send a server what a store has not yet sent it", configure_push,
     push_run, NULL},
    {"completions", FOR_COMPLETIONS, "bash|zsh|fish", "Print a shell's completion script", NULL,
     completions_run, NULL},
    {"pyflame", 0, "FLAGS", "Profile with pyflame's flags and output", NULL, NULL, pyflame_run},
    {0},
};

const struct command *command_at(size_t index)
{
    return table[index].name ? &table[index] : NULL;
}

const struct command *command_named(const char *name)
{
    for (size_t i = 0; command_at(i); i++)
        if (text_equal(table[i].name, name))
            return &table[i];
    return NULL;
}
