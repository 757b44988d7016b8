#include "store/sides.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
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

/* Whether, for some label, `other` wants none of the values that `where` asks for. */
static bool excludes(const struct condition *where, const struct condition *other)
{
    array_each(a, where) {
        bool shares_a_value = a->negated;
        array_each(b, where)
            shares_a_value |= !b->negated && text_equal(a->key, b->key) &&
                              conditions_allow(other, b->key, b->value);
        if (!shares_a_value)
            return true;
    }
    return false;
}

static bool have_equal_conditions(const struct condition *a, const struct condition *b)
{
    return has_every_condition(a, b) && has_every_condition(b, a);
}

enum kept_runs runs_kept_for(enum compare_per per)
{
    static const enum kept_runs kept[] = {
        [PER_NOTHING] = KEEP_WHOLE_RUNS, [PER_RUN] = KEEP_ALL_RUNS, [PER_SECOND] = KEEP_NO_RUNS};
    return kept[per];
}

static bool have_one_location(const struct sides_config *config)
{
    if (config->common_locations)
        return true;
    uint64_t id = location_id(&config->selections[BEFORE], config->locations[BEFORE]);
    return id && id == location_id(&config->selections[AFTER], config->locations[AFTER]);
}

bool sides_are_same(const struct sides_config *config)
{
    const struct selection *before = &config->selections[BEFORE],
                           *after = &config->selections[AFTER];
    return have_one_location(config) && before->since == after->since &&
           before->until == after->until && have_equal_conditions(before->where, after->where);
}

void sides_deinit(struct sides *sides)
{
    for (int side = BEFORE; side < SIDES; side++) {
        profile_destroy(sides->profiles[side]);
        coverage_deinit(&sides->coverage[side]);
    }
}

static bool has_memory(const struct sides *sides)
{
    return !mode_is_time(sides->coverage[BEFORE].stated_mode) ||
           !mode_is_time(sides->coverage[AFTER].stated_mode);
}

/* Only a whole census can be compared: the noise of sampled memory is not that of ticks. */
static bool check_heaps(struct sides *sides, struct error *err)
{
    for (int side = BEFORE; side < SIDES; side++) {
        const char *name = side == BEFORE ? "BEFORE" : "AFTER";
        enum profile_mode mode = sides->coverage[side].stated_mode;
        if (mode_is_time(mode))
            continue;
        if (mode_is_time(sides->coverage[!side].stated_mode)) {
            error_set(err, "%s holds %s, which cannot be compared with time", name,
                      measure_of(mode)->description);
            return error_remedy(err, "give two heaps, or two profiles of time");
        }
        if (!profile_is_census(sides->profiles[side])) {
            error_set(err, "%s holds %s that was sampled, or only partly counted", name,
                      measure_of(mode)->description);
            return error_remedy(err, "look at it with `pybpf report`");
        }
    }
    sides->per = PER_RUN;
    if (sides->config->per != PER_SECOND)
        return true;
    error_set(err, "a heap is of one moment, so it has no rate a second");
    return error_remedy(err, "leave out --per");
}

static bool check_units(const struct sides *sides, struct error *err)
{
    enum profile_mode before = sides->coverage[BEFORE].stated_mode;
    enum profile_mode after = sides->coverage[AFTER].stated_mode;
    if (before != after && before != PROFILE_UNKNOWN && after != PROFILE_UNKNOWN) {
        error_set(err, "%s time cannot be compared with %s time", profile_mode_name(before),
                  profile_mode_name(after));
        return error_remedy(err, "record both in the same way");
    }
    bool before_has_values = profile_has_values(sides->profiles[BEFORE]);
    if (sides->config->by_share || before_has_values == profile_has_values(sides->profiles[AFTER]))
        return true;
    error_set(err, "%s states no rate, and counts cannot be compared with times",
              before_has_values ? "AFTER" : "BEFORE");
    return error_remedy(err, "give the rate with --rate HZ, or compare shares with --by-share");
}

