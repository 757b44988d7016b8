/* `pybpf serve`. */
#include "run/serve.h"
#include "cli/commands.h"

int serve_run(const struct options *options)
{
    return options->from ? serve_stored(options->from, &options->selection, &options->address)
                         : serve_live(&options->session, &options->address);
}
