#include "analysis/variants.h"

#include <string.h>

#include "base/array.h"

/* Every pair in a family is weighed, so in a larger one nothing is taken to have moved. */
#define MAX_WEIGHED 256

struct family {
    struct variant **members;
    size_t count;
    bool continuous;
};

struct pair {
    uint64_t distance;
    uint32_t a, b;
};

static bool is_on(const struct variant *variant, enum side side)
{
    return variant->seen[side].first;
}

static bool is_on_both(const struct variant *variant)
{
    return is_on(variant, BEFORE) && is_on(variant, AFTER);
}

static bool coexist(const struct variant *a, const struct variant *b, enum side side)
{
    return is_on(a, side) && is_on(b, side) && a->seen[side].first <= b->seen[side].last &&
           b->seen[side].first <= a->seen[side].last;
}

static struct lifetime whole_lifetime(const struct variant *variant)
{
    struct lifetime lifetime = variant->seen[BEFORE];
    lifetime_extend(&lifetime, variant->seen[AFTER]);
    return lifetime;
}

/* The new one came later and outlived the old, and for most of that time only one was there. Or it
 * is a release that was rolled back. */
static bool took_over(const struct variant *old, const struct variant *new)
{
    struct lifetime a = whole_lifetime(old), b = whole_lifetime(new);
    if (a.first < b.first && b.last < a.last)
        return new->path && !is_on_both(new);
    return a.first < b.first && a.last < b.last &&
           a.last - MIN(a.last, b.first) < (b.last - a.first) / 2;
}

static bool differ(const struct family *family, const struct variant *a, const struct variant *b)
{
    if (family->continuous && (took_over(a, b) || took_over(b, a)))
        return false;
    return coexist(a, b, BEFORE) || coexist(a, b, AFTER) || (is_on_both(a) && is_on_both(b));
}

static int by_first_sight(const void *left, const void *right, void *side)
{
    const struct variant *a = *(struct variant *const *)left, *b = *(struct variant *const *)right;
    return COMPARE(a->seen[*(int *)side].first, b->seen[*(int *)side].first);
}

/* The usual case, of one variant at a time, is told without looking at every pair. */
static bool is_one_succession(const struct family *family)
{
    size_t on_both = 0;
    for (size_t i = 0; i < family->count; i++)
        on_both += is_on_both(family->members[i]);
    for (int side = BEFORE; side < SIDES && on_both < 2; side++) {
        qsort_r(family->members, family->count, sizeof(void *), by_first_sight, &side);
        for (size_t i = 1; i < family->count; i++)
            if (is_on(family->members[i - 1], side) &&
                differ(family, family->members[i - 1], family->members[i]))
                return false;
    }
    return on_both < 2;
}

static int by_family_and_line(const void *left, const void *right)
{
    const struct variant *a = *(struct variant *const *)left, *b = *(struct variant *const *)right;
    return COMPARE(a->family, b->family) ?: COMPARE(a->line, b->line) ?: COMPARE(a, b);
}

static uint64_t differing_parts(const char *a, const char *b)
{
    uint64_t count = 0;
    while (*a && *b) {
        size_t i = strcspn(a, "/"), j = strcspn(b, "/");
        count += i != j || memcmp(a, b, i) != 0;
        a += i + (a[i] == '/');
        b += j + (b[j] == '/');
    }
    return count;
}

/* Edits move functions and seldom reorder them. So if as many came as went, each that went is put
 * at the line of the one that came in its turn. */
static void place_lines(const struct family *family, int64_t *places)
{
    uint64_t start = UINT64_MAX;
    for (size_t i = 0; i < family->count; i++)
        start = MIN(start, family->members[i]->seen[BEFORE].first ?: start);
    size_t went[MAX_WEIGHED], came[MAX_WEIGHED], gone = 0, new = 0;
    for (size_t i = 0; i < family->count; i++) {
        const struct variant *member = family->members[i];
        places[i] = member->line;
        if (!is_on(member, AFTER))
            went[gone++] = i;
        else if (!is_on(member, BEFORE) ||
                 (family->continuous && member->seen[BEFORE].first > start))
            came[new ++] = i;
    }
    for (size_t i = 0; gone == new &&i < gone; i++)
        places[went[i]] = places[came[i]];
}

static int nearest_first(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return COMPARE(a->distance, b->distance) ?: COMPARE(a->a, b->a) ?: COMPARE(a->b, b->b);
}

/* Fills in which members are `apart`, and gives an array of the other pairs. */
static struct pair *weigh_pairs(const struct family *family, bool (*apart)[MAX_WEIGHED])
{
    int64_t places[MAX_WEIGHED];
    place_lines(family, places);
    struct pair *pairs = NULL;
    for (uint32_t i = 0; i < family->count; i++) {
        for (uint32_t j = 0; j < i; j++) {
            const struct variant *a = family->members[i], *b = family->members[j];
            apart[i][j] = apart[j][i] = differ(family, a, b);
            if (apart[i][j])
                continue;
            uint64_t distance =
                a->path ? differing_parts(a->path, b->path) : (uint64_t)labs(places[i] - places[j]);
            array_push(pairs, (struct pair){distance, i, j});
        }
    }
    array_sort(pairs, nearest_first);
    return pairs;
}

/* Joins the nearest first, and never two groups that have members which differ. */
static void group_nearest(const struct family *family, uint32_t *groups)
{
    AUTO_FREE bool(*apart)[MAX_WEIGHED] = xcalloc(family->count, sizeof(*apart));
    qsort(family->members, family->count, sizeof(void *), by_family_and_line);
    AUTO_ARRAY struct pair *pairs = weigh_pairs(family, apart);
    array_each(pair, pairs) {
        uint32_t kept = groups[pair->a], gone = groups[pair->b];
        if (kept == gone || apart[kept][gone])
            continue;
        for (size_t i = 0; i < family->count; i++) {
            apart[i][kept] = apart[kept][i] = apart[kept][i] || apart[gone][i];
            groups[i] = groups[i] == gone ? kept : groups[i];
        }
    }
}

static bool is_newer(const struct variant *a, const struct variant *b)
{
    return (COMPARE(a->seen[AFTER].last, b->seen[AFTER].last)
                ?: COMPARE(a->seen[BEFORE].last, b->seen[BEFORE].last)) > 0;
}

static void join_family(const struct family *family)
{
    AUTO_FREE uint32_t *groups = xcalloc(family->count, sizeof(*groups));
    if (!is_one_succession(family)) {
        for (size_t i = 0; i < family->count; i++)
            groups[i] = i;
        if (family->count <= MAX_WEIGHED)
            group_nearest(family, groups);
    }
    AUTO_FREE const struct variant **newest = xcalloc(family->count, sizeof(void *));
    size_t group_count = 0;
    for (size_t i = 0; i < family->count; i++) {
        group_count += !newest[groups[i]];
        if (!newest[groups[i]] || is_newer(family->members[i], newest[groups[i]]))
            newest[groups[i]] = family->members[i];
    }
    for (size_t i = 0; i < family->count; i++) {
        family->members[i]->newest = newest[groups[i]];
        family->members[i]->has_siblings = group_count > 1;
    }
}

void variants_join(struct variant *variants, bool continuous)
{
    AUTO_ARRAY struct variant **sorted = NULL;
    array_each(variant, variants)
        array_push(sorted, variant);
    array_sort(sorted, by_family_and_line);
    for (size_t start = 0, end = 0; start < array_length(sorted); start = end) {
        while (end < array_length(sorted) && sorted[end]->family == sorted[start]->family)
            end++;
        join_family(&(struct family){sorted + start, end - start, continuous});
    }
}
