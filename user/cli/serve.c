/* `pybpf serve`: the web viewer. Stored profiles are served here, running processes in
 * serve_live.c. */
#include "cli/serve.h"

#include <signal.h>

#include "base/array.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "cli/stored.h"
#include "run/source_files.h"
#include "web/site.h"

/* Blocks the signals that end serving, and gives them. */
static sigset_t hold_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

bool serve_start(struct web_server *server, struct error *err)
{
    hold_signals();
    if (!web_server_start(server, err))
        return false;
    log_info("serving until Ctrl-C; open this in a browser:");
    puts(web_server_url(server));
    fflush(stdout);
    return true;
}

void serve_until_signal(void)
{
    sigset_t signals = hold_signals();
    int received;
    sigwait(&signals, &received);
}

static int answer(void *site, const struct web_exchange *exchange)
{
    return site_answer(site, exchange);
}

static bool serve_stored(struct options *options, const union web_address *address,
                         struct error *err)
{
    AUTO(stored_deinit) struct stored stored = {0};
    AUTO_SLICES struct slice *slices = NULL;
    AUTO(source_files_deinit) struct source_files files = {0};
    AUTO(site_deinit) struct site site = {0};
    struct web_handler handler = {.context = &site, .answer = answer};
    AUTO(web_server_destroyp) struct web_server *server = web_server_create(address, handler, err);
    options->selection.keep_labels = options->selection.keep_times = true;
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

static bool check_options(const struct options *options, struct error *err)
{
    const struct selection *selection = &options->selection;
    bool has_target = options->targets.pids || target_spec_is_wide(&options->targets) ||
                      array_length(options->words);
    if (options->from && has_target) {
        error_set(err, "serve shows a running process or stored profiles, not both");
        return error_remedy(err, "put --from before each source");
    }
    if (!options->from &&
        (selection->since || selection->until || selection->where || selection->group_by))
        return error_set(err, "--since, --until, --where and --group-by need --from");
    return selection_check(selection, err);
}

int serve_run(struct options *options)
{
    struct error err;
    union web_address address;
    if (!check_options(options, &err) || !web_address_parse(options->listen ?: "0", &address, &err))
        return command_misused(&err);
    if (!web_address_is_loopback(&address))
        log_warning("other hosts can connect, and nothing is encrypted; an SSH tunnel is safer");
    if (!options->from)
        return serve_live(options, &address);
    return serve_stored(options, &address, &err) ? STATUS_OK : command_failed(&err);
}