static bool has_tasks(const struct profile *profile)
{
    each_total(total, profile)
        if (stack_is_of_task(profile, total->stack))
            return true;
    return false;
}

/* Only a profile that says what it is also says how many sweeps its samples rest on. */
static bool check_sweeps(const struct sides *sides, struct error *err)
{
    for (int side = BEFORE; side < SIDES; side++) {
        const struct profile *profile = sides->profiles[side];
        if (profile_info(profile)->mode == PROFILE_TASKS || !has_tasks(profile))
            continue;
        error_set(err, "%s has suspended tasks, but does not say how many sweeps they rest on",
                  side == BEFORE ? "BEFORE" : "AFTER");
        error_remedy(err, "record with -f pprof");
        if (sides->config->fail_above)
            return false;
        log_warning("%s, so chance may pass for a change; %s", err->cause, err->remedy);
        break;
    }
    return true;
}

static const struct profile_info *info_of(const struct sides *sides, enum side side)
{
    return profile_info(sides->profiles[side]);
}

static bool share_a_recording(const struct provenance *a, const struct provenance *b)
{
    AUTO(map_free) struct map ids = {0};
    array_each(id, a->recordings)
        map_put(&ids, *id, 0);
    array_each(id, b->recordings)
        if (map_find(&ids, *id))
            return true;
    return false;
}

/* Samples that are on both sides would thin a growth out. Files without a date may be equal by
 * chance, and two files that `report` selected from the same windows are taken to differ. */
