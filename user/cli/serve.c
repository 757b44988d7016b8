/* `pybpf serve`: the web viewer. Stored profiles are served here, running processes in
 * serve_live.c. */
#include "base/log.h"
#include "cli/commands.h"
#include "run/serve.h"
#include "run/source_files.h"
#include "store/stored.h"
#include "web/routes.h"

static int answer(void *site, const struct web_exchange *exchange)
{
    return site_answer(site, exchange);
}

static bool serve_stored(const struct options *options, const union web_address *address,
                         struct error *err)
{
    AUTO(stored_deinit) struct stored stored = {0};
    AUTO_SLICES struct slice *slices = NULL;
    AUTO(source_files_deinit) struct source_files files = {0};
    AUTO(site_deinit) struct site site = {0};
    struct web_handler handler = {.context = &site, .answer = answer};
    AUTO(web_server_destroyp) struct web_server *server = web_server_create(address, handler, err);
    if (!server || !stored_load(&stored, options->from, &options->selection, err))
        return false;
    slices = slices_cut(stored.profile, stored.windows, err);
    if (!slices)
        return false;

    const char *no_source =
        source_files_read_stored(&files, stored.profile, err)
            ? "No text: this is not a Python file that you can read on this host."
            : "Serve stored profiles as an ordinary user to see the code here.";
    site_publish(&site, (struct viewer_data){.profile = stored.profile,
                                             .slices = slices,
                                             .sources = files.texts,
                                             .no_source = no_source});
    if (!serve_start(server, err))
        return false;
    serve_until_signal();
    return true;
}

int serve_run(const struct options *options)
{
    struct error err;
    if (!web_address_is_loopback(&options->address))
        log_warning("other hosts can connect, and nothing is encrypted; an SSH tunnel is safer");
    if (!options->from)
        return serve_live(&options->session, &options->address);
    return serve_stored(options, &options->address, &err) ? STATUS_OK : command_failed(&err);
}
