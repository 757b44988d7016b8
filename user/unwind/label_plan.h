/* What a run copies at each tick beside the frames, and what each value means. */
#pragma once

#include "base/error.h"
#include "copy_program.h"
#include "profile/labels.h"
#include "unwind/options.h"

#define LABEL_TEST "test"
#define LABEL_PHASE "phase"
#define USER_RULES_MOST 16

enum rule_role {
    ROLE_VALUE,  /* the innermost that has one gives the label */
    ROLE_PREFIX, /* goes in front of a value of the same owner from further in */
    ROLE_ROOT, /* shows that no prefix lies further out. Without it those may be in another task */
    ROLE_PARENT, /* leads to the task that started this one, for a value or the rest of it */
    ROLE_IMPORT, /* names a module */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order. */
struct label_rule {
    const char *owner; /* the framework, or the whole text of a --label-from */
    const char *key;
    enum rule_role role;
    const char *function, *file, *path; /* as in struct copy_source */
    /* While the function calls into a file that ends so, its locals may be left from other work. */
    const char *not_above;
    bool is_optional;   /* it also fails in a layout that is known */
    bool has_namesakes; /* other functions in its file, for which it fails */
    bool is_users;
};

/* Its rules are in step with the program's. Those of one owner lie together. */
struct label_plan {
    struct copy_program program;
    struct label_rule rules[PROGRAM_RULES_MOST];
    char *texts[USER_RULES_MOST]; /* what the user's rules point into */
};

/* Both end in a rule without an owner. */
extern const struct label_rule endpoint_rules[], test_rules[];

/* `plan` starts zeroed. Fails for a bad --label-from. */
bool label_plan_build(struct label_plan *plan, const struct unwind_options *options,
                      struct error *err);
void label_plan_deinit(struct label_plan *plan);
