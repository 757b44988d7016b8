#include "fuzz/stand_ins.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "fuzz/fuzz.h"
#include "servers/http.h"

struct credentials;

#define WRAPPED(type, name, ...) type __real_##name(__VA_ARGS__), __wrap_##name(__VA_ARGS__)
WRAPPED(int, open, const char *path, int flags, ...);
WRAPPED(ssize_t, readlink, const char *path, char *target, size_t size);
WRAPPED(int, lookup_open, int root, const char *path, const struct credentials *user);
WRAPPED(bool, http_post, const struct server *server, const struct http_request *request,
        struct http_response *response, struct error *err);
WRAPPED(int, nanosleep, const struct timespec *length, struct timespec *left);
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);

static bool active;
static struct cursor unsent;
static char input_path[32];

const char *file_holding(const void *data, size_t size)
{
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(input_path, sizeof(input_path), "/proc/self/fd/%d", fd);
    }
    expect(pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, size) == 0);
    return input_path;
}

void stand_ins_begin(struct cursor answers)
{
    active = true;
    unsent = answers;
}

void stand_ins_end(void)
{
    active = false;
}

static const char *redirected(const char *path)
{
    bool is_kernels = text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/");
    return active && is_kernels ? input_path : path;
}

int __wrap_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return __real_open(redirected(path), flags, mode);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(redirected(path), mode);
}

ssize_t __wrap_readlink(const char *path, char *target, size_t size)
{
    return active ? snprintf(target, size, STAND_IN_SOCKET) : __real_readlink(path, target, size);
}

int __wrap_lookup_open(int root, const char *path, const struct credentials *user)
{
    if (!active)
        return __real_lookup_open(root, path, user);
    errno = ENOENT;
    return text_ends_with(path, "input") ? __real_open(input_path, O_RDONLY | O_CLOEXEC) : -1;
}

int __wrap_nanosleep(const struct timespec *length, struct timespec *left)
{
    return active ? 0 : __real_nanosleep(length, left);
}

bool __wrap_http_post(const struct server *server, const struct http_request *request,
                      struct http_response *response, struct error *err)
{
    if (!active)
        return __real_http_post(server, request, response, err);
    const uint8_t *end = memmem(unsent.at, cursor_left(&unsent), ANSWER_END, strlen(ANSWER_END));
    size_t size = (end ?: unsent.end) - unsent.at;
    array_clear(response->body);
    memcpy(array_extend(response->body, size + 1), cursor_take(&unsent, size), size);
    response->body[size] = '\0';
    (void)array_pop(response->body);
    cursor_take(&unsent, strlen(ANSWER_END));
    static const char headers[] = "HTTP/1.1 200 OK\r\nX-ClickHouse-Summary: {}\r\n";
    array_clear(response->headers);
    memcpy(array_extend(response->headers, sizeof(headers)), headers, sizeof(headers));
    response->status = text_starts_with(response->body, "Code: ") ? 404 : 200;
    return response->status == 200 || error_set(err, "the server refuses");
}
