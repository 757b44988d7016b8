/* Reads PYBPF_USER and its kin from the environment and from a file of NAME=VALUE lines. */
#include "servers/auth.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_FILE_SIZE (64 * KIB)
#define MIN_SECRET 4 /* a shorter value of a header would mask numbers and words by chance */

static const struct setting {
    const char *name;
    size_t offset;
} settings[] = {
    {"PYBPF_USER", offsetof(struct auth, user)},
    {"PYBPF_PASSWORD", offsetof(struct auth, password)},
    {"PYBPF_TOKEN", offsetof(struct auth, token)},
    {"PYBPF_TENANT", offsetof(struct auth, tenant)},
    {"PYBPF_CA_FILE", offsetof(struct auth, ca_file)},
};

static char **slot_of(struct auth *auth, const struct setting *setting)
{
    return (char **)((char *)auth + setting->offset);
}

bool auth_check_value(const char *name, const char *value, struct error *err)
{
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, "%s holds a line break or another control character", name);
    return true;
}

static const struct setting *setting_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (text_equal(name, settings[i].name))
            return &settings[i];
    return NULL;
}

static bool assign(struct auth *auth, const char *name, const char *value, struct error *err)
{
    if (!auth_check_value(name, value, err))
        return false;
    const struct setting *setting = setting_named(name);
    if (!setting) {
        array_push(auth->variables, xasprintf("%s=%s", name, value));
        return true;
    }
    char **slot = slot_of(auth, setting);
    free(*slot);
    *slot = *value ? xstrdup(value) : NULL;
    return true;
}

char *auth_trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* A shell takes " #" for the start of a comment, and systemd for part of the value. */
static bool assign_written(struct auth *auth, const char *name, char *value, struct error *err)
{
    size_t length = strlen(value);
    if (length >= 2 && strchr("'\"", value[0]) && value[length - 1] == value[0]) {
        value[length - 1] = '\0';
        return assign(auth, name, value + 1, err);
    }
    if (!strstr(value, " #") && !strstr(value, "\t#"))
        return assign(auth, name, value, err);
    error_set(err, "the # in %s may or may not start a comment", name);
    return error_remedy(err, "give a comment its own line, or put the whole value in quotes");
}

/* Errors never quote the line, which may be a bare secret. */
static bool read_line(struct auth *auth, char *line, struct error *err)
{
    if (!*line || *line == '#')
        return true;
    if (text_starts_with(line, "export "))
        line += strlen("export ");
    const char *name = auth_trim(strsep(&line, "="));
    bool is_otlp = text_starts_with(name, OTLP_VARIABLE_PREFIX) && !name[strspn(name, LETTERS "_")];
    if (line && (is_otlp || setting_named(name)))
        return assign_written(auth, name, auth_trim(line), err);
    error_set(err, "not a known NAME=VALUE");
    return error_remedy(err, "use the names PYBPF_USER, PYBPF_PASSWORD, PYBPF_TOKEN, PYBPF_TENANT, "
                             "PYBPF_CA_FILE and " OTLP_VARIABLE_PREFIX "*");
}

static bool read_file(struct auth *auth, const char *path, struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *text = xcalloc(MAX_FILE_SIZE + 1, 1);
    size_t size = file ? fread(text, 1, MAX_FILE_SIZE, file) : 0;
    if (!file || ferror(file))
        return error_set_errno(err, errno, "cannot read the credentials in %s", path);
    if (size == MAX_FILE_SIZE || strlen(text) != size)
        return error_set(err, "%s is not a UTF-8 text file of under 64 KiB", path);

    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("every user can read the credentials in %s; chmod 600 it", path);

    char *rest = text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    if (!strchr(rest, '='))
        log_warning("there are no credentials in %s", path);
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    for (size_t number = 1; rest; number++)
        if (!read_line(auth, auth_trim(strsep(&rest, line_end)), err))
            return error_prefix(err, "%s, line %zu", path, number);
    return true;
}

bool auth_init(struct auth *auth, const char *path, struct error *err)
{
    *auth = (struct auth){0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = getenv(settings[i].name);
        if (value && !assign(auth, settings[i].name, value, err))
            return false;
    }
    path = path ? path : getenv("PYBPF_CREDENTIALS");
    if (path && *path && !read_file(auth, path, err))
        return false;
    if (auth->token && (auth->user || auth->password)) {
        error_set(err, "the credentials hold both a token and a user or password");
        return error_remedy(err, "set either PYBPF_TOKEN, or PYBPF_USER and PYBPF_PASSWORD");
    }
    return true;
}

void auth_deinit(struct auth *auth)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        free(*slot_of(auth, &settings[i]));
    strings_free(&auth->variables);
    free(auth->certificate_file);
    free(auth->key_file);
    strings_free(&auth->headers);
    *auth = (struct auth){0};
}

const char *auth_file_variable(const struct auth *auth, const char *name)
{
    const char *value = NULL;
    array_each(line, auth->variables)
        if (text_starts_with(*line, name) && (*line)[strlen(name)] == '=')
            value = *line + strlen(name) + 1;
    return value;
}

const char *auth_variable(const struct auth *auth, const char *name)
{
    const char *value = auth_file_variable(auth, name) ?: getenv(name);
    return value && *value ? value : NULL;
}

static void redact(char *text, const char *secret)
{
    for (char *at = text; secret && (at = strstr(at, secret)); at += strlen(secret))
        memset(at, '*', strlen(secret));
}

/* A server may quote the value without its first words, such as "Bearer". */
static void redact_header(char *text, const char *header)
{
    for (const char *rest = header; (rest = strchr(rest, ' '));)
        if (strlen(++rest) >= MIN_SECRET)
            redact(text, rest);
}

void auth_redact(const struct auth *auth, char *text)
{
    redact(text, auth->password);
    redact(text, auth->token);
    array_each(header, auth->headers)
        redact_header(text, *header);
    /* An echo of the request's header holds the password in base64. */
    for (char *at = text; auth->password && (at = strstr(at, "Basic "));) {
        at += strlen("Basic ");
        memset(at, '*', strcspn(at, " \"'<,"));
    }
}

void auth_unset(void)
{
    unsetenv("PYBPF_PASSWORD");
    unsetenv("PYBPF_TOKEN");
}
