#include "unwind/labeller.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "unwind/task_names.h"

void labeller_deinit(struct labeller *labeller)
{
    map_free(&labeller->admitted);
    map_free(&labeller->failures.counts);
}

void labeller_order_keys(const struct labeller *labeller, struct profile *tables)
{
    for (size_t i = 0; i < labeller->plan->program.rule_count; i++)
        profile_intern_string(tables, labeller->plan->rules[i].key);
    if (labeller->plan->program.tasks_module)
        profile_intern_string(tables, LABEL_TASK);
}

static bool has_role_for(const struct label_rule *other, enum rule_role role,
                         const struct label_rule *rule)
{
    return other->role == role && text_equal(other->owner, rule->owner);
}

static bool may_have_prefix(const struct label_plan *plan, const struct label_rule *rule)
{
    for (size_t i = 0; i < plan->program.rule_count; i++)
        if (has_role_for(&plan->rules[i], ROLE_PREFIX, rule))
            return true;
    return false;
}

/* A new string; NULL unless each prefix from there to the root could be read. */
static char *join_prefixes(const struct frame_value *values, const struct frame_value *inner)
{
    AUTO_FREE char *text = frame_value_text(inner);
    const struct frame_value *lacking = NULL;
    for (const struct frame_value *outer = inner + 1; outer < values + array_length(values);
         outer++) {
        if (lacking && !frame_values_share_frame(outer, lacking))
            return NULL;
        if (has_role_for(outer->rule, ROLE_ROOT, inner->rule) && frame_value_is_found(outer))
            return TAKE(text);
        if (!has_role_for(outer->rule, ROLE_PREFIX, inner->rule))
            continue;
        lacking = frame_value_is_found(outer) ? NULL : outer;
        if (lacking)
            continue;
        AUTO_FREE char *prefix = frame_value_text(outer), *rest = text;
        text = xasprintf("%s%s", prefix, rest);
    }
    return NULL;
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* The period lets a recording that runs for months follow values that come and go. */
static void turn_period(struct labeller *labeller)
{
    uint64_t now = clock_now();
    if (now < labeller->period_end)
        return;
    map_free(&labeller->admitted);
    map_free(&labeller->failures.counts);
    labeller->period_end = now + LABEL_PERIOD_MINUTES * 60 * SECOND;
}

/* Whether the text is among the first `most` that `counter` has had in this period. */
static bool is_among_first(struct labeller *labeller, uint64_t counter, const char *text,
                           uint64_t most)
{
    turn_period(labeller);
    uint64_t hash = hash_text(counter, text);
    if (map_find(&labeller->admitted, hash))
        return true;
    const uint64_t *count = map_find(&labeller->admitted, counter);
    if (count && *count >= most)
        return false;
    map_add(&labeller->admitted, counter, 1);
    map_put(&labeller->admitted, hash, 0);
    return true;
}

static bool admit(struct labeller *labeller, const struct process *process, const char *key,
                  const char *text)
{
    if (is_among_first(labeller, hash_text(process_incarnation(process), key), text,
                       text_equal(key, LABEL_TEST) ? TEST_VALUES_MOST : LABEL_VALUES_MOST))
        return true;
    labeller->overflowed = labeller->overflowed ?: key;
    return false;
}

/* 0 for none. */
static string_id intern_value(struct labeller *labeller, const struct process *process,
                              const struct frame_value *values, const struct frame_value *value,
                              struct profile *tables)
{
    const struct label_rule *rule = value->rule;
    AUTO_FREE char *text = may_have_prefix(labeller->plan, rule) ? join_prefixes(values, value)
                                                                 : frame_value_text(value);
    /* Django spells the root as nothing, which as a label would be none. */
    const char *shown = text && !*text && !rule->is_users ? "/" : text;
    if (!shown || !*shown)
        return 0;
    return profile_intern_string(
        tables, admit(labeller, process, rule->key, shown) ? shown : LABEL_OVERFLOW);
}

labels_id labeller_label(struct labeller *labeller, const struct process *process,
                         const struct frame_value *values, bool is_whole, struct profile *tables)
{
    const struct label_plan *plan = labeller->plan;
    struct label labels[PROGRAM_RULES_MOST];
    size_t count = 0;
    uint64_t settled = 0;
    label_failures_note(&labeller->failures, plan, process, values);
    array_each(value, values) {
        const struct label_rule *rule = value->rule;
        if (rule->role != ROLE_VALUE || settled >> value->copied->rule & 1 ||
            !frame_value_is_found(value))
            continue;
        settled |= plan->program.rules[value->copied->rule].ends_with_value;
        string_id text = is_whole || !may_have_prefix(plan, rule)
                             ? intern_value(labeller, process, values, value, tables)
                             : 0;
        if (text)
            labels[count++] = (struct label){profile_intern_string(tables, rule->key), text};
    }
    return count ? profile_intern_labels(tables, labels, count) : 0;
}

/* A name for each request would use up the label's values, and crowd out the names that last. */
static const char *bound_series(struct labeller *labeller, const struct process *process,
                                const char *name, const char *series)
{
    turn_period(labeller);
    uint64_t key = hash_text(process_incarnation(process), LABEL_TASK);
    if (text_equal(name, series) || map_find(&labeller->admitted, hash_text(key, name)))
        return name;
    /* Series are counted only while there is room for values, which bounds their number too. */
    const uint64_t *values = map_find(&labeller->admitted, key);
    bool has_room = !values || *values < LABEL_VALUES_MOST;
    return has_room && is_among_first(labeller, hash_text(~key, series), name, TASK_SERIES_MOST)
               ? name
               : series;
}

labels_id labeller_add_task(struct labeller *labeller, const struct process *process,
                            labels_id others, const char *name, const char *coroutine,
                            struct profile *tables)
{
    bool is_named = name && !task_name_is_default(name, strlen(name));
    struct task_name own = task_name_cut(is_named ? name : coroutine);
    struct task_name series = task_name_series(&own);
    const char *text = is_named ? bound_series(labeller, process, own.text, series.text) : own.text;
    struct label labels[PROGRAM_RULES_MOST + 1] = {
        {profile_intern_string(tables, LABEL_TASK),
         profile_intern_string(
             tables, admit(labeller, process, LABEL_TASK, text) ? text : LABEL_OVERFLOW)}};
    struct labels rest = profile_labels(tables, others);
    size_t count = 1;
    for (size_t i = 0; i < rest.count && count < COUNT_OF(labels); i++)
        labels[count++] = rest.items[i];
    return profile_intern_labels(tables, labels, count);
}

void labeller_explain(struct labeller *labeller, enum explanation when)
{
    label_failures_explain(&labeller->failures, labeller->plan, when);
    const char *key = labeller->overflowed;
    if (key && !labeller->has_told_of_overflow)
        log_warning("a process has over %d values of the label '%s', so the rest count as "
                    "'" LABEL_OVERFLOW "'",
                    text_equal(key, LABEL_TEST) ? TEST_VALUES_MOST : LABEL_VALUES_MOST, key);
    labeller->has_told_of_overflow = key;
}
