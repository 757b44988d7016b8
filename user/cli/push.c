/* `pybpf push`: sends a server what a store has not yet sent it. */
#include "cli/commands.h"

int push_run(const struct options *options)
{
    struct error err;
    AUTO(server_destroyp) struct server *server = push_server_create(&options->store, &err);
    return server ? push_and_tell(options->store.path, server, false) : command_misused(&err);
}
