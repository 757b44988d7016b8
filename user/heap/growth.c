/* Each path's own growth is charged to one holder. Where the objects at a step have multiplied, and
 * that explains the growth below it, all of that goes to the container above. Then the looks
 * between the first and the last tell a leak, which keeps rising, from temporaries, which also
 * fall. */
#include "heap/growth.h"

#include "base/array.h"
#include "base/util.h"

#define MOST_INTERVALS 16
/* Allocators take memory from the kernel in pieces of up to this size. */
#define LEAST_RSS_GROWTH (1024 * 1024)
/* A growth must be this many times its largest fall. */
#define RISE_OVER_FALL 3
/* What grew in one step must be this many times a steady growth, to come before it. */
#define STEP_HANDICAP 8

/* Likewise free blocks, and what temporaries could explain, to come before any container. */
#define WEAK_HANDICAP 100

/* Bytes gained in each interval. */
struct heap_series {
    int64_t gains[MOST_INTERVALS];
};

struct heap_charge {
    uint32_t holder;
    bool is_item;     /* it is at or below a step whose objects multiplied */
    bool is_fleeting; /* its root is no module */
    bool is_unrooted;
    bool has_anchor; /* most of its growth is below an attribute with as many objects as before */
    /* Of a holder. */
    uint32_t items;
    uint32_t series; /* its index plus one, or 0 */
    struct heap_change growth;
};

static size_t interval_count(const struct heap_tally *tally)
{
    return MIN(array_length(tally->intervals), MOST_INTERVALS);
}

static int64_t series_sum(const struct heap_series *series)
{
    int64_t sum = 0;
    for (size_t i = 0; i < MOST_INTERVALS; i++)
        sum += series->gains[i];
    return sum;
}

/* `sign` is 1 to judge a growth, and -1 a loss. */
static enum heap_trend trend_of(const struct heap_tally *tally, const struct heap_series *series,
                                int sign, int64_t least)
{
    int64_t sum = sign * series_sum(series), rise = 0, fall = 0, deepest_fall = 0;
    for (size_t i = 0; i < interval_count(tally); i++) {
        int64_t gain = sign * series->gains[i];
        rise = MAX(rise, gain);
        fall = MAX(fall - gain, 0);
        deepest_fall = MAX(deepest_fall, fall);
    }
    if (sum < least || sum / RISE_OVER_FALL < deepest_fall)
        return TREND_NONE;
    bool is_one_step = interval_count(tally) > 1 && rise > sum - sum / 8;
    return is_one_step ? TREND_ONE_STEP : TREND_STEADY;
}

static bool is_proved(const struct heap_tally *tally, enum heap_trend trend)
{
    return trend == TREND_STEADY && interval_count(tally) >= TELLING_INTERVALS;
}

/* Whether as many objects of the usual size as have come, or gone, make up half of its change. */
static bool has_multiplied(const struct heap_path *path)
{
    bool has_grown = path->growth.bytes > 0;
    double count = (double)path->own.count - (has_grown ? 0 : (double)path->own_growth.count);
    double bytes = (double)path->held.bytes - (has_grown ? 0 : (double)path->growth.bytes);
    if (!path->growth.bytes || (count < 2 && path->step != STEP_ITEM))
        return false;
    double explained = count > 0 ? (double)path->own_growth.count * bytes / count : bytes;
    return explained / (double)path->growth.bytes >= 0.5;
}

static struct heap_charge charge_of(const struct heap_tally *tally,
                                    const struct heap_charge *charges, uint32_t index)
{
    const struct heap_path *path = &tally->paths[index];
    const struct heap_charge *above = &charges[path->parent];
    struct heap_charge charge = {
        .holder = index,
        .is_item = above->is_item || above->is_unrooted ||
                   (has_multiplied(path) && !charges[index].has_anchor),
        .is_fleeting = path->parent ? above->is_fleeting : path->step != STEP_MODULE,
        .is_unrooted = above->is_unrooted || path->step == STEP_UNROOTED,
    };
    if (above->is_item)
        charge.holder = above->holder;
    else if (path->parent && charge.is_item)
        charge.holder = path->parent;
    return charge;
}

/* Growth in the items themselves, as when strings get longer, is their container's. */
static uint32_t holder_of_own(const struct heap_tally *tally, const struct heap_charge *charges,
                              uint32_t index)
{
    const struct heap_path *path = &tally->paths[index];
    bool is_container = charges[index].items;
    return !charges[index].is_item && path->step == STEP_ITEM && !is_container
               ? path->parent
               : charges[index].holder;
}

/* Where a step has few objects, a passing one seems to explain what an old one has gained. */
static void find_anchors(const struct heap_tally *tally, struct heap_charge *charges)
{
    for (size_t i = array_length(tally->paths); i-- > 1;) {
        const struct heap_path *path = &tally->paths[i];
        bool is_anchor = path->step == STEP_ATTRIBUTE && path->own.count && !path->own_growth.count;
        int64_t whole = tally->paths[path->parent].growth.bytes;
        if ((is_anchor || charges[i].has_anchor) && whole > 0 && path->growth.bytes > whole / 2)
            charges[path->parent].has_anchor = true;
    }
}

