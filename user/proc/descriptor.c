/* Names sockets by their addresses, from the tables in /proc/PID/net. */
#include "proc/descriptor.h"

#include <arpa/inet.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

/* Sockets further down a table are named by their inodes. */
#define TABLE_SIZE_MAX (8 * MIB)
#define SOCKET_PREFIX "socket:["
#define COLUMNS_MAX 10

enum inet_column {
    INET_LOCAL = 1,
    INET_REMOTE = 2,
    INET_INODE = 9
};
enum unix_column {
    UNIX_INODE = 6,
    UNIX_PATH = 7
};

static const struct table {
    const char *file;
    const char *protocol;
} TABLES[] = {
    {"net/unix", "unix"}, {"net/tcp", "tcp"},  {"net/tcp6", "tcp"},
    {"net/udp", "udp"},   {"net/udp6", "udp"},
};

void descriptors_deinit(struct descriptors *descriptors)
{
    map_free_with(&descriptors->sockets, free);
    map_free(&descriptors->tables_read);
}

/* The kernel prints an address as 32-bit words in hexadecimal, then a colon and the port. */
static char *spell_endpoint(const char *column)
{
    uint32_t words[4] = {0};
    size_t count = MIN(strcspn(column, ":") / 8, COUNT_OF(words));
    for (size_t i = 0; i < count; i++) {
        char digits[9] = "";
        memcpy(digits, column + 8 * i, 8);
        words[i] = strtoul(digits, NULL, 16);
    }
    const char *colon = strchr(column, ':');
    unsigned long port = colon ? strtoul(colon + 1, NULL, 16) : 0;
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, address, sizeof(address));
    return count == 1 ? xasprintf("%s:%lu", address, port) : xasprintf("[%s]:%lu", address, port);
}

static char *spell_inet(const char *protocol, char *const columns[])
{
    AUTO_FREE char *local = spell_endpoint(columns[INET_LOCAL]);
    AUTO_FREE char *remote = spell_endpoint(columns[INET_REMOTE]);
    if (text_ends_with(remote, ":0"))
        return xasprintf("%s %s", protocol, local);
    return xasprintf("%s %s -> %s", protocol, local, remote);
}

static void add_row(struct map *sockets, const struct table *table, char *row)
{
    bool is_unix = text_equal(table->protocol, "unix");
    size_t last = is_unix ? UNIX_PATH : INET_INODE;
    char *columns[COLUMNS_MAX];
    char *rest = NULL;
    for (size_t i = 0; i <= last; i++) {
        columns[i] = strtok_r(i == 0 ? row : NULL, is_unix && i == last ? "" : " ", &rest);
        if (!columns[i] && !(is_unix && i == last))
            return;
    }
    uint64_t inode = strtoull(columns[is_unix ? UNIX_INODE : INET_INODE], NULL, 10);
    if (inode == 0 || map_find(sockets, inode))
        return;
    /* One without a path is noted too, so that no other table is read for it. */
    char *name = !is_unix             ? spell_inet(table->protocol, columns)
                 : columns[UNIX_PATH] ? xasprintf("unix %s", columns[UNIX_PATH])
                                      : NULL;
    map_put_pointer(sockets, inode, name);
}

/* The process itself stands for a namespace that is hidden. */
static uint64_t network_of(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", pid);
    struct stat status;
    return stat(path, &status) ? (uint64_t)pid : status.st_ino;
}

static const char *find_socket(struct descriptors *descriptors, pid_t pid, uint64_t inode)
{
    uint64_t network = network_of(pid);
    map_add(&descriptors->tables_read, network, 0);
    uint64_t *tables_read = map_find(&descriptors->tables_read, network);
    while (!map_find(&descriptors->sockets, inode) && *tables_read < COUNT_OF(TABLES)) {
        const struct table *table = &TABLES[(*tables_read)++];
        AUTO_FREE char *text = procfs_read(pid, table->file, TABLE_SIZE_MAX, NULL);
        for (char *rows = text; rows;)
            add_row(&descriptors->sockets, table, strsep(&rows, "\n"));
    }
    return map_get_pointer(&descriptors->sockets, inode);
}

char *descriptor_describe(struct descriptors *descriptors, pid_t pid, pid_t tid, int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;
    const char *socket = NULL;
    if (text_starts_with(target, SOCKET_PREFIX))
        socket = find_socket(descriptors, pid, strtoull(target + strlen(SOCKET_PREFIX), NULL, 10));
    return xstrdup(socket ? socket : target);
}
