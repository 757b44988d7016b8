#include "unwind/file_places.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/script.h"
#include "proc/folders.h"
#include "proc/lookup.h"
#include "proc/slow_file.h"
#include "proc/space.h"
#include "profile/source_fit.h"

#define ANSWERS_MOST 65536
#define BYTES_MOST (16 * MIB)
#define FILE_BYTES_MOST (2 * MIB)
#define NAMESAKES_MOST 32
#define PROBED_POSITIONS (64 * KIB)
#define PROBED_TABLE_MOST (64 * KIB)
#define NOWHERE UINT64_MAX

/* Where a program is, and where it may have started. Any may be NULL. */
struct folders {
    char *now, *of_parent, *in_environment;
    struct py_script script;
};

/* A file that a name might mean. */
struct candidate_file {
    char *path;
    char *text;         /* NULL when it cannot be read */
    const char **lines; /* array */
    struct statx status;
};

struct place_query {
    struct file_places *places;
    const struct process_info *process;
    const struct py_stack *stack;
    const struct py_code *code;
    const char *name;
};

static void folders_destroy(struct folders *folders)
{
    free(folders->now);
    free(folders->of_parent);
    free(folders->in_environment);
    py_script_deinit(&folders->script);
    free(folders);
}

static void candidate_file_destroy(struct candidate_file *file)
{
    free(file->path);
    free(file->text);
    array_free(file->lines);
    free(file);
}

static void forget_files(struct file_places *places)
{
    map_free_with(&places->folders, folders_destroy);
    map_free_with(&places->candidates, candidate_file_destroy);
    places->bytes = 0;
}

static void forget_answers(struct file_places *places)
{
    interner_free(&places->paths);
    map_free(&places->answers);
    map_free(&places->latest);
}

void file_places_deinit(struct file_places *places)
{
    forget_files(places);
    forget_answers(places);
}

static uint64_t key_of(const struct place_query *query, const char *path)
{
    return hash_bytes(path, strlen(path)) + query->process->image * GOLDEN_RATIO;
}

/* A process that has ended is where it last was. */
static const struct folders *folders_of(const struct place_query *query)
{
    const struct process_info *process = query->process;
    struct folders *folders = map_get_pointer(&query->places->folders, process->image);
    if (!folders) {
        struct live_memory live;
        live_memory_init(&live, process->pid);
        struct folders first = {NULL, folder_of_parent(process->pid),
                                folder_in_environment(process->pid),
                                py_script_read(&process->runtime, &live.memory)};
        folders = xmemdup(&first, sizeof(first));
        map_put_pointer(&query->places->folders, process->image, folders);
        query->places->bytes += 4 * KIB;
        array_each(path, first.script.paths)
            query->places->bytes += strlen(*path);
    }
    char *now = folder_now(process->pid);
    if (now) {
        free(folders->now);
        folders->now = now;
    }
    return folders;
}

/* With the process's own rights. */
static void read_candidate(struct candidate_file *file, pid_t pid)
{
    struct live_space live;
    live_space_init(&live, pid);
    AUTO_CLOSE int fd = live.space.open_path(&live.space, file->path);
    if (fd < 0 || !stat_cached(fd, &file->status) || !file->status.stx_size ||
        file->status.stx_size > FILE_BYTES_MOST)
        return;
    file->text = slow_file_read(fd, &(size_t){file->status.stx_size});
    file->lines = file->text ? source_lines(file->text) : NULL;
}

static const struct candidate_file *candidate_at(const struct place_query *query, const char *path)
{
    struct file_places *places = query->places;
    struct candidate_file *file = map_get_pointer(&places->candidates, key_of(query, path));
    if (file)
        return file;
    file = xmemdup(&(struct candidate_file){.path = xstrdup(path)}, sizeof(*file));
    read_candidate(file, query->process->pid);
    map_put_pointer(&places->candidates, key_of(query, path), file);
    places->bytes += sizeof(*file) + strlen(path) + (file->text ? file->status.stx_size : 0) +
                     array_length(file->lines) * sizeof(*file->lines);
    return file;
}

/* Tries places all over the bytecode, since a module or a lambda has no name to go by. */
static bool fits_line_table(const char *const *lines, const struct place_query *query)
{
    const struct py_version *version = &query->process->runtime.version;
    if (query->code->line_table_size > PROBED_TABLE_MOST)
        return true;
    for (int32_t at = 0; at < (int32_t)PROBED_POSITIONS; at += 2 + at / 8)
        if (!source_fits_line(lines, py_code_line(query->code, version, at)))
            return false;
    return true;
}

static bool fits_code(const char *const *lines, const struct py_code *code)
{
    if (!source_fits_function(lines, code->name, code->first_line))
        return false;
    if (!code->first_line || !text_equal(code->name, "<lambda>"))
        return true;
    const char *line = lines[code->first_line - 1];
    return memmem(line, strcspn(line, "\r\n"), "lambda", strlen("lambda"));
}

