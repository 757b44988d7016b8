/* Files are matched first. Paths that differ only in what looks like a release are one family, and
 * are joined as variants. Then a file that only one side has is paired with the other side's file
 * whose path has the longest ending in common with it. Where several tie, they must never have been
 * there together. Last, functions match by file and name, and namesakes by first line. */
#include "analysis/match.h"

#include <ctype.h>

#include "base/array.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/copier.h"
#include "profile/names.h"
#include "profile/short_names.h"

#define TOKEN_SEPARATORS "-_.@+"
#define MIN_STAMP_DIGITS 4
#define MIN_HASH_DIGITS 7

/* The variants of one file, taken together. */
struct file {
    uint32_t id;      /* of the newest */
    const char *path; /* without releases, unless they tell it from another file */
    struct lifetime seen[SIDES];
};

/* A frame of one side. */
struct use {
    enum side side;
    frame_id id;
    const struct frame *frame;
    struct lifetime seen;
    uint32_t file;
    uint32_t family;  /* one for each name in each matched file */
    uint32_t variant; /* one for each first line in the family */
    int64_t line;     /* the first; on BEFORE, as AFTER would number it */
};

struct file_names {
    const char *whole, *shortened;
    bool has_steady_function, has_moved_function;
};

struct matcher {
    const struct match_input *input;
    struct use *uses; /* array */
    struct interner paths, path_families;
    struct variant *variants;      /* array, by file */
    uint32_t *matches;             /* array, by file: the newest one that is the same */
    struct file_names *file_names; /* array, by file */
    struct variant *functions;     /* array */
    struct short_names short_names;
};

