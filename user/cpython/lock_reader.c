#include "cpython/lock_reader.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/code.h"
#include "cpython/locals.h"
#include "cpython/object.h"
#include "proc/page_cache.h"

#define WORD sizeof(uint64_t)
#define READS_MOST 400000
#define BASES_MOST 16
#define NAMES_MOST 4096
#define NAME_MOST 64
#define HANDLERS_MOST (64 * KIB)
#define LOWEST_OBJECT 4096

static const struct {
    const char *path;
    enum py_lock_module module;
} MODULES[] = {
    {"threading.py", PY_IN_THREADING},
    {"queue.py", PY_IN_QUEUE},
    {"Queue.py", PY_IN_QUEUE},
    {"logging/__init__.py", PY_IN_LOGGING},
    {"logging/handlers.py", PY_IN_LOGGING},
    {"logging/config.py", PY_IN_LOGGING},
    {"<frozen importlib._bootstrap>", PY_IN_IMPORTLIB},
    {"subprocess.py", PY_IN_SUBPROCESS},
    {"concurrent/futures/_base.py", PY_IN_FUTURES},
    {"concurrent/futures/thread.py", PY_IN_THREAD_POOL},
    {"multiprocessing/pool.py", PY_IN_PROCESS_POOL},
    {"multiprocessing/queues.py", PY_IN_PROCESS_QUEUES},
    {"multiprocessing/synchronize.py", PY_IN_PROCESS_LOCKS},
};

void py_lock_reader_init(struct py_lock_reader *reader, const struct py_runtime *runtime,
                         struct memory *live, struct memory *fixed)
{
    *reader = (struct py_lock_reader){runtime, py_lock_layout_of(runtime), .fixed = fixed,
                                      .live = live, .pages = page_cache_create()};
    py_lock_reader_refresh(reader);
}

static void free_code(struct py_lock_code *code)
{
    free(code->name);
    map_free(&code->names);
    array_free(code->handlers);
    free(code);
}

static void free_objects(uint64_t *objects)
{
    array_free(objects);
}

void py_lock_reader_deinit(struct py_lock_reader *reader)
{
    page_cache_destroy(reader->pages);
    map_free_with(&reader->types, free);
    map_free_with(&reader->used_globals, free_objects);
    map_free_with(&reader->codes, free_code);
}

void py_lock_reader_refresh(struct py_lock_reader *reader)
{
    reader->objects = rationed_memory_init(
        &reader->ration, page_cache_reset(reader->pages, reader->live), READS_MOST);
}

/* Of the first `length` characters of `path`. A program may have a queue.py of its own, and a
 * bundled one has no folders in its names. */
static bool is_library_folder(const char *path, size_t length)
{
    if (!length)
        return true;
    AUTO_FREE char *folder = xasprintf("%.*s", (int)length - 1, path);
    const char *name = text_base_name(folder);
    return path[length - 1] == '/' &&
           (text_starts_with(name, "python2") || text_starts_with(name, "python3") ||
            text_equal(name, "Lib"));
}

static enum py_lock_module module_of(const char *file)
{
    for (size_t i = 0; i < COUNT_OF(MODULES); i++) {
        if (text_ends_with(file, MODULES[i].path) &&
            is_library_folder(file, strlen(file) - strlen(MODULES[i].path)))
            return MODULES[i].module;
    }
    return PY_IN_OTHER;
}

/* What cannot be read may release anything. */
static void read_names(struct py_lock_reader *reader, uint64_t names, struct py_lock_code *code)
{
    const struct py_layout *layout = &reader->runtime->layout;
    uint64_t count = memory_word(reader->fixed, names + layout->walk.object_size);
    code->may_release = count > NAMES_MOST;
    for (size_t i = 0; i < MIN(count, NAMES_MOST); i++) {
        uint64_t item = memory_word(reader->fixed, names + layout->object.tuple_items + i * WORD);
        AUTO_FREE char *name = py_str_read(reader->runtime, reader->fixed, item, NAME_MOST);
        map_put(&code->names, item, 0);
        code->may_acquire |= name && strcasestr(name, "acquire");
        code->may_release |= !name || strcasestr(name, "release") || strcasestr(name, "unlock");
    }
}

static uint8_t *read_handlers(struct py_lock_reader *reader, uint64_t code)
{
    struct py_characters bytes;
    uint8_t *table = NULL;
    if (reader->layout.code_handlers == FIELD_ABSENT ||
        !py_bytes_locate(reader->runtime, reader->fixed,
                         memory_word(reader->fixed, code + reader->layout.code_handlers), &bytes) ||
        !bytes.count || bytes.count > HANDLERS_MOST)
        return NULL;
    if (!memory_read(reader->fixed, bytes.address, array_extend(table, bytes.count), bytes.count))
        array_free(table);
    return table;
}

