#include "unwind/label_plan.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/copy_compiler.h"
#include "profile/labels.h"

/* Importing, waiting for another thread's import, and reloading. imports.c checks the file. */
static const struct label_rule import_rules[] = {
    {"importlib", "", ROLE_IMPORT, "_find_and_load", .path = "name"},
    {"importlib", "", ROLE_IMPORT, "_lock_unlock_module", .path = "name"},
    {"importlib", "", ROLE_IMPORT, "_exec", .path = "name"},
    {0},
};

static bool add_rule(struct label_plan *plan, const struct label_rule *rule, struct error *err)
{
    struct copy_source source = {rule->function, rule->file, rule->path, !rule->is_users,
                                 .is_only_text = rule->role == ROLE_IMPORT};
    if (!copy_program_add(&plan->program, &source, err))
        return false;
    plan->rules[plan->program.rule_count - 1] = *rule;
    return true;
}

static bool add_table(struct label_plan *plan, const struct label_rule *rules, struct error *err)
{
    for (const struct label_rule *rule = rules; rule->owner; rule++)
        if (!add_rule(plan, rule, err))
            return false;
    return true;
}

/* Cuts `text`, a copy of `whole`, into its three parts. */
static bool add_users(struct label_plan *plan, const char *whole, char *text, struct error *err)
{
    char *equals = text + strspn(text, LABEL_KEY_CHARACTERS), *colon = strchr(equals, ':');
    if (equals == text || *equals != '=' || !colon) {
        error_set(err, "it is not KEY=FUNCTION:PATH");
        return error_remedy(err, "write it like tenant=handle:request.tenant.name");
    }
    *equals = *colon = '\0';
    struct label_rule rule = {whole,           text, ROLE_VALUE, equals + 1, .path = colon + 1,
                              .is_users = true};
    return label_key_check(text, err) && add_rule(plan, &rule, err);
}

/* A function that recurses costs one path, and a label that is found ends the search for it. */
static void spare_outer_frames(struct label_plan *plan)
{
    for (size_t i = 0; i < plan->program.rule_count; i++) {
        struct copy_rule *rule = &plan->program.rules[i];
        enum rule_role role = plan->rules[i].role;
        rule->ends_with_local = role == ROLE_VALUE && !plan->rules[i].has_namesakes ? 1ULL << i : 0;
        for (size_t j = 0; j < plan->program.rule_count; j++) {
            const struct label_rule *other = &plan->rules[j];
            if (!text_equal(other->key, plan->rules[i].key))
                continue;
            rule->alternatives |= 1ULL << j;
            if ((role == ROLE_VALUE && other->role == ROLE_VALUE) ||
                (role == ROLE_ROOT && other->role != ROLE_VALUE))
                rule->ends_with_value |= 1ULL << j;
        }
    }
}

bool label_plan_build(struct label_plan *plan, const struct unwind_options *options,
                      struct error *err)
{
    if (array_length(options->labels_from) > USER_RULES_MOST)
        return error_set(err, "--label-from may be given at most %d times", USER_RULES_MOST);
    for (size_t i = 0; i < array_length(options->labels_from); i++) {
        const char *whole = options->labels_from[i];
        plan->texts[i] = xstrdup(whole);
        if (!add_users(plan, whole, plan->texts[i], err))
            return error_prefix(err, "--label-from '%.100s'", whole);
    }
    if ((options->endpoints && !add_table(plan, endpoint_rules, err)) ||
        (options->tests && !add_table(plan, test_rules, err)) ||
        (!options->keep_importlib && !add_table(plan, import_rules, err)))
        return false;
    spare_outer_frames(plan);
    return !(options->tasks || options->finds_task) ||
           copy_program_add_running_task(&plan->program, err);
}

void label_plan_deinit(struct label_plan *plan)
{
    for (size_t i = 0; i < USER_RULES_MOST; i++)
        free(plan->texts[i]);
}
