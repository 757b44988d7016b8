/* Paths that differ only in what looks like a release are one family, and are joined as variants.
 * Then a file that only one side has is paired with the other side's file whose path has the
 * longest ending in common with it. Where several tie, they must never have been there together. */
#include "analysis/match_files.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

#define TOKEN_SEPARATORS "-_.@+"
#define MIN_STAMP_DIGITS 4
#define MIN_HASH_DIGITS 7

/* The variants of one file, taken together. */
struct file {
    uint32_t id;      /* of the newest */
    const char *path; /* without releases, unless they tell it from another file */
    struct lifetime seen[SIDES];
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

/* BEFORE's come first. */
static int by_side_and_time(const void *left, const void *right)
{
    const struct file *a = *(struct file *const *)left, *b = *(struct file *const *)right;
    return COMPARE(a->seen[AFTER].first, b->seen[AFTER].first)
               ?: COMPARE(a->seen[BEFORE].first, b->seen[BEFORE].first);
}

/* As when each run has a checkout of its own. */
static void join_if_successive(struct file *const *tied, size_t count)
{
    AUTO_FREE struct file **files =
        memcpy(xcalloc(count, sizeof(void *)), tied, count * sizeof(void *));
    qsort(files, count, sizeof(void *), by_side_and_time);
    if (!files[0]->seen[BEFORE].first || !files[count - 1]->seen[AFTER].first)
        return;
    for (size_t i = 1; i < count; i++)
        for (int side = BEFORE; side < SIDES; side++)
            if (files[i]->seen[side].first &&
                files[i]->seen[side].first <= files[i - 1]->seen[side].last)
                return;
    for (size_t i = 0; i < count; i++)
        files[i]->id = files[count - 1]->id;
}

static void join_moved_files(struct file *files)
{
    AUTO_ARRAY struct file **lone = NULL;
    array_each(file, files)
        if (!file->seen[BEFORE].first != !file->seen[AFTER].first && *file->path)
            array_push(lone, file);
    array_sort(lone, compare_endings);

    /* Neighbours that end equally alike, and more so than with the next ones on either side. */
    size_t count = array_length(lone), previous = 0;
    for (size_t first = 0, last = 1; last < count; first = last++) {
        size_t ending = common_ending(lone[first], lone[last]), next = 0;
        while (last + 1 < count && (next = common_ending(lone[last], lone[last + 1])) == ending)
            last++;
        if (ending > previous && (last + 1 == count || ending > next))
            join_if_successive(lone + first, last + 1 - first);
        previous = ending;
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
            lifetime_extend(&files[matcher->matches[i]].seen[side],
                            matcher->variants[i].seen[side]);
    join_moved_files(files);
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
