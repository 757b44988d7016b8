/* What the two ways of serving share. */
#pragma once

#include "cli/options.h"
#include "web/server.h"

/* Gives the exit status. */
int serve_live(struct options *options, const union web_address *address);

/* Starts the server and prints its URL. */
bool serve_start(struct web_server *server, struct error *err);
void serve_until_signal(void);
