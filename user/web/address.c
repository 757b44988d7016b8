/* Reads and writes addresses. No name is ever resolved. */
#include "web/address.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

static bool parse_port(const char *text, in_port_t *port)
{
    size_t digits = strspn(text, DIGITS);
    unsigned long value = strtoul(text, NULL, 10);
    *port = htons(value);
    return digits && !text[digits] && value <= UINT16_MAX;
}

static bool parse_host(const char *text, size_t length, union web_address *address)
{
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    AUTO_FREE char *host = xasprintf("%.*s", (int)length - 2 * bracketed, text + bracketed);
    *address = (union web_address){.v6.sin6_family = bracketed ? AF_INET6 : AF_INET};
    if (bracketed)
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    const char *numeric = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return inet_pton(AF_INET, numeric, &address->v4.sin_addr) == 1;
}

static bool parse_host_and_port(const char *text, union web_address *address)
{
    const char *colon = strrchr(text, ':');
    /* Both families have the port in the same place. */
    return colon && parse_host(text, colon - text, address) &&
           parse_port(colon + 1, &address->v4.sin_port);
}

bool web_address_parse(const char *text, union web_address *address, struct error *err)
{
    AUTO_FREE char *whole = xasprintf("%s%s", strchr(text, ':') ? "" : "localhost:", text);
    if (parse_host_and_port(whole, address))
        return true;
    error_set(err, "cannot listen on '%s': it is not a numeric address and a port", text);
    return error_remedy(err, "write it like 127.0.0.1:8000 or [::1]:8000; port 0 picks a free one");
}

char *web_address_spell(const union web_address *address)
{
    char host[INET6_ADDRSTRLEN];
    unsigned port = ntohs(address->v4.sin_port);
    if (address->any.sa_family == AF_INET)
        return xasprintf("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                         port);
    return xasprintf("[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                     port);
}

bool web_address_is_loopback(const union web_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool web_host_is_ours(const char *header)
{
    union web_address address;
    return parse_host(header, strlen(header), &address) || parse_host_and_port(header, &address);
}
