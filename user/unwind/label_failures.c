#include "unwind/label_failures.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "cpython/copy_compiler.h"

#define FAILURES_FOR_CERTAINTY 100
#define HAS_GIVEN_VALUE (UINT64_C(1) << 62)

static size_t owner_of(const struct label_plan *plan, const struct label_rule *rule)
{
    while (rule > plan->rules && text_equal(rule[-1].owner, rule->owner) &&
           text_equal(rule[-1].key, rule->key))
        rule--;
    return rule - plan->rules;
}

static bool is_mismatch(const struct copied_value *copied)
{
    return copied->outcome == VALUE_MISSING || copied->outcome == VALUE_OTHER_TYPE;
}

/* A value beats a failure that may pass, and that a mismatch. Of those, the longest way counts. */
static int rank(const struct label_plan *plan, const struct copied_value *copied)
{
    if (!is_mismatch(copied))
        return PROGRAM_OPS_MOST + (copied->outcome < VALUE_UNSET);
    return copied->op % PROGRAM_OPS_MOST - plan->program.rules[copied->rule].first_op;
}

static void note_best(struct label_failures *failures, size_t owner, const struct process *process,
                      const struct copied_value *best)
{
    struct owner_record *record = &failures->owners[owner];
    uint64_t key = (uint64_t)process_incarnation(process) * PROGRAM_RULES_MOST + owner;
    record->was_seen = true;
    if (best->outcome < VALUE_UNSET) {
        record->has_value = true;
        map_put(&failures->counts, key, HAS_GIVEN_VALUE);
    } else if (is_mismatch(best) && !record->is_certain) {
        record->pid = process_info(process)->pid;
        record->failure = *best;
        map_add(&failures->counts, key, 1);
        record->is_certain = *map_find(&failures->counts, key) == FAILURES_FOR_CERTAINTY;
    }
}

/* A failure says nothing of the layout if the frame is not one that the rule is for. */
static bool is_telling(const struct label_plan *plan, const struct frame_value *values,
                       const struct frame_value *value)
{
    if (frame_value_is_found(value))
        return true;
    bool lacks_local = value->copied->op == plan->program.rules[value->copied->rule].first_op;
    if (value->rule->is_optional || (value->rule->has_namesakes && lacks_local))
        return false;
    array_each(other, values)
        if (other->rule->role == ROLE_PREFIX && frame_values_share_frame(other, value) &&
            frame_value_is_found(other))
            return false;
    return true;
}

void label_failures_note(struct label_failures *failures, const struct label_plan *plan,
                         const struct process *process, const struct frame_value *values)
{
    if (!array_length(values))
        return;
    const struct copied_value *best[PROGRAM_RULES_MOST] = {0};
    array_each(value, values) {
        const struct copied_value **known = &best[owner_of(plan, value->rule)];
        if (value->rule->role == ROLE_VALUE && is_telling(plan, values, value) &&
            (!*known || rank(plan, value->copied) > rank(plan, *known)))
            *known = value->copied;
    }
    for (size_t owner = 0; owner < PROGRAM_RULES_MOST; owner++)
        if (best[owner])
            note_best(failures, owner, process, best[owner]);
}

static const char *what_is_lacking(enum copy_op_kind kind)
{
    return kind == OP_LOCAL       ? "local"
           : kind == OP_ATTRIBUTE ? "stored attribute"
           : kind == OP_KEY       ? "key"
                                  : "item";
}

static void tell_mismatch(const struct label_plan *plan, const struct owner_record *record)
{
    const struct label_rule *rule = &plan->rules[record->failure.rule];
    size_t op = record->failure.op % PROGRAM_OPS_MOST;
    AUTO_FREE char *cause =
        record->failure.outcome == VALUE_MISSING
            ? xasprintf("there is no %s %s", what_is_lacking(plan->program.ops[op].kind),
                        copy_op_spell(&plan->program, op).text)
            : xstrdup("it is no str, bytes or int of up to 64 bits");
    if (rule->is_users)
        log_warning("process %d gets no label '%s' from %s in %s: %s", record->pid, rule->key,
                    rule->path, rule->function, cause);
    else
        log_warning("process %d gets no label '%s', since its %s has a layout that pybpf does not "
                    "know (%s in %s: %s); --label-from can name another path",
                    record->pid, rule->key, rule->owner, rule->path, rule->function, cause);
}

static void tell_absence(const struct label_rule *rule, bool was_seen)
{
    if (rule->is_users && was_seen)
        log_warning("no sample has the label '%s': %s in %s was always None or unset", rule->key,
                    rule->path, rule->function);
    else if (rule->is_users)
        log_warning("no sample has the label '%s': none was in a function named %s%s", rule->key,
                    rule->function,
                    strchr(rule->function, '.') ? " (before Python 3.11, leave out the class)"
                                                : "");
    else if (text_equal(rule->key, LABEL_ENDPOINT))
        log_info("no sample has an endpoint: none was inside a request or task of a framework "
                 "that pybpf knows");
    else if (text_equal(rule->key, LABEL_TEST))
        log_info("no sample has a test: none was inside a test of pytest's");
}

/* Whether no owner of that key has given a value, or been spoken of. */
static bool is_unexplained(const struct label_failures *failures, const struct label_plan *plan,
                           size_t owner)
{
    bool is_explained = false;
    for (size_t i = 0; i < plan->program.rule_count; i++) {
        const struct owner_record *record = &failures->owners[i];
        if (text_equal(plan->rules[i].key, plan->rules[owner].key))
            is_explained |= record->has_value || record->is_told;
    }
    return !is_explained;
}

void label_failures_explain(struct label_failures *failures, const struct label_plan *plan,
                            enum explanation when)
{
    for (size_t i = 0; i < plan->program.rule_count; i++) {
        struct owner_record *record = &failures->owners[i];
        bool is_due = record->is_certain || (when != EXPLAIN_SO_FAR && !record->has_value);
        if (record->pid && is_due && !record->is_told) {
            tell_mismatch(plan, record);
            record->is_told = true;
        }
    }
    for (size_t i = 0; when == EXPLAIN_RECORDING && i < plan->program.rule_count; i++) {
        if (is_unexplained(failures, plan, i)) {
            tell_absence(&plan->rules[i], failures->owners[i].was_seen);
            failures->owners[i].is_told = true;
        }
    }
}
