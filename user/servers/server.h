/* A server, as a URL names it. */
#pragma once

#include "servers/kind.h"
#include "store/selection.h"

/* For a selection, so that it reads URLs. */
extern const struct remote server_remote;

/* Contacts nobody. `credentials` is a file, or NULL. */
struct server *server_create(const char *url, const char *credentials, struct error *err);
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server, server_destroy)
/* A new string: how each kind's URL is written, with `separator` between them. */
char *server_url_forms(const char *separator);
/* For `configure`: sets `origin` and `path` from a plain http or https URL, in the variable `name`.
 */
bool server_locate(struct server *server, const char *name, const char *url, struct error *err);