static char *read_text(struct py_lock_reader *reader, uint64_t field)
{
    return py_str_read(reader->runtime, reader->fixed, memory_word(reader->fixed, field),
                       PY_NAME_MAX);
}

const struct py_lock_code *py_lock_code(struct py_lock_reader *reader, uint64_t address)
{
    struct py_lock_code *code = map_get_pointer(&reader->codes, address);
    if (code)
        return code;
    code = xcalloc(1, sizeof(*code));
    map_put_pointer(&reader->codes, address, code);
    const struct walk_layout *walk = &reader->runtime->layout.walk;
    AUTO_FREE char *file = read_text(reader, address + walk->code_filename);
    code->name = file ? read_text(reader, address + walk->code_name) : NULL;
    if (!code->name)
        return code;
    code->module = module_of(file);
    code->stack_base = py_locals_count(reader->runtime, reader->fixed, address);
    code->handlers = read_handlers(reader, address);
    read_names(reader, memory_word(reader->fixed, address + reader->layout.code_names), code);
    return code;
}

static const struct py_lock_type *find_lock_type(struct py_lock_reader *reader, uint64_t type)
{
    const struct py_layout *layout = &reader->runtime->layout;
    for (int i = 0; type && i < BASES_MOST; i++) {
        AUTO_FREE char *name = py_type_name(reader->runtime, reader->fixed, type);
        uint64_t size = memory_word(reader->fixed, type + layout->type.basic_size);
        const struct py_lock_type *row =
            name ? py_lock_type_find(name, size - layout->object.payload) : NULL;
        if (row)
            return row;
        type = memory_word(reader->fixed, type + layout->type.base);
    }
    return NULL;
}

static struct py_lock_class read_class(struct py_lock_reader *reader, uint64_t type)
{
    AUTO_FREE char *name = py_type_name(reader->runtime, reader->fixed, type);
    if (!name)
        return (struct py_lock_class){0};
    return (struct py_lock_class){
        .lock = find_lock_type(reader, type),
        .is_method = text_equal(name, "method") || text_equal(name, "instancemethod"),
        .is_built_in_method = text_starts_with(name, "builtin_"),
        .is_function = text_equal(name, "function"),
        .is_descriptor = text_equal(name, "method_descriptor"),
        .is_generator = text_equal(name, "generator"),
        .is_file = text_equal(name, "_io.FileIO"),
        .is_cell = text_equal(name, "cell"),
        .is_condition = text_equal(name, "Condition"),
        .is_import_context = text_equal(name, "_ImportLockContext"),
    };
}

const struct py_lock_class *py_lock_class_of(struct py_lock_reader *reader, uint64_t object)
{
    static const struct py_lock_class blank;
    uint64_t type =
        object < LOWEST_OBJECT ? 0 : py_type_of(reader->runtime, reader->objects, object);
    if (type < LOWEST_OBJECT)
        return &blank;
    struct py_lock_class *class = map_get_pointer(&reader->types, type);
    if (!class) {
        struct py_lock_class read = read_class(reader, type);
        class = xmemdup(&read, sizeof(read));
        map_put_pointer(&reader->types, type, class);
    }
    return class;
}

bool py_lock_code_is(const struct py_lock_code *code, enum py_lock_module module, const char *name)
{
    return code->module == module && code->name && text_equal(code->name, name);
}

uint64_t py_lock_slot(struct py_lock_reader *reader, uint64_t frame, uint64_t slot)
{
    const struct walk_layout *walk = &reader->runtime->layout.walk;
    return memory_word(reader->objects, frame + walk->frame_locals + slot * WORD) &
           ~(uint64_t)walk->reference_tags;
}

uint64_t py_lock_variable(struct py_lock_reader *reader, const struct frame_copy *frame,
                          const char *name)
{
    struct py_local_place place = py_local_find(reader->runtime, reader->fixed, frame->code, name);
    uint64_t value = place.exists ? py_lock_slot(reader, frame->address, place.slot) : 0;
    if (!value || !place.is_in_cell)
        return value;
    return memory_word(reader->objects, value + reader->runtime->layout.object.payload);
}

uint64_t py_lock_attribute(struct py_lock_reader *reader, uint64_t object, const char *name)
{
    return py_attribute_get(reader->runtime, reader->objects, object, name);
}
