#include "analysis/own_code.h"

#include "analysis/known_modules.h"
#include "base/array.h"
#include "base/text.h"

/* A hook or a settings file beside an installed application runs now and then. */
#define INSTALLED_STACKS_PER_OUTSIDE 20

struct code_file {
    uint8_t home; /* enum file_home */
    bool is_named;
    bool has_functions;
    bool launches; /* a program starts in it, and goes straight to a library */
};

void own_code_deinit(struct own_code *own)
{
    array_free(own->files);
    *own = (struct own_code){.named = own->named};
}

/* What follows the last `folder`, which ends in a slash; or NULL. */
static const char *below(const char *path, const char *folder)
{
    const char *rest = NULL;
    for (const char *at = path; (at = strstr(at, folder)); at++)
        if (at == path || at[-1] == '/')
            rest = at + strlen(folder);
    return rest;
}

static const char *below_packages(const char *path)
{
    const char *rest = below(path, "site-packages/") ?: below(path, "dist-packages/");
    const char *egg = rest ? strstr(rest, ".egg/") : NULL;
    return egg ? egg + strlen(".egg/") : rest;
}

static size_t module_length(const char *path)
{
    return strcspn(path, "/.>");
}

/* In lib/python3.13t, lib64/python36.zip or the Lib of a source tree. */
static const char *below_standard(const char *path)
{
    if (text_starts_with(path, "<frozen "))
        return path + strlen("<frozen ");
    const char *version = below(path, "lib/python") ?: below(path, "lib64/python");
    if (version && strspn(version, DIGITS)) {
        const char *end = version + strspn(version, DIGITS ".tzip");
        if (*end == '/')
            return end + 1;
    }
    const char *rest = below(path, "Lib/");
    return rest && module_is_standard(rest, module_length(rest)) ? rest : NULL;
}

static bool is_typed_in(const char *path)
{
    return text_starts_with(path, "<stdin") || text_starts_with(path, "<python-input") ||
           text_starts_with(path, "<ipython-input");
}

enum file_home path_home(const char *path)
{
    const char *installed = below_packages(path);
    if (installed)
        return module_is_common_library(installed, module_length(installed)) ? HOME_LIBRARY
                                                                             : HOME_INSTALLED;
    if (below_standard(path))
        return HOME_STANDARD;
    if (!*path || *path == '/' || is_typed_in(path))
        return HOME_OUTSIDE;
    if (*path == '<')
        return HOME_NONE;
    if (module_is_common_library(path, module_length(path)))
        return HOME_LIBRARY;
    if (!text_ends_with(path, ".py"))
        return HOME_NONE;
    return module_is_standard(path, module_length(path)) ? HOME_STANDARD : HOME_OUTSIDE;
}

static string_id path_of(const struct frame *frame)
{
    return frame->file ?: frame->short_file;
}

/* From its top-level package on. */
static const char *import_path(const struct profile *profile, const struct frame *frame)
{
    const char *path = profile_string(profile, path_of(frame));
    const char *shortened = profile_string(profile, frame->short_file ?: frame->file);
    return below_packages(path)
               ?: below_standard(path) ?: *shortened == '/' ? text_base_name(shortened) : shortened;
}

/* `name` is like "shop", "shop.api", "shop/api", "app.py" or "/srv/shop". */
static bool lies_in(const char *path, const char *name)
{
    for (; *name && !text_equal(name, "/"); name++, path++)
        if (*name != *path && !(*name == '.' && *path == '/'))
            return false;
    return !*path || *path == '/' || text_equal(path, ".py");
}

static bool has_name(const struct profile *profile, const struct frame *frame, const char *name)
{
    return text_equal(profile_string(profile, frame->name), name);
}

static void learn_frame(struct own_code *own, const struct profile *profile,
                        const struct frame *frame)
{
    while (array_length(own->files) <= path_of(frame))
        array_push(own->files, (struct code_file){0});
    if (frame->kind != FRAME_PYTHON)
        return;
    struct code_file *file = &own->files[path_of(frame)];
    file->has_functions |= !has_name(profile, frame, "<module>");
    if (file->home)
        return;
    const char *path = profile_string(profile, path_of(frame));
    file->home = path_home(path);
    array_each(name, own->named)
        file->is_named |= lies_in(**name == '/' ? path : import_path(profile, frame), *name);
}

/* As the scripts that pip makes. */
static bool may_be_launcher(const char *path)
{
    const char *name = text_base_name(path);
    return !strchr(name, '.') && (name == path ? *name != '<' : below(path, "bin/") == name);
}