static struct heap_charge *charge_paths(const struct heap_tally *tally)
{
    struct heap_charge *charges = xcalloc(array_length(tally->paths), sizeof(*charges));
    find_anchors(tally, charges);
    for (uint32_t i = 1; i < array_length(tally->paths); i++) {
        charges[i] = charge_of(tally, charges, i);
        const struct heap_path *path = &tally->paths[i];
        uint32_t *items = &charges[charges[i].holder].items;
        if (charges[i].is_item && path->parent == charges[i].holder && path->own_growth.count > 0 &&
            (!*items || path->growth.bytes > tally->paths[*items].growth.bytes))
            *items = i;
    }
    return charges;
}

/* Gives an array of the holders' series. */
static struct heap_series *sum_holders(const struct heap_tally *tally, struct heap_charge *charges)
{
    struct heap_series *all = NULL;
    for (uint32_t i = 1; i < array_length(tally->paths); i++) {
        struct heap_charge *holder = &charges[holder_of_own(tally, charges, i)];
        heap_change_add(&holder->growth, tally->paths[i].own_growth);
        for (size_t k = 0; k < interval_count(tally); k++) {
            const int64_t *gains = tally->intervals[k].paths;
            if (i >= array_length(gains) || !gains[i])
                continue;
            if (!holder->series) {
                array_push(all, (struct heap_series){0});
                holder->series = array_length(all);
            }
            all[holder->series - 1].gains[k] += gains[i];
        }
    }
    return all;
}

/* Each reference that changed under a walk may have cost that look an item. Enough looks show such
 * errors as falls. */
static int64_t least_growth(const struct heap_tally *tally, const struct heap_charge *charge,
                            const struct heap_path *path)
{
    if (interval_count(tally) >= TELLING_INTERVALS || !charge->items)
        return LEAST_HOLDER_GROWTH;
    const struct heap_path *items = &tally->paths[charge->items];
    double share = MIN((double)items->changed / (double)MAX(items->own.count, 1), 0.25);
    return LEAST_HOLDER_GROWTH + (int64_t)(2 * share * (double)path->held.bytes);
}

/* Temporaries of random sizes often rise over a few looks. A leak was there at the first, and rises
 * at each. Of many looks, most will do. */
static bool keeps_rising(const struct heap_tally *tally, const struct heap_series *series,
                         const struct heap_path *path)
{
    size_t count = interval_count(tally), rises = 0;
    for (size_t i = 0; i < count; i++)
        rises += series->gains[i] > 0;
    if (count >= 2 * (size_t)TELLING_INTERVALS)
        return 4 * rises >= 3 * count;
    return rises == count && path->held.bytes != (uint64_t)path->growth.bytes;
}

/* Variables come and go with their calls, and garbage with each collection. The interpreter's own
 * pointers lead to both. */
static enum heap_trend judge_holder(const struct heap_tally *tally,
                                    const struct heap_charge *charge,
                                    const struct heap_series *series, const struct heap_path *path)
{
    enum heap_trend trend = trend_of(tally, series, 1, least_growth(tally, charge, path));
    bool is_lasting =
        !charge->is_fleeting || (is_proved(tally, trend) && keeps_rising(tally, series, path));
    return trend && !is_lasting ? TREND_TEMPORARY : trend;
}

static int64_t weight_of(const struct heap_holder *holder)
{
    return holder->growth.bytes / (holder->trend == TREND_ONE_STEP ? STEP_HANDICAP : 1);
}

static int compare_holders(const void *left, const void *right)
{
    const struct heap_holder *a = left, *b = right;
    return COMPARE(heap_holder_lasts(b), heap_holder_lasts(a))
               ?: COMPARE(weight_of(b), weight_of(a)) ?: COMPARE(a->path, b->path);
}

/* An object belongs to the first path that reaches it, and that can change while it stays. Paths
 * then gain what no type does. */
static bool has_mostly_moved(const struct heap_tally *tally)
{
    int64_t by_path = 0, by_type = 0;
    array_each(path, tally->paths)
        by_path += MAX(path->own_growth.bytes, 0);
    array_each(type, tally->types)
        by_type += MAX(type->growth.bytes, 0);
    return by_type < by_path / 2;
}

/* Whether the heap as a whole has gained at least half as many objects of its items' type. */
static bool has_new_items(const struct heap_tally *tally, const struct heap_holder *holder)
{
    const struct heap_path *items = &tally->paths[holder->items];
    array_each(type, tally->types)
        if (holder->items && type->name == items->type)
            return type->growth.count > items->type_growth / 2;
    return false;
}

