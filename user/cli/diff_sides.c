#include "cli/diff_sides.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/selection.h"
#include "profile/names.h"

/* Lengths this close give the same verdict whether or not they are scaled. */
#define LENGTH_TOLERANCE 0.01

static bool has_every_condition(const struct condition *where, const struct condition *wanted)
{
    array_each(a, wanted) {
        bool found = false;
        array_each(b, where)
            found |= a->negated == b->negated && text_equal(a->key, b->key) &&
                     text_equal(a->value, b->value);
        if (!found)
            return false;
    }
    return true;
}

static bool selects_as_after(const struct options *options, const struct selection *before)
{
    const struct selection *after = &options->selection;
    uint64_t source = source_id(options->words[BEFORE]);
    return source && source == source_id(options->words[AFTER]) && before->since == after->since &&
           before->until == after->until && has_every_condition(before->where, after->where) &&
           has_every_condition(after->where, before->where);
}

/* The --before options take the place of their namesakes. The arrays are borrowed. */
static struct selection selection_of(const struct options *options, enum side side)
{
    struct selection selection = options->selection;
    const struct selection *before = &options->diff.before;
    static const enum kept_runs kept[] = {
        [PER_NOTHING] = KEEP_WHOLE_RUNS, [PER_RUN] = KEEP_ALL_RUNS, [PER_SECOND] = KEEP_NO_RUNS};
    selection.keep_runs = kept[options->diff.per];
    if (side == AFTER)
        return selection;
    selection.where = before->where ?: selection.where;
    if (before->since || before->until ||
        (selection.since && selects_as_after(options, &selection))) {
        selection.since = before->since;
        selection.until = before->until ?: options->selection.since;
    }
    return selection;
}

static bool refuse_sameness(struct error *err)
{
    error_set(err, "BEFORE and AFTER are the same samples");
    return error_remedy(err, "name two sources, or part one with --since or --before-where");
}

bool sides_check_options(const struct options *options, struct error *err)
{
    struct selection before = selection_of(options, BEFORE);
    return selection_check(&options->selection, err) && selection_check(&before, err) &&
           (!selects_as_after(options, &before) || refuse_sameness(err));
}

void sides_deinit(struct sides *sides)
{
    for (int side = BEFORE; side < SIDES; side++) {
        profile_destroy(sides->profiles[side]);
        coverage_deinit(&sides->coverage[side]);
    }
}

static bool check_units(const struct sides *sides, bool by_share, struct error *err)
{
    enum profile_mode before = sides->coverage[BEFORE].stated_mode;
    enum profile_mode after = sides->coverage[AFTER].stated_mode;
    if (before != after && before != PROFILE_UNKNOWN && after != PROFILE_UNKNOWN) {
        error_set(err, "%s time cannot be compared with %s time", profile_mode_name(before),
                  profile_mode_name(after));
        return error_remedy(err, "record both in the same way");
    }
    bool before_is_timed = profile_is_timed(sides->profiles[BEFORE]);
    if (by_share || before_is_timed == profile_is_timed(sides->profiles[AFTER]))
        return true;
    error_set(err, "%s states no rate, and counts cannot be compared with times",
              before_is_timed ? "AFTER" : "BEFORE");
    return error_remedy(err, "give the rate with --rate HZ, or compare shares with --by-share");
}

static const struct profile_info *info_of(const struct sides *sides, enum side side)
{
    return profile_info(sides->profiles[side]);
}

static bool lengths_are_known(const struct sides *sides)
{
    return info_of(sides, BEFORE)->recorded && info_of(sides, AFTER)->recorded;
}

/* Where the files do not say, more of them are the only sign of more time. */
static bool lengths_differ(const struct sides *sides)
{
    const struct profile_info *a = info_of(sides, BEFORE), *b = info_of(sides, AFTER);
    if (!lengths_are_known(sides))
        return a->runs != b->runs;
    return (double)MAX(a->recorded, b->recorded) >
           (double)MIN(a->recorded, b->recorded) * (1 + LENGTH_TOLERANCE);
}

static void describe_doubt(const struct sides *sides, struct error *err)
{
    const struct profile_info *a = info_of(sides, BEFORE), *b = info_of(sides, AFTER);
    bool known = lengths_are_known(sides);
    error_set(err,
              "the sides are %s and %s %s, and are not known to be both whole runs or both slices "
              "of time",
              (known ? spell_seconds(a->recorded) : spell_count(a->runs)).text,
              (known ? spell_seconds(b->recorded) : spell_count(b->runs)).text,
              known ? "long" : "files");
    error_remedy(err, "add --per run for a job, or --per second for a server");
}

static bool settle_doubt(struct sides *sides, const struct diff_options *options, struct error *err)
{
    if (!lengths_differ(sides) || options->by_share)
        return true;
    describe_doubt(sides, err);
    if (options->fail_above)
        return false;
    const struct coverage *a = &sides->coverage[BEFORE], *b = &sides->coverage[AFTER];
    if (a->continuous && b->continuous && lengths_are_known(sides) &&
        MAX(a->window_count, b->window_count) > 1)
        sides->per = PER_SECOND;
    log_warning("%s, so they are compared %s; %s", err->cause,
                sides->per == PER_SECOND ? "by rate" : "as they are", err->remedy);
    return true;
}

static bool choose_basis(struct sides *sides, const struct diff_options *options, struct error *err)
{
    enum extent_kind kind = info_of(sides, BEFORE)->extent.kind;
    sides->per = options->per;
    if (!sides->per && (!kind || kind != info_of(sides, AFTER)->extent.kind))
        return settle_doubt(sides, options, err);
    if (!sides->per)
        sides->per = kind == EXTENT_RUN ? PER_RUN : PER_SECOND;
    if (sides->per != PER_SECOND || lengths_are_known(sides))
        return true;
    error_set(err, "%s does not say for how long it was recorded, so it has no rate a second",
              info_of(sides, BEFORE)->recorded ? "AFTER" : "BEFORE");
    return error_remedy(err, "record with -f pprof, or compare shares with --by-share");
}

bool sides_load(struct sides *sides, const struct options *options, struct error *err)
{
    for (int side = BEFORE; side < SIDES; side++) {
        struct selection selection = selection_of(options, side);
        const char *source = options->words[side];
        sides->profiles[side] = source_load(&source, 1, &selection, &sides->coverage[side], err);
        if (!sides->profiles[side])
            return error_prefix(err, side == BEFORE ? "before" : "after");
    }
    if (sides->coverage[BEFORE].fingerprint == sides->coverage[AFTER].fingerprint)
        return refuse_sameness(err);
    return check_units(sides, options->diff.by_share, err) &&
           choose_basis(sides, &options->diff, err);
}

struct match_input sides_for_matching(const struct sides *sides)
{
    return (struct match_input){
        .profiles = {sides->profiles[BEFORE], sides->profiles[AFTER]},
        .lifetimes = {sides->coverage[BEFORE].lifetimes, sides->coverage[AFTER].lifetimes},
        .continuous = sides->per != PER_RUN && sides->coverage[BEFORE].continuous &&
                      sides->coverage[AFTER].continuous,
    };
}
