/* Files match in two steps. First, what looks like a release is taken out of their folders' names.
 * Then a file that only one side has is paired with the other side's file whose path has the
 * longest ending in common with it, if there is just one. */
#include "profile/match.h"

#include <ctype.h>

#include "base/array.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/copier.h"

#define DIGITS "0123456789"
#define TOKEN_SEPARATORS "-_.@+"
#define MIN_STAMP_DIGITS 4
#define MIN_HASH_DIGITS 7

struct file {
    const char *path; /* without releases */
    bool is_on[SIDES];
    const char *shown_file, *shown_short_file;
};

struct matcher {
    struct interner paths;
    struct file *files; /* array, by the id of the path */
};

/* A version, a date, a build number or a commit's hash; but not "v2", which may be an API. */
static bool is_release(const char *folder)
{
    for (const char *at = folder; *at; at++) {
        size_t digits = strspn(at, DIGITS), hex = strspn(at, DIGITS "abcdef");
        if (digits >= MIN_STAMP_DIGITS || (hex >= MIN_HASH_DIGITS && strcspn(at, DIGITS) < hex) ||
            (digits && at[digits] == '.' && isdigit((unsigned char)at[digits + 1])))
            return true;
        at += hex ? hex - 1 : 0;
    }
    return false;
}

static bool holds_releases(const char *folder)
{
    static const char *const names[] = {"releases", "deploys", "deployments", "builds", "revs"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(folder, names[i]))
            return true;
    return false;
}

/* "shop-1.4.2" leaves "shop". */
static char *put_wordy_tokens(char *out, const char *folder)
{
    for (const char *at = folder; *at; at += strspn(at, TOKEN_SEPARATORS)) {
        size_t length = strcspn(at, TOKEN_SEPARATORS);
        if (strcspn(at, DIGITS TOKEN_SEPARATORS) == length)
            out = mempcpy(out, at, length);
        at += length;
    }
    return out;
}

char *path_without_releases(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *result = xcalloc(strlen(path) + 1, 1), *out = result, *rest = copy;
    for (const char *parent = "", *folder; strchr(rest, '/'); parent = folder) {
        folder = strsep(&rest, "/");
        if (!holds_releases(parent))
            out = is_release(folder) ? put_wordy_tokens(out, folder) : stpcpy(out, folder);
        *out++ = '/';
    }
    memcpy(out, rest, strlen(rest) + 1);
    return result;
}

static uint32_t file_of(struct matcher *matcher, const struct profile *profile,
                        const struct frame *frame)
{
    AUTO_FREE char *path =
        path_without_releases(profile_string(profile, frame->file ?: frame->short_file));
    uint32_t id = interner_add(&matcher->paths, path, strlen(path));
    if (id == array_length(matcher->files))
        array_push(matcher->files,
                   (struct file){
                       .path = interner_get(&matcher->paths, id).data,
                       .shown_file = profile_string(profile, frame->file),
                       .shown_short_file = profile_string(profile, frame->short_file),
                   });
    return id;
}

/* Orders paths as if they were written backwards, which puts common endings side by side. */
static int compare_endings(const void *left, const void *right)
{
    const char *a = (*(struct file *const *)left)->path, *b = (*(struct file *const *)right)->path;
    size_t i = strlen(a), j = strlen(b);
    for (; i && j; i--, j--)
        if (a[i - 1] != b[j - 1])
            return a[i - 1] - b[j - 1];
    return (i > 0) - (j > 0);
}

/* How many whole parts the paths end in together. */
static size_t common_ending(const struct file *one, const struct file *other)
{
    const char *a = one->path, *b = other->path;
    size_t i = strlen(a), j = strlen(b), parts = 0;
    for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
        parts += a[i - 1] == '/';
    return parts + ((!i || a[i - 1] == '/') && (!j || b[j - 1] == '/'));
}

static void pair_moved_files(struct matcher *matcher)
{
    AUTO_ARRAY struct file **lone = NULL;
    array_each(file, matcher->files)
        if (file->is_on[BEFORE] != file->is_on[AFTER] && *file->path)
            array_push(lone, file);
    array_sort(lone, compare_endings);

    for (size_t i = 1, count = array_length(lone); i < count; i++) {
        struct file *a = lone[i - 1], *b = lone[i];
        size_t rival = MAX(i > 1 ? common_ending(lone[i - 2], a) : 0,
                           i + 1 < count ? common_ending(b, lone[i + 1]) : 0);
        if (a->is_on[AFTER] == b->is_on[AFTER] || common_ending(a, b) <= rival)
            continue;
        const struct file *newer = a->is_on[AFTER] ? a : b;
        a->shown_file = b->shown_file = newer->shown_file;
        a->shown_short_file = b->shown_short_file = newer->shown_short_file;
    }
}

/* The frames of --group-by are of the same kind as those of processes, and stay. */
static bool names_an_id(const struct profile *profile, const struct frame *frame)
{
    return frame->kind == FRAME_THREAD ||
           (frame->kind == FRAME_PROCESS &&
            text_starts_with(profile_string(profile, frame->name), "process "));
}

static frame_id respell(struct matcher *matcher, struct copier *copier, const struct frame *frame)
{
    if (names_an_id(copier->from, frame))
        return FRAME_DROPPED;
    uint32_t id = file_of(matcher, copier->from, frame);
    struct frame plain = {
        .kind = frame->kind,
        .name = copier_string(copier, frame->name),
        .file = profile_intern_string(copier->to, matcher->files[id].shown_file),
        .short_file = profile_intern_string(copier->to, matcher->files[id].shown_short_file),
    };
    return profile_intern_frame(copier->to, &plain);
}

static struct profile *copy_matched(struct matcher *matcher, const struct profile *profile)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, profile, profile_create());
    for (frame_id id = 1; id < profile_frame_count(profile); id++)
        copier.frames[id] = respell(matcher, &copier, profile_frame(profile, id));
    return copier_finish(&copier);
}

void match_functions(struct profile *const profiles[SIDES], struct profile *matched[SIDES])
{
    struct matcher matcher = {0};
    /* The newer side goes first, so that files are shown under their newer names. */
    for (int side = AFTER; side >= BEFORE; side--) {
        for (frame_id id = 1; id < profile_frame_count(profiles[side]); id++) {
            uint32_t file = file_of(&matcher, profiles[side], profile_frame(profiles[side], id));
            matcher.files[file].is_on[side] = true;
        }
    }
    pair_moved_files(&matcher);
    for (int side = BEFORE; side < SIDES; side++)
        matched[side] = copy_matched(&matcher, profiles[side]);
    interner_free(&matcher.paths);
    array_free(matcher.files);
}