static bool check_apart(const struct sides *sides, struct error *err)
{
    const struct provenance *a = &sides->coverage[BEFORE].provenance,
                            *b = &sides->coverage[AFTER].provenance;
    const struct condition *before = sides->config->selections[BEFORE].where,
                           *after = sides->config->selections[AFTER].where;
    if (!info_of(sides, BEFORE)->start_unix || !share_a_recording(a, b) ||
        excludes(before, after) || excludes(after, before) ||
        (a->partial && b->partial && !before && !after))
        return true;
    error_set(err, "BEFORE and AFTER have samples in common, which would hide a growth");
    return error_remedy(
        err, "keep each recording to one side, or part them with --where and --before-where");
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

static bool settle_doubt(struct sides *sides, struct error *err)
{
    const struct coverage *a = &sides->coverage[BEFORE], *b = &sides->coverage[AFTER];
    /* Two folders of as many files give the same by their means as by their sums, and a spread. */
    if (!lengths_differ(sides) && !a->continuous && !b->continuous && a->window_count > 1 &&
        info_of(sides, BEFORE)->runs == info_of(sides, AFTER)->runs)
        sides->per = PER_RUN;
    if (!lengths_differ(sides) || sides->config->by_share)
        return true;
    describe_doubt(sides, err);
    if (sides->config->fail_above)
        return false;
    if (a->continuous && b->continuous && lengths_are_known(sides) &&
        MAX(a->window_count, b->window_count) > 1)
        sides->per = PER_SECOND;
    log_warning("%s, so they are compared %s; %s", err->cause,
                sides->per == PER_SECOND ? "by rate" : "as they are", err->remedy);
    return true;
}

static bool choose_basis(struct sides *sides, struct error *err)
{
    enum extent_kind kind = info_of(sides, BEFORE)->extent.kind;
    sides->per = sides->config->per;
    if (!sides->per && (!kind || kind != info_of(sides, AFTER)->extent.kind))
        return settle_doubt(sides, err);
    if (!sides->per)
        sides->per = kind == EXTENT_RUN ? PER_RUN : PER_SECOND;
    if (sides->per != PER_SECOND || lengths_are_known(sides))
        return true;
    error_set(err, "%s does not say for how long it was recorded, so it has no rate a second",
              info_of(sides, BEFORE)->recorded ? "AFTER" : "BEFORE");
    return error_remedy(err, "record with -f pprof, or compare shares with --by-share");
}

bool sides_load(struct sides *sides, struct error *err)
{
    const struct sides_config *config = sides->config;
    const char *const *common = config->common_locations;
    for (int side = BEFORE; side < SIDES; side++) {
        sides->profiles[side] =
            load_profiles(common ?: &config->locations[side], common ? array_length(common) : 1,
                          &config->selections[side], &sides->coverage[side], err);
        if (!sides->profiles[side] || !lens_narrow(&config->lens, &sides->profiles[side],
                                                   &sides->coverage[side].lifetimes, err))
            return error_prefix(err, side == BEFORE ? "before" : "after");
    }
    if (has_memory(sides))
        return check_apart(sides, err) && check_heaps(sides, err);
    return check_apart(sides, err) && check_units(sides, err) && check_sweeps(sides, err) &&
           choose_basis(sides, err);
}

struct match_input sides_for_matching(const struct sides *sides)
{
    return (struct match_input){
        .profiles = {sides->profiles[BEFORE], sides->profiles[AFTER]},
        .lifetimes = {sides->coverage[BEFORE].lifetimes, sides->coverage[AFTER].lifetimes},
        .continuous = sides->per != PER_RUN && sides->coverage[BEFORE].continuous &&
                      sides->coverage[AFTER].continuous,
        .is_grouped = sides->config->selections[AFTER].group_by,
    };
}

/* A rate is that of the windows in which --where finds something. This is how many times as much of
 * its period those make up in AFTER as in BEFORE; 1 where that does not apply. */
static double presence_ratio(const struct sides *sides)
{
    const struct condition *where = sides->config->selections[AFTER].where;
    if (sides->per != PER_SECOND || !where ||
        !have_equal_conditions(sides->config->selections[BEFORE].where, where))
        return 1;
    double of_windows[SIDES], of_clock[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        const struct coverage *coverage = &sides->coverage[side];
        double recorded = (double)info_of(sides, side)->recorded;
        of_windows[side] = recorded / (double)MAX(coverage->period_recorded, 1);
        of_clock[side] = recorded / (double)MAX(coverage->period.last - coverage->period.first, 1);
    }
    /* A fleet that shrank would raise the first alone, and an outage before it the second. */
    return MIN(of_windows[AFTER] / of_windows[BEFORE], of_clock[AFTER] / of_clock[BEFORE]);
}

struct gate_options sides_for_gate(const struct sides *sides)
{
    const struct selection *selections = sides->config->selections;
    return (struct gate_options){
        .limit = sides->config->fail_above / 100,
        .has_all_losses = !selections[BEFORE].where && !selections[AFTER].where &&
                          !lens_drops_samples(&sides->config->lens),
        .presence = presence_ratio(sides),
    };
}

/* Counts that fell may as well have been taken at a lower rate, or for a shorter time. */
static bool check_counts_can_pass(const struct comparison *comparison, struct error *err)
{
    const struct change *whole = &comparison->whole;
    if (comparison->has_values || comparison->options.per || !whole->significant ||
        whole->growth > 0)
        return true;
    error_set(err, "the samples fell from %s to %s, but neither side states its rate or its length",
              spell_count(whole->weights[BEFORE].count).text,
              spell_count(whole->weights[AFTER].count).text);
    return error_remedy(err, "add --per run or --rate HZ if both are whole runs at one rate, "
                             "or record with -f pprof");
}

bool sides_can_pass(const struct sides *sides, const struct comparison *comparison,
                    struct error *err)
{
    if (!sides->coverage[BEFORE].skipped && !sides->coverage[AFTER].skipped)
        return check_counts_can_pass(comparison, err);
    error_set(err, "a profile in %s could not be read, so the gate cannot pass",
              sides->coverage[AFTER].skipped ? "AFTER" : "BEFORE");
    return error_remedy(err, "remove it, or record it again");
}
