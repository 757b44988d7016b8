#include "run/explore_request.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "store/sums.h"

#define MOST_STEPS 2000
#define MOST_CONDITIONS 200
#define DEFAULT_GROUPS 50
#define SELECTING (ROUTE_SUMS | ROUTE_LABELS | ROUTE_INCIDENTS | ROUTE_PROFILE)
#define FIELD(member) offsetof(struct explore_request, member)

static bool parse_milliseconds(void *field, const char *text, struct error *err)
{
    uint64_t number;
    if (!parse_number(text, &number) || number > INT64_MAX / MILLISECOND)
        return error_set(err, "'%s' is not a whole number of milliseconds", text);
    *(uint64_t *)field = number * MILLISECOND;
    return true;
}

static bool parse_where(void *field, const char *text, struct error *err)
{
    struct condition **where = field;
    return array_length(*where) < MOST_CONDITIONS
               ? conditions_parse(where, text, err)
               : error_set(err, "there are more than %d conditions", MOST_CONDITIONS);
}

static bool parse_kind(void *field, const char *text, struct error *err)
{
    enum time_kind kind = time_kind_named(text);
    *(time_kinds *)field |= 1U << kind;
    return kind < TIME_KIND_COUNT || error_set(err, "'%s' is neither cpu nor a kind of wait", text);
}

static bool parse_key(void *field, const char *text, struct error *err)
{
    const char ***keys = field;
    array_push(*keys, text);
    if (array_length(*keys) > MAX_SUMS_KEYS)
        return error_set(err, "there are more than %d labels", MAX_SUMS_KEYS);
    return *text || error_set(err, "it names no label");
}

static bool parse_limit(void *field, const char *text, struct error *err)
{
    uint64_t *limit = field;
    return (parse_number(text, limit) && *limit && *limit <= MAX_SUMS_GROUPS) ||
           error_set(err, "'%s' is not from 1 to %d", text, MAX_SUMS_GROUPS);
}

static bool parse_switch(void *field, const char *text, struct error *err)
{
    *(bool *)field = text_equal(text, "1");
    return *(bool *)field || text_equal(text, "0") || error_set(err, "'%s' is not 0 or 1", text);
}

static bool parse_per(void *field, const char *text, struct error *err)
{
    *(enum compare_per *)field = text_equal(text, "run") ? PER_RUN : PER_SECOND;
    return text_equal(text, "run") || text_equal(text, "second") ||
           error_set(err, "'%s' is not run or second", text);
}

static const struct {
    const char *name;
    unsigned routes;
    size_t field;
    bool (*parse)(void *field, const char *text, struct error *err); /* NULL ignores it */
} known[] = {
    {"since", SELECTING, FIELD(asked.since), parse_milliseconds},
    {"until", SELECTING, FIELD(asked.until), parse_milliseconds},
    {"where", SELECTING, FIELD(asked.where), parse_where},
    {"activity", SELECTING, FIELD(kinds), parse_kind},
    {"by", ROUTE_SUMS | ROUTE_PROFILE, FIELD(by), parse_key},
    {"step", ROUTE_SUMS, FIELD(step), parse_milliseconds},
    {"limit", ROUTE_SUMS, FIELD(limit), parse_limit},
    {"detail", ROUTE_PROFILE, FIELD(wants_detail), parse_switch},
    {"base_since", ROUTE_PROFILE, FIELD(base.since), parse_milliseconds},
    {"base_until", ROUTE_PROFILE, FIELD(base.until), parse_milliseconds},
    {"base_where", ROUTE_PROFILE, FIELD(base.where), parse_where},
    {"share", ROUTE_PROFILE, FIELD(by_share), parse_switch},
    {"per", ROUTE_PROFILE, FIELD(per), parse_per},
    {"have", ROUTE_PROFILE, 0, NULL},
};

static bool take(struct explore_request *request, enum explore_route route,
                 const struct parameter *parameter, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].routes & route && text_equal(known[i].name, parameter->name))
            return !known[i].parse ||
                   known[i].parse((char *)request + known[i].field, parameter->value, err) ||
                   error_prefix(err, "%s", parameter->name);
    return error_set(err, "this query has no parameter '%s'", parameter->name);
}

static bool check_period(const struct asked_side *side, const char *prefix, struct error *err)
{
    return !side->until || side->since < side->until ||
           error_set(err, "%ssince is not before %suntil", prefix, prefix);
}

static bool check_steps(const struct explore_request *request, struct error *err)
{
    const struct selection *selection = &request->selections[AFTER];
    uint64_t end = selection->until ?: clock_read(CLOCK_REALTIME);
    if (!request->step)
        return true;
    if (!selection->since)
        return error_set(err, "step needs since");
    return end <= selection->since || (end - selection->since - 1) / request->step < MOST_STEPS ||
           error_set(err, "the period has more than %d steps", MOST_STEPS);
}

static struct selection select_side(const struct explore_request *request,
                                    const struct asked_side *side, const struct selection *bounds)
{
    struct selection selection = {
        .since = MAX(side->since, bounds->since),
        .until = MIN(side->until ?: bounds->until, bounds->until ?: side->until),
        .where = conditions_intersect(bounds->where, side->where),
        .kinds = request->kinds,
        .only_windows = true,
        .max_memory = bounds->max_memory,
        .assumed_rate = bounds->assumed_rate,
        .credentials = bounds->credentials,
        .remote = bounds->remote,
    };
    array_each(key, bounds->group_by)
        array_push(selection.group_by, *key);
    array_each(key, request->by)
        array_push(selection.group_by, *key);
    return selection;
}

static struct selection select_base(const struct explore_request *request,
                                    const struct selection *bounds)
{
    const struct asked_side *base = &request->base;
    struct asked_side side = base->since || base->until ? *base : request->asked;
    AUTO_ARRAY struct condition *where = conditions_replace(request->asked.where, base->where);
    side.where = where;
    return select_side(request, &side, bounds);
}

bool explore_request_parse(struct explore_request *request, enum explore_route route,
                           const struct parameter *parameters, const struct selection *bounds,
                           struct error *err)
{
    request->limit = DEFAULT_GROUPS;
    array_each(parameter, parameters)
        if (!take(request, route, parameter, err))
            return false;
    request->selections[AFTER] = select_side(request, &request->asked, bounds);
    request->selections[BEFORE] = select_base(request, bounds);
    return check_period(&request->asked, "", err) && check_period(&request->base, "base_", err) &&
           check_steps(request, err);
}

void explore_request_deinit(struct explore_request *request)
{
    conditions_free(&request->asked.where);
    conditions_free(&request->base.where);
    array_free(request->by);
    for (int side = BEFORE; side < SIDES; side++) {
        array_free(request->selections[side].where);
        array_free(request->selections[side].group_by);
    }
}
