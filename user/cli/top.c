/* `pybpf top`. */
#include "cli/commands.h"

int top_run(const struct options *options)
{
    return top_show(&options->session, &options->top);
}
