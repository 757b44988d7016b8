/* For the static binary. libevent names these, which in glibc load the host's NSS modules. pybpf
 * gives libevent only sockets that it has bound itself, so nothing is ever looked up. */
#include <netdb.h>
#include <stddef.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    (void)host, (void)service, (void)hints;
    *found = NULL;
    return EAI_FAIL;
}

void freeaddrinfo(struct addrinfo *found)
{
    (void)found;
}

struct protoent *getprotobynumber(int number)
{
    (void)number;
    return NULL;
}

struct servent *getservbyname(const char *name, const char *protocol)
{
    (void)name, (void)protocol;
    return NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
