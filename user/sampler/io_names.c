#include "sampler/io_names.h"

#include <arpa/inet.h>
#include <stdarg.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"

#define NAMES_MOST 1024
#define FAMILY_MOST 32
#define SERIAL_DIGITS 5 /* a word with so many is taken for a serial number, an id or a hash */
#define FIRST_EPHEMERAL_PORT 32768
#define TEMPORARY_PREFIX "tmp"
#define TEMPORARY_LENGTH (sizeof(TEMPORARY_PREFIX "12345678") - 1) /* as tempfile makes them */
#define ARROW " -> "

void io_names_deinit(struct io_names *names)
{
    map_free(&names->given);
    map_free(&names->families);
}

PRINTF_LIKE(2) static void append(struct io_name *name, const char *format, ...)
{
    size_t used = strlen(name->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name->text + used, sizeof(name->text) - used, format, arguments);
    va_end(arguments);
}

static void append_path(struct io_name *name, const struct descriptor_copy *copy)
{
    for (size_t end = copy->size; end > 0;) {
        const char *before = memrchr(copy->names, '\0', end - 1);
        size_t start = before ? before + 1 - copy->names : 0;
        append(name, "/%.*s", (int)(end - start), copy->names + start);
        end = start;
    }
    append(name, "%s", !copy->size ? "/" : copy->is_deleted ? " (deleted)" : "");
}

static void append_endpoint(struct io_name *name, int family, const void *address, unsigned port)
{
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, address, host, sizeof(host));
    append(name, family == AF_INET ? "%s:%u" : "[%s]:%u", host, port);
}

static void append_connection(struct io_name *name, const struct descriptor_copy *copy)
{
    append(name, copy->protocol == IPPROTO_TCP ? "tcp " : "udp ");
    append_endpoint(name, copy->family, copy->local, copy->local_port);
    if (!copy->peer_port)
        return;
    append(name, ARROW);
    append_endpoint(name, copy->family, copy->peer, ntohs(copy->peer_port));
}

/* An abstract address starts with a NUL. */
static void append_socket(struct io_name *name, const struct descriptor_copy *copy)
{
    bool is_abstract = copy->size && !copy->names[0];
    if (copy->family == AF_UNIX && copy->size)
        append(name, "unix %s%.*s", is_abstract ? "@" : "", (int)copy->size - is_abstract,
               copy->names + is_abstract);
    else if ((copy->family == AF_INET || copy->family == AF_INET6) &&
             (copy->protocol == IPPROTO_TCP || copy->protocol == IPPROTO_UDP))
        append_connection(name, copy);
    else
        append(name, "socket:");
}

void io_name_from_copy(struct io_name *name, const struct descriptor_copy *copy, size_t size)
{
    const size_t head = offsetof(struct descriptor_copy, names);
    *name->text = '\0';
    if (size < head || size > sizeof(*copy) || copy->size != size - head)
        return;
    name->is_accepted = copy->is_accepted;
    if (copy->kind == DESCRIPTOR_FILE)
        append_path(name, copy);
    else if (copy->kind == DESCRIPTOR_SOCKET)
        append_socket(name, copy);
    else
        append(name, "pipe:");
}

/* Puts "*" for the text from `start` to `end`, which is not empty. Gives what follows it. */
static char *blot_out(char *start, const char *end)
{
    *start = '*';
    return memmove(start + 1, end, strlen(end) + 1);
}

static size_t count_digits(const char *word, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += word[i] >= '0' && word[i] <= '9';
    return count;
}

static void blur_path(char *at)
{
    while (*at) {
        size_t length = strspn(at, LETTERS DIGITS);
        if (text_starts_with(at, TEMPORARY_PREFIX) &&
            strspn(at, LETTERS DIGITS "_") == TEMPORARY_LENGTH)
            at = blot_out(at + strlen(TEMPORARY_PREFIX), at + TEMPORARY_LENGTH);
        else if (count_digits(at, length) >= SERIAL_DIGITS)
            at = blot_out(at, at + length);
        else
            at += length ?: 1;
    }
}

/* The client's end goes. A UDP socket without a peer is a client's if its port is ephemeral. */
static void blur_connection(struct io_name *name)
{
    char *local = strchr(name->text, ' ') + 1, *end = local + strlen(local);
    char *arrow = strstr(local, ARROW), *colon = strrchr(local, ':');
    if (arrow && name->is_accepted)
        blot_out(arrow + strlen(ARROW), end);
    else if (arrow)
        blot_out(local, arrow);
    else if (colon && text_starts_with(name->text, "udp") &&
             strtoul(colon + 1, NULL, 10) >= FIRST_EPHEMERAL_PORT)
        blot_out(colon + 1, end);
}

static bool blur(struct io_name *name)
{
    char *text = name->text;
    if (text_starts_with(text, "tcp ") || text_starts_with(text, "udp "))
        blur_connection(name);
    else if (*text == '/' || text_starts_with(text, "unix "))
        blur_path(text);
    else if (text_starts_with(text, "pipe:") || text_starts_with(text, "socket:"))
        *strchr(text, ':') = '\0';
    else
        return false;
    return true;
}

/* The length of its folder or its host, with the separator. */
static size_t family_length(const char *text)
{
    const char *last = strrchr(text, '/') ?: strrchr(text, ':') ?: strchr(text, ' ');
    return last ? last + 1 - text : 0;
}

static uint64_t key_of(const char *text)
{
    return hash_bytes(text, strlen(text));
}

bool io_names_admit(struct io_names *names, struct io_name *name)
{
    char *text = name->text;
    if (!blur(name))
        return false;
    if (map_find(&names->given, key_of(text)))
        return true;
    size_t length = family_length(text);
    uint64_t family = hash_bytes(text, length);
    const uint64_t *members = map_find(&names->families, family);
    if (members && *members >= FAMILY_MOST && length && text[length])
        blot_out(text + length, "");
    if (map_length(&names->given) >= NAMES_MOST)
        return map_find(&names->given, key_of(text));
    map_add(&names->families, family, 1);
    map_put(&names->given, key_of(text), true);
    return true;
}
