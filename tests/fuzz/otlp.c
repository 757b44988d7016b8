/* An OTLP receiver's answer, or the exporter's variables. The input's first byte picks which, and
 * the answer's status. */
#include "base/array.h"
#include "base/util.h"
#include "fuzz/fuzz.h"
#include "servers/otlp/answer.h"

#define END_OF_HEAD "\r\n\r\n"
#define SECRET "hunter2"

/* Gives an array with a NUL after its end. */
static char *array_of(const uint8_t *data, size_t size)
{
    char *array = NULL;
    memcpy(array_extend(array, size + 1), data, size);
    array[size] = '\0';
    (void)array_pop(array);
    return array;
}

static void judge_answer(int status, const uint8_t *data, size_t size)
{
    const struct server server = {.origin = "http://stand-in.invalid",
                                  .kind = &(struct server_kind){.name = "a receiver"},
                                  .auth.token = SECRET};
    const uint8_t *end = memmem(data, size, END_OF_HEAD, strlen(END_OF_HEAD));
    size_t head = end ? end - data + strlen(END_OF_HEAD) : size;
    AUTO(http_response_deinit)
    struct http_response response = {status, array_of(data, head),
                                     .body = array_of(data + head, size - head)};
    response.retry_after = http_retry_after(&response);
    struct error err;
    error_set(&err, "refused");
    enum part_outcome outcome =
        (status == 200 ? otlp_judge_success : otlp_judge_failure)(&server, &response, &err);
    expect(!strstr(err.cause, SECRET));
    if (outcome == PART_TAKEN)
        expect(status == 200 && http_has_type(&response, OTLP_CONTENT_TYPE));
    else
        expect_cause(&err);
}

/* Each line is a variable, less the start of its name. */
static void configure(char *lines)
{
    struct server server = {.kind = &(struct server_kind){0}};
    while (lines)
        array_push(server.auth.variables, xasprintf("OTEL_EXPORTER_OTLP%s", strsep(&lines, "\n")));
    struct error err;
    if (otlp_configure(&server, &err))
        expect(!strpbrk(server.origin, "@\"\r\n") && !strpbrk(server.path, "?\"\r\n"));
    else
        expect_cause(&err);
    array_each(header, server.auth.headers)
        expect(**header != '@' && !strpbrk(*header, "\r\n"));
    auth_deinit(&server.auth);
    free(server.origin);
    free(server.path);
}

void fuzz_otlp(const uint8_t *data, size_t size)
{
    static const int statuses[] = {200, 400, 401, 404, 429, 500, 503};
    if (size && *data == 'V') {
        AUTO_FREE char *lines = input_as_string(data + 1, size - 1);
        configure(lines);
    } else if (size) {
        judge_answer(statuses[(uint8_t)(*data - '0') % COUNT_OF(statuses)], data + 1, size - 1);
    }
}