static void mark_moves(struct heap_holder *holders, const struct heap_tally *tally)
{
    if (!has_mostly_moved(tally))
        return;
    array_each(holder, holders)
        if (heap_holder_lasts(holder) && !is_proved(tally, holder->trend) &&
            !has_new_items(tally, holder))
            holder->trend = TREND_MOVED;
}

static void find_holders(struct heap_growth *growth, const struct heap_tally *tally)
{
    AUTO_FREE struct heap_charge *charges = charge_paths(tally);
    AUTO_ARRAY struct heap_series *all = sum_holders(tally, charges);
    for (uint32_t i = 1; i < array_length(tally->paths); i++) {
        const struct heap_charge *charge = &charges[i];
        if (!charge->series)
            continue;
        const struct heap_series *series = &all[charge->series - 1];
        enum heap_trend trend = judge_holder(tally, charge, series, &tally->paths[i]);
        if (trend)
            array_push(growth->holders,
                       (struct heap_holder){i, charge->growth, trend, charge->items});
        else if (!charge->is_fleeting && trend_of(tally, series, -1, LEAST_HOLDER_GROWTH))
            growth->shrinkage -= charge->growth.bytes;
        else if (llabs(charge->growth.bytes) < LEAST_HOLDER_GROWTH)
            growth->scattered += charge->growth.bytes;
    }
    growth->scattered = MIN(growth->scattered, tally->paths->growth.bytes);
    mark_moves(growth->holders, tally);
    array_sort(growth->holders, compare_holders);
}

static void series_add(struct heap_series *sum, const struct heap_series *more)
{
    for (size_t i = 0; i < MOST_INTERVALS; i++)
        sum->gains[i] += more->gains[i];
}

/* Memory also moves between the parts, as when objects are freed or were missed by a busy walk. So
 * a part counts as far as RSS grew, unless enough looks saw it rise while in use. */
static void find_outside(struct heap_growth *growth, const struct heap_tally *tally)
{
    struct heap_series parts[RSS_PARTS] = {0}, total = {0}, copied = {0};
    for (size_t k = 0; k < interval_count(tally); k++) {
        for (size_t part = 0; part < RSS_PARTS; part++)
            parts[part].gains[k] = tally->intervals[k].parts[part];
        copied.gains[k] = tally->intervals[k].copied;
    }
    for (size_t part = 0; part < RSS_PARTS; part++) {
        growth->parts[part] = series_sum(&parts[part]);
        series_add(&total, &parts[part]);
    }
    growth->rss = series_sum(&total);
    int64_t backing = growth->rss - MAX(growth->parts[RSS_OBJECTS], 0), most = 0;
    if (backing < LEAST_RSS_GROWTH || !trend_of(tally, &total, 1, LEAST_RSS_GROWTH))
        backing = 0;
    for (size_t part = RSS_OBJECTS + 1; part < RSS_PARTS; part++) {
        enum heap_trend trend = trend_of(tally, &parts[part], 1, LEAST_RSS_GROWTH);
        bool is_leak = is_proved(tally, trend) && !rss_part_is_free(part);
        int64_t amount = !trend    ? 0
                         : is_leak ? growth->parts[part]
                                   : MIN(growth->parts[part], backing);
        growth->outside += amount;
        if (amount <= most)
            continue;
        most = amount;
        growth->outside_part = part;
        growth->is_outside_sure = is_leak || !tally->is_unrooted_unsure;
    }
    growth->copied = trend_of(tally, &copied, 1, LEAST_RSS_GROWTH) ? series_sum(&copied) : 0;
}

/* Temporaries leave free blocks behind them, which say less than any container that keeps growing.
 */
static enum heap_verdict conclude(const struct heap_growth *growth)
{
    int64_t lasting = 0, temporary = 0;
    array_each(holder, growth->holders)
        *(heap_holder_lasts(holder) ? &lasting : &temporary) += holder->growth.bytes;
    bool is_weak = rss_part_is_free(growth->outside_part) || !growth->is_outside_sure;
    bool is_scattered = growth->scattered >= LEAST_RSS_GROWTH && growth->scattered > 4 * lasting;
    int64_t in_objects = lasting + (is_scattered ? growth->scattered : 0);
    if (growth->outside > (lasting ? in_objects : in_objects + temporary) &&
        !(is_weak && lasting && growth->outside < WEAK_HANDICAP * lasting))
        return growth->copied > growth->outside ? HEAP_COPIED : HEAP_OUTSIDE;
    if (is_scattered)
        return HEAP_SCATTERED;
    if (lasting)
        return HEAP_HOLDER;
    if (growth->copied > temporary)
        return HEAP_COPIED;
    return temporary ? HEAP_TEMPORARY : HEAP_STEADY;
}

void heap_growth_init(struct heap_growth *growth, const struct heap_tally *tally)
{
    *growth = (struct heap_growth){0};
    if (!tally->intervals)
        return;
    find_holders(growth, tally);
    find_outside(growth, tally);
    growth->verdict = conclude(growth);
}

void heap_growth_deinit(struct heap_growth *growth)
{
    array_free(growth->holders);
}
