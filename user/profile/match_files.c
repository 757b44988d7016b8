/* Paths that differ only in what looks like a release are one family, and are joined as variants.
 * Then a file that only one side has is paired with the other side's file whose path has the
 * longest ending in common with it, if there is just one. */
#include "profile/match_files.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

#define DIGITS "0123456789"
#define TOKEN_SEPARATORS "-_.@+"
#define MIN_STAMP_DIGITS 4
#define MIN_HASH_DIGITS 7

/* The variants of one file, taken together. */
struct file {
    uint32_t id;      /* of the newest */
    const char *path; /* without releases, unless they tell it from another file */
    bool is_on[SIDES];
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

uint32_t file_matcher_add(struct file_matcher *matcher, const char *path, enum side side,
                          struct lifetime seen)
{
    uint32_t id = interner_add(&matcher->paths, path, strlen(path));
    if (id == array_length(matcher->variants)) {
        AUTO_FREE char *family = path_without_releases(path);
        array_push(
            matcher->variants,
            (struct variant){.family = interner_add(&matcher->families, family, strlen(family)),
                             .path = interner_get(&matcher->paths, id).data});
    }
    lifetime_extend(&matcher->variants[id].seen[side], seen);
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

static void pair_moved_files(struct file *files)
{
    AUTO_ARRAY struct file **lone = NULL;
    array_each(file, files)
        if (file->is_on[BEFORE] != file->is_on[AFTER] && *file->path)
            array_push(lone, file);
    array_sort(lone, compare_endings);

    for (size_t i = 1, count = array_length(lone); i < count; i++) {
        struct file *a = lone[i - 1], *b = lone[i];
        size_t rival = MAX(i > 1 ? common_ending(lone[i - 2], a) : 0,
                           i + 1 < count ? common_ending(b, lone[i + 1]) : 0);
        if (a->is_on[AFTER] == b->is_on[AFTER] || common_ending(a, b) <= rival)
            continue;
        a->id = b->id = a->is_on[AFTER] ? a->id : b->id;
    }
}

void file_matcher_finish(struct file_matcher *matcher, bool continuous)
{
    variants_join(matcher->variants, continuous);
    AUTO_ARRAY struct file *files = NULL;
    array_each(variant, matcher->variants) {
        const char *family = interner_get(&matcher->families, variant->family).data;
        array_push(files, (struct file){.id = array_length(matcher->matches),
                                        .path = variant->has_siblings ? variant->path : family});
        array_push(matcher->matches, (uint32_t)(variant->newest - matcher->variants));
    }
    for (size_t i = 0; i < array_length(files); i++)
        for (int side = BEFORE; side < SIDES; side++)
            files[matcher->matches[i]].is_on[side] |= matcher->variants[i].seen[side].first != 0;
    pair_moved_files(files);
    for (size_t i = 0; i < array_length(files); i++)
        matcher->matches[i] = files[matcher->matches[i]].id;
}

void file_matcher_deinit(struct file_matcher *matcher)
{
    interner_free(&matcher->paths);
    interner_free(&matcher->families);
    array_free(matcher->variants);
    array_free(matcher->matches);
}
