/* What the two ways of serving share. */
#pragma once

#include "run/session.h"
#include "web/server.h"

/* Gives the exit status. */
int serve_live(const struct session_config *config, const union web_address *address);

/* Starts the server and prints its URL. */
bool serve_start(struct web_server *server, struct error *err);
void serve_until_signal(void);