/* `callee` is NULL when the script itself is running. */
static void learn_script(struct own_code *own, const struct profile *profile,
                         const struct frame *script, const struct frame *callee)
{
    struct code_file *file = &own->files[path_of(script)];
    const char *path = profile_string(profile, path_of(script));
    enum file_home called = callee ? own->files[path_of(callee)].home : HOME_NONE;
    if (text_equal(path, "<string>") && callee &&
        (has_name(profile, callee, "spawn_main") ||
         text_ends_with(profile_string(profile, path_of(callee)), "/forkserver.py") ||
         text_ends_with(profile_string(profile, path_of(callee)), "/resource_tracker.py")))
        file->launches = true;
    else if (may_be_launcher(path) && (called == HOME_LIBRARY || called == HOME_INSTALLED))
        file->launches |= !has_name(profile, callee, "<module>");
    /* The name of a script says nothing: it may be `python -c`, or "profile.py". */
    bool is_known = text_starts_with(path, "<frozen ") || text_equal(path, "site.py") ||
                    (file->home == HOME_LIBRARY && may_be_launcher(path));
    if (!strchr(path, '/') && !is_known)
        file->home = HOME_OUTSIDE;
}

static bool is_outside(const struct own_code *own, const struct profile *profile,
                       const struct frame *frame)
{
    const struct code_file *file = &own->files[path_of(frame)];
    const char *path = profile_string(profile, path_of(frame));
    if (file->home != HOME_OUTSIDE)
        return false;
    if (*path == '<') /* which dataclasses and the like share with `python -c` */
        return !file->launches &&
               !text_starts_with(profile_string(profile, frame->name), "__create_fn__");
    if (text_equal(text_base_name(path), "manage.py")) /* Django's launcher */
        return !has_name(profile, frame, "<module>") && !has_name(profile, frame, "main");
    return !file->launches || file->has_functions;
}

static const struct frame *next_python(const struct profile *profile, struct stack *rest)
{
    while (rest->depth) {
        const struct frame *frame = profile_frame(profile, *rest->frames++);
        rest->depth--;
        if (frame->kind == FRAME_PYTHON)
            return frame;
    }
    return NULL;
}

/* A module that an import runs, or that missing frames lead to, is no script. */
static bool starts_in_script(const struct profile *profile, struct stack stack)
{
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        if (frame->kind == FRAME_PYTHON)
            return has_name(profile, frame, "<module>");
        if (frame->kind < FRAME_THREAD && !frame_is_code(frame))
            return false;
    }
    return false;
}

/* A stack that only imports something from outside, such as a wsgi.py, speaks for neither side. */
static void learn_stack(struct own_code *own, const struct profile *profile, struct stack stack)
{
    bool has_script = starts_in_script(profile, stack);
    const struct frame *root = next_python(profile, &stack), *frame = root;
    if (has_script && root) {
        frame = next_python(profile, &stack);
        learn_script(own, profile, root, frame);
        if (is_outside(own, profile, root) &&
            !may_be_launcher(profile_string(profile, path_of(root)))) {
            own->stacks_outside++;
            return;
        }
    }
    bool imports = false, runs_installed = false;
    for (; frame; frame = next_python(profile, &stack)) {
        runs_installed |= own->files[path_of(frame)].home == HOME_INSTALLED;
        if (!is_outside(own, profile, frame))
            continue;
        if (!has_name(profile, frame, "<module>")) {
            own->stacks_outside++;
            return;
        }
        imports = true;
    }
    own->stacks_installed += runs_installed && !imports;
}

void own_code_update(struct own_code *own, const struct profile *profile)
{
    while (own->frames_seen < profile_frame_count(profile))
        learn_frame(own, profile, profile_frame(profile, own->frames_seen++));
    while (own->stacks_seen < profile_stack_count(profile))
        learn_stack(own, profile, profile_stack(profile, own->stacks_seen++));
    own->is_installed = own->stacks_installed > own->stacks_outside * INSTALLED_STACKS_PER_OUTSIDE;
}

bool own_code_has(const struct own_code *own, const struct profile *profile,
                  const struct frame *frame)
{
    if (frame->kind != FRAME_PYTHON)
        return false;
    const struct code_file *file = &own->files[path_of(frame)];
    if (own->named)
        return file->is_named;
    return file->home == HOME_INSTALLED ? own->is_installed : is_outside(own, profile, frame);
}

bool own_code_is_standard(const struct own_code *own, const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON && own->files[path_of(frame)].home == HOME_STANDARD;
}

bool frame_is_import(const struct profile *profile, const struct frame *frame)
{
    return !frame_is_code(frame) &&
           text_starts_with(profile_string(profile, frame->name), IMPORT_PREFIX);
}

char *frame_library(const struct profile *profile, const struct frame *frame)
{
    if (frame_is_import(profile, frame))
        return xstrdup("importlib");
    if (frame->kind != FRAME_PYTHON)
        return xstrdup(text_base_name(profile_string(profile, frame->binary ?: path_of(frame))));
    const char *path = import_path(profile, frame);
    bool is_file = strchr(path, '/') || text_ends_with(path, ".py") ||
                   text_starts_with(profile_string(profile, path_of(frame)), "<frozen ");
    size_t length = is_file && *path != '<' && *path != '.' ? module_length(path) : strlen(path);
    return xasprintf("%.*s", (int)length, path);
}
