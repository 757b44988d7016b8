#include "unwind/labeller.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

void labeller_deinit(struct labeller *labeller)
{
    map_free(&labeller->admitted);
    map_free(&labeller->failures.counts);
}

void labeller_order_keys(const struct labeller *labeller, struct profile *tables)
{
    for (size_t i = 0; i < labeller->plan->program.rule_count; i++)
        profile_intern_string(tables, labeller->plan->rules[i].key);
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
static bool admit(struct labeller *labeller, const struct process *process, const char *key,
                  const char *text)
{
    uint64_t now = clock_now();
    if (now >= labeller->period_end) {
        map_free(&labeller->admitted);
        map_free(&labeller->failures.counts);
        labeller->period_end = now + LABEL_PERIOD_MINUTES * 60 * SECOND;
    }
    uint64_t counter = hash_text(process_incarnation(process), key),
             hash = hash_text(counter, text);
    if (map_find(&labeller->admitted, hash))
        return true;
    const uint64_t *count = map_find(&labeller->admitted, counter);
    if (count && *count >= (text_equal(key, LABEL_TEST) ? TEST_VALUES_MOST : LABEL_VALUES_MOST)) {
        labeller->overflowed = labeller->overflowed ?: key;
        return false;
    }
    map_add(&labeller->admitted, counter, 1);
    map_put(&labeller->admitted, hash, 0);
    return true;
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
