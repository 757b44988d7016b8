/* Conditions on labels. */
#include "store/selection.h"

#include "base/array.h"
#include "base/text.h"

bool conditions_parse(struct condition **where, const char *text, struct error *err)
{
    const char *equals = strchr(text, '=');
    bool negated = equals && equals > text && equals[-1] == '!';
    if (!equals || equals - negated == text) {
        error_set(err, "'%s' is not a condition", text);
        return error_remedy(err, "write KEY=VALUE or KEY!=VALUE");
    }
    char *key = xasprintf("%.*s", (int)(equals - negated - text), text);
    array_push(*where, (struct condition){key, equals + 1, negated});
    return true;
}

void conditions_free(struct condition **where)
{
    array_each(condition, *where)
        free((char *)condition->key);
    array_free(*where);
}

char *condition_spell(const struct condition *condition)
{
    return xasprintf("%s%s=%s", condition->key, condition->negated ? "!" : "", condition->value);
}

bool conditions_name(const struct condition *where, const char *key)
{
    array_each(condition, where)
        if (text_equal(condition->key, key))
            return true;
    return false;
}

bool conditions_allow(const struct condition *where, const char *key, const char *value)
{
    bool has_choices = false, is_chosen = false;
    array_each(condition, where) {
        if (!text_equal(condition->key, key))
            continue;
        if (condition->negated && text_equal(condition->value, value))
            return false;
        has_choices |= !condition->negated;
        is_chosen |= text_equal(condition->value, value);
    }
    return is_chosen || !has_choices;
}

/* Wanted values of one key are alternatives, so one that `other` rules out is also refused. */
static void add_narrowed(struct condition **both, const struct condition *where,
                         const struct condition *other)
{
    array_each(condition, where) {
        array_push(*both, *condition);
        if (!condition->negated && !conditions_allow(other, condition->key, condition->value))
            array_push(*both, (struct condition){condition->key, condition->value, true});
    }
}

struct condition *conditions_intersect(const struct condition *a, const struct condition *b)
{
    struct condition *both = NULL;
    add_narrowed(&both, a, b);
    add_narrowed(&both, b, a);
    return both;
}

struct condition *conditions_replace(const struct condition *where,
                                     const struct condition *replacements)
{
    struct condition *result = NULL;
    array_each(condition, where)
        if (!conditions_name(replacements, condition->key))
            array_push(result, *condition);
    array_each(replacement, replacements)
        array_push(result, *replacement);
    return result;
}