/* The uses of one family, which lie together in order of side and line. */
struct namesakes {
    struct use *start[SIDES], *end[SIDES];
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

/* Gives the file's id; those are dense. */
static uint32_t add_file(struct matcher *matcher, const char *path, enum side side,
                         struct lifetime seen)
{
    uint32_t id = interner_add(&matcher->paths, path, strlen(path));
    if (id == array_length(matcher->variants)) {
        AUTO_FREE char *family = path_without_releases(path);
        array_push(matcher->variants,
                   (struct variant){
                       .family = interner_add(&matcher->path_families, family, strlen(family)),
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

static void match_files(struct matcher *matcher)
{
    variants_join(matcher->variants, matcher->input->continuous);
    AUTO_ARRAY struct file *files = NULL;
    array_each(variant, matcher->variants) {
        const char *family = interner_get(&matcher->path_families, variant->family).data;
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

static bool is_left_out(const struct matcher *matcher, const struct profile *profile,
                        const struct frame *frame)
{
    if (frame_is_group(frame->kind, profile_string(profile, frame->name)))
        return !matcher->input->is_grouped;
    return frame->kind == FRAME_THREAD || frame->kind == FRAME_PROCESS;
}

static struct lifetime *lifetimes_of_frames(const struct profile *profile,
                                            const struct lifetime *of_stacks)
{
    struct lifetime *lifetimes = xcalloc(profile_frame_count(profile), sizeof(*lifetimes));
    each_total(total, profile) {
        struct stack stack = profile_stack(profile, total->stack);
        for (size_t j = 0; j < stack.depth; j++)
            lifetime_extend(&lifetimes[stack.frames[j]], of_stacks[total->stack]);
    }
    return lifetimes;
}

static void add_uses(struct matcher *matcher, enum side side)
{
    const struct profile *profile = matcher->input->profiles[side];
    AUTO_FREE struct lifetime *seen = lifetimes_of_frames(profile, matcher->input->lifetimes[side]);
    for (frame_id id = 1; id < profile_frame_count(profile); id++) {
        const struct frame *frame = profile_frame(profile, id);
        if (!seen[id].first || is_left_out(matcher, profile, frame))
            continue;
        struct file_names names = {.whole = profile_string(profile, frame->file),
                                   .shortened =
                                       profile_string(profile, frame->short_file ?: frame->file)};
        uint32_t file =
            add_file(matcher, frame->file ? names.whole : names.shortened, side, seen[id]);
        if (file == array_length(matcher->file_names))
            array_push(matcher->file_names, names);
        array_push(matcher->uses,
                   (struct use){side, id, frame, seen[id], file, .line = frame->first_line});
    }
}

static const char *name_of(const struct matcher *matcher, const struct use *use)
{
    return profile_string(matcher->input->profiles[use->side], use->frame->name);
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    return COMPARE(a->family, b->family) ?: COMPARE(a->side, b->side) ?: COMPARE(a->line, b->line);
}

static void sort_into_families(struct matcher *matcher)
{
    AUTO(interner_free) struct interner families = {0};
    array_each(use, matcher->uses) {
        use->file = matcher->matches[use->file];
        AUTO_FREE char *key = xasprintf("%u %s", use->file, name_of(matcher, use));
        use->family = interner_add(&families, key, strlen(key));
    }
    array_sort(matcher->uses, compare_uses);
}

static void each_family(struct matcher *matcher,
                        void (*visit)(struct matcher *matcher, const struct namesakes *family))
{
    for (size_t i = 0, count = array_length(matcher->uses); i < count;) {
        struct namesakes family;
        uint32_t id = matcher->uses[i].family;
        for (unsigned side = BEFORE; side < SIDES; side++) {
            family.start[side] = matcher->uses + i;
            while (i < count && matcher->uses[i].family == id && matcher->uses[i].side == side)
                i++;
            family.end[side] = matcher->uses + i;
        }
        visit(matcher, &family);
    }
}

static bool is_on_both_sides(const struct namesakes *family)
{
    return family->start[BEFORE] < family->end[BEFORE] && family->start[AFTER] < family->end[AFTER];
}

/* A function without namesakes shows whether its file was edited. Module code never moves. */
static void note_movement(struct matcher *matcher, const struct namesakes *family)
{
    if (!is_on_both_sides(family))
        return;
    int64_t before = family->start[BEFORE]->line, after = family->start[AFTER]->line;
    if (before <= 1 || before != family->end[BEFORE][-1].line ||
        after != family->end[AFTER][-1].line)
        return;
    struct file_names *file = &matcher->file_names[family->start[AFTER]->file];
    file->has_steady_function |= before == after;
    file->has_moved_function |= before != after;
}

static size_t count_agreeing(const struct namesakes *family, int64_t shift)
{
    size_t count = 0;
    const struct use *after = family->start[AFTER];
    for (const struct use *use = family->start[BEFORE]; use < family->end[BEFORE]; use++) {
        while (after < family->end[AFTER] && after->line < use->line + shift)
            after++;
        count += after < family->end[AFTER] && after->line == use->line + shift &&
                 (use == family->start[BEFORE] || use[-1].line != use->line);
    }
    return count;
}

/* Namesakes on neighbouring lines can move onto each other's. That shows as a shift that explains
 * more of them than none does. */
static int64_t likeliest_shift(const struct matcher *matcher, const struct namesakes *family)
{
    const struct file_names *file = &matcher->file_names[family->start[BEFORE]->file];
    if (!is_on_both_sides(family) || (file->has_steady_function && !file->has_moved_function))
        return 0;
    int64_t shift = family->start[AFTER]->line - family->start[BEFORE]->line;
    size_t shifted = count_agreeing(family, shift);
    return shifted > 1 && shifted > count_agreeing(family, 0) ? shift : 0;
}

static void add_variants(struct matcher *matcher, const struct namesakes *family)
{
    int64_t shift = likeliest_shift(matcher, family);
    bool has_lines = true; /* or else namesakes cannot be told apart on either side */
    for (const struct use *use = family->start[BEFORE]; use < family->end[AFTER]; use++)
        has_lines &= use->line != 0;
    AUTO(map_free) struct map by_line = {0};
    for (struct use *use = family->start[BEFORE]; use < family->end[AFTER]; use++) {
        use->line = has_lines ? use->line + (use->side == BEFORE ? shift : 0) : 0;
        if (!map_find(&by_line, use->line)) {
            map_put(&by_line, use->line, array_length(matcher->functions));
            array_push(matcher->functions, (struct variant){use->family, .line = use->line});
        }
        use->variant = *map_find(&by_line, use->line);
        lifetime_extend(&matcher->functions[use->variant].seen[use->side], use->seen);
    }
}

/* Over both sides and after matching, so that a file has one name, and is no rival of itself. */
static void note_short_names(struct matcher *matcher)
{
    array_each(match, matcher->matches) {
        const struct file_names *file = &matcher->file_names[*match];
        if (*file->whole)
            short_names_add(&matcher->short_names, file->shortened, file->whole);
    }
}

static const char *shown_name(const struct matcher *matcher, const struct file_names *file)
{
    return *file->whole ? short_names_choose(&matcher->short_names, file->shortened, file->whole)
                        : file->shortened;
}

static frame_id respell(const struct matcher *matcher, struct copier *copier, const struct use *use)
{
    const struct file_names *file = &matcher->file_names[use->file];
    const struct variant *function = &matcher->functions[use->variant];
    uint32_t line = function->has_siblings ? function->newest->line : 0;
    struct frame frame = {
        .kind = use->frame->kind,
        .name = copier_string(copier, use->frame->name),
        .file = profile_intern_string(copier->to, file->whole),
        .short_file = profile_intern_string(copier->to, shown_name(matcher, file)),
        .line = line,
        .first_line = line,
    };
    return profile_intern_frame(copier->to, &frame);
}

static struct profile *copy_matched(const struct matcher *matcher, enum side side)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, matcher->input->profiles[side], profile_create());
    for (frame_id id = 1; id < profile_frame_count(copier.from); id++)
        copier.frames[id] = FRAME_DROPPED;
    array_each(use, matcher->uses)
        if (use->side == side)
            copier.frames[use->id] = respell(matcher, &copier, use);
    return copier_finish(&copier);
}

static void matcher_deinit(struct matcher *matcher)
{
    array_free(matcher->uses);
    interner_free(&matcher->paths);
    interner_free(&matcher->path_families);
    array_free(matcher->variants);
    array_free(matcher->matches);
    array_free(matcher->file_names);
    array_free(matcher->functions);
    short_names_deinit(&matcher->short_names);
}

void match_functions(const struct match_input *input, struct profile *matched[SIDES])
{
    AUTO(matcher_deinit) struct matcher matcher = {.input = input};
    /* The newer side goes first, so that a file on both gets its newer short name. */
    add_uses(&matcher, AFTER);
    add_uses(&matcher, BEFORE);
    match_files(&matcher);
    sort_into_families(&matcher);
    each_family(&matcher, note_movement);
    each_family(&matcher, add_variants);
    note_short_names(&matcher);
    variants_join(matcher.functions, input->continuous);
    for (int side = BEFORE; side < SIDES; side++)
        matched[side] = copy_matched(&matcher, side);
}