static bool is_namesake(const struct place_query *query, const struct py_frame *frame)
{
    return frame->code && text_equal(frame->code->filename, query->code->filename);
}

/* The stack's other frames with that name must fit too. */
static bool fits(const struct candidate_file *file, const struct place_query *query)
{
    if (!file->lines || !fits_code(file->lines, query->code))
        return false;
    const struct py_frame *frames = query->stack->frames;
    for (size_t i = 0, tried = 0; i < query->stack->depth && tried < NAMESAKES_MOST; i++) {
        if (!is_namesake(query, &frames[i]))
            continue;
        if (!fits_code(file->lines, frames[i].code))
            return false;
        tried++;
    }
    return fits_line_table(file->lines, query);
}

/* The file at an answer, if it fits. */
static const struct candidate_file *fitting_answer(const struct place_query *query,
                                                   const uint64_t *answer)
{
    if (!answer || *answer == NOWHERE)
        return NULL;
    const struct candidate_file *file =
        candidate_at(query, interner_get(&query->places->paths, *answer).data);
    return fits(file, query) ? file : NULL;
}

/* ".." leads to a folder's parent only if there are no links in it. */
static char *join(const char *folder, const char *name, bool may_have_links)
{
    const char *end = folder + strlen(folder);
    for (; text_starts_with(name, "./") || (!may_have_links && text_starts_with(name, "../"));
         name = strchr(name, '/') + 1)
        if (name[1] == '.' && end > folder)
            end = memrchr(folder, '/', end - folder);
    end -= end > folder && end[-1] == '/';
    return xasprintf("%.*s/%s", (int)(end - folder), folder, name);
}

/* False when the file at `path` fits, and so did another. */
static bool try_path(const struct place_query *query, const char *path,
                     const struct candidate_file **found)
{
    const struct candidate_file *file = candidate_at(query, path);
    if (!fits(file, query))
        return true;
    *found = *found ?: file;
    return is_same_file(&(*found)->status, &file->status);
}

/* False when two files fit. */
static bool search_folders(const struct place_query *query, const struct candidate_file **found)
{
    const struct folders *folders = folders_of(query);
    const char *all[] = {folders->now, folders->of_parent, folders->in_environment};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!all[i])
            continue;
        AUTO_FREE char *path = join(all[i], query->name, all[i] == folders->in_environment);
        if (!try_path(query, path, found))
            return false;
    }
    array_each(path, folders->script.paths)
        if (text_equal(folders->script.name, query->name) && !try_path(query, *path, found))
            return false;
    return true;
}

/* Where the name led before is a rival too, unless a copy of that file is at hand. */
static uint64_t search(const struct place_query *query)
{
    struct file_places *places = query->places;
    uint64_t key = key_of(query, query->name);
    const struct candidate_file *found = NULL;
    const struct candidate_file *before = fitting_answer(query, map_find(&places->latest, key));
    if (!search_folders(query, &found) ||
        (found && before && !text_equal(found->text, before->text)))
        return NOWHERE;
    found = found ?: before;
    if (!found)
        return NOWHERE;
    uint32_t answer = interner_add(&places->paths, found->path, strlen(found->path));
    map_put(&places->latest, key, answer);
    return answer;
}

/* The module code of its own file that a function runs under, else itself. */
static const struct py_frame *module_around(const struct place_query *query,
                                            const struct py_frame *python)
{
    const struct py_stack *stack = query->stack;
    for (const struct py_frame *outer = python; outer < stack->frames + stack->depth; outer++)
        if (is_namesake(query, outer) && text_equal(outer->code->name, "<module>"))
            return outer;
    return python;
}

/* A function is from the same place as its module, so one that does not fit disproves that. */
static void answer_for(const struct place_query *query, const struct py_frame *python)
{
    struct map *answers = &query->places->answers;
    uint64_t module = module_around(query, python)->identity;
    const uint64_t *known = map_find(answers, module);
    uint64_t answer = NOWHERE;
    if (!known)
        answer = search(query);
    else if (fitting_answer(query, known))
        answer = *known;
    map_put(answers, module, answer);
    map_put(answers, python->identity, answer);
}

/* A code object keeps its answer, wherever the process goes afterwards. */
const char *file_places_find(struct file_places *places, const struct process_info *process,
                             const struct py_stack *stack, const struct py_frame *python,
                             const char *name)
{
    if (map_length(&places->answers) > ANSWERS_MOST || places->paths.bytes > FILE_BYTES_MOST)
        forget_answers(places);
    if (places->bytes > BYTES_MOST)
        forget_files(places);
    if (!map_find(&places->answers, python->identity))
        answer_for(&(struct place_query){places, process, stack, python->code, name}, python);
    uint64_t answer = *map_find(&places->answers, python->identity);
    return answer == NOWHERE ? NULL : interner_get(&places->paths, answer).data;
}
