/* Where the web server listens, and the names under which it may be asked for. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union web_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads ADDR:PORT, [ADDR]:PORT or PORT. ADDR is numeric, or localhost, which is the default. */
bool web_address_parse(const char *text, union web_address *address, struct error *err);
/* A new string, as a URL has it. */
char *web_address_spell(const union web_address *address);
bool web_address_is_loopback(const union web_address *address);

/* Whether a Host header is one that no other site's page could send by pointing its own name at us:
 * localhost or a numeric address. Any port will do, since a tunnel changes it. */
bool web_host_is_ours(const char *header);
