/* The kernel's copies of the arguments and the environment are there before Python has started.
 * Python's are there after setproctitle has overwritten those. */
#include "targets/app.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/object.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"

#define COMMAND_LINE_MOST (64 * KIB)
#define ENVIRONMENT_MOST (2 * MIB)
#define WORDS_MOST 256
#define WORD_MOST 1024

_Static_assert(sizeof(struct py_variable) > APP_MOST + 1, "a name that was cut is too long");

struct app_reading {
    pid_t pid;
    const struct py_runtime *runtime;
    struct memory *memory;
    const char *line; /* as in /proc/PID/cmdline */
    size_t line_size;
    bool used_memory; /* for what it found */
};

static struct py_variable read_variable(struct app_reading *reading, const char *name)
{
    struct py_variable variable = {0};
    if (py_environment_read(reading->runtime, reading->memory, &name, 1, &variable)) {
        reading->used_memory = true;
        return variable;
    }
    size_t size = 0;
    AUTO_FREE char *block = procfs_read(reading->pid, "environ", ENVIRONMENT_MOST, &size);
    py_environment_parse(block ?: "", size < ENVIRONMENT_MOST ? size : 0, &name, 1, &variable);
    return variable;
}

static uint64_t read_global(struct app_reading *reading, const char *module, const char *name)
{
    reading->used_memory = true;
    uint64_t object = py_module_find(reading->runtime, reading->memory, module);
    return object ? py_attribute_get(reading->runtime, reading->memory, object, name) : 0;
}

static char *read_text(const struct app_reading *reading, uint64_t object)
{
    uint64_t type = py_type_of(reading->runtime, reading->memory, object);
    uint64_t flags = py_type_flags(reading->runtime, reading->memory, type);
    return flags & (PY_TYPE_UNICODE | PY_TYPE_BYTES)
               ? py_str_read(reading->runtime, reading->memory, object, WORD_MOST)
               : NULL;
}

/* An array of all the words of that list in `sys`, or of none. */
static char **read_words(struct app_reading *reading, const char *name)
{
    const struct py_runtime *runtime = reading->runtime;
    struct memory *memory = reading->memory;
    uint64_t list = read_global(reading, "sys", name);
    if (!list ||
        !(py_type_flags(runtime, memory, py_type_of(runtime, memory, list)) & PY_TYPE_LIST))
        return NULL;
    uint64_t count = memory_word(memory, list + runtime->layout.walk.object_size);
    uint64_t items = memory_word(memory, list + runtime->layout.object.list_items);
    char **words = NULL;
    for (uint64_t i = 0; count <= WORDS_MOST && i < count; i++) {
        char *word = read_text(reading, memory_word(memory, items + i * sizeof(uint64_t)));
        if (!word) {
            strings_free(&words);
            return NULL;
        }
        array_push(words, word);
    }
    return words;
}

/* An array of the script or the module, and its arguments. NULL if `line` names neither. */
static char **split_line(const char *line, size_t size)
{
    char **words = NULL;
    for (const char *word = program_in_arguments(line, size); word && word < line + size;
         word += strlen(word) + 1)
        array_push(words, xstrdup(word));
    return words;
}

/* The same from the copy of the command line that Python keeps since 3.10. */
static char **split_original(struct app_reading *reading)
{
    AUTO_STRINGS char **words = read_words(reading, "orig_argv");
    size_t size = 0;
    array_each(word, words)
        size += strlen(*word) + 1;
    AUTO_FREE char *line = xrealloc(NULL, size + 1);
    char *end = line;
    array_each(word, words)
        end = stpcpy(end, *word) + 1;
    *end = '\0';
    return split_line(line, size);
}

static void read_default(struct app_reading *reading, const struct app_server *server,
                         struct app *app)
{
    if (server->variable) {
        app_from_reference(read_variable(reading, server->variable).value, app->name);
        return;
    }
    uint64_t setting = read_global(reading, server->module, server->name_in_module);
    AUTO_FREE char *reference = setting ? read_text(reading, setting) : NULL;
    if (reference)
        app_from_reference(reference, app->name);
}

static bool is_from_multiprocessing(const struct app_reading *reading)
{
    static const char option[] = "\0-c";
    const char *at = memmem(reading->line, reading->line_size, option, sizeof(option));
    return at && (text_starts_with(at + sizeof(option), "from multiprocessing.") ||
                  text_starts_with(at + sizeof(option), "import sys; from multiprocessing."));
}

static void read_server(struct app_reading *reading, struct app *app)
{
    bool is_intact = reading->line_size && arguments_are_pythons(reading->line);
    AUTO_STRINGS char **words =
        is_intact ? split_line(reading->line, reading->line_size) : split_original(reading);
    bool may_be_rewritten = !words && (!is_intact || is_from_multiprocessing(reading));
    if (may_be_rewritten)
        words = read_words(reading, "argv");
    const struct app_server *server = words ? app_server_find(words[0]) : NULL;
    if (!server)
        return;
    enum app_claim claim = app_from_arguments(server, (const char *const *)words + 1,
                                              array_length(words) - 1, app->name);
    if (claim == APP_UNSAID)
        read_default(reading, server, app);
    /* An app that calls another program's main() puts that one's arguments into sys.argv. */
    if (claim == APP_NAMED && may_be_rewritten &&
        !py_module_find(reading->runtime, reading->memory, app->name))
        *app = (struct app){0};
}

static struct app read_once(struct app_reading *reading)
{
    struct app app = {0};
    struct py_variable given = read_variable(reading, "OTEL_SERVICE_NAME");
    size_t length = strlen(given.value);
    if (length && length <= APP_MOST && utf8_is_clean(given.value, length)) {
        memcpy(app.name, given.value, length);
        app.is_given = true;
        return app;
    }
    reading->used_memory = false;
    read_server(reading, &app);
    app.is_parents = !*app.name && is_from_multiprocessing(reading);
    return app;
}

static struct app read_afresh(struct app_reading *reading, struct memory *memory)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    reading->memory =
        rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    struct app app = read_once(reading);
    reading->memory = NULL;
    return app;
}

struct app app_read(pid_t pid, const struct py_runtime *runtime, struct memory *memory)
{
    size_t size = 0;
    AUTO_FREE char *line = procfs_read(pid, "cmdline", COMMAND_LINE_MOST, &size);
    struct app_reading reading = {pid, runtime, .line = line ?: "",
                                  .line_size = size < COMMAND_LINE_MOST ? size : 0};
    struct app app = read_afresh(&reading, memory);
    /* A string that is freed while we read it may hold any other's text. */
    if (*app.name && reading.used_memory &&
        !text_equal(app.name, read_afresh(&reading, memory).name))
        return (struct app){0};
    return app;
}
