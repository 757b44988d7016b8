/* Reads --since, --until and --where. */
#include "cli/selection.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "store/dates.h"

static bool parse_moment(void *field, const char *text, struct error *err)
{
    uint64_t *moment = field;
    if (!date_parse(text, clock_unix(), moment, err))
        return error_prefix(err, "'%s'", text);
    *moment = MAX(*moment, 1);
    return true;
}

static bool parse_condition(void *field, const char *text, struct error *err)
{
    struct condition **conditions = field;
    const char *equals = strchr(text, '=');
    bool negated = equals && equals > text && equals[-1] == '!';
    if (!equals || equals - negated == text) {
        error_set(err, "'%s' is not a condition", text);
        return error_remedy(err, "write KEY=VALUE or KEY!=VALUE");
    }
    char *key = xasprintf("%.*s", (int)(equals - negated - text), text);
    array_push(*conditions, (struct condition){key, equals + 1, negated});
    return true;
}

const struct value_kind moment_value = {.parse = parse_moment};
const struct value_kind condition_list_value = {.parse = parse_condition, .repeats = true};

bool selection_check(const struct selection *selection, struct error *err)
{
    char since[DATE_TEXT_SIZE], until[DATE_TEXT_SIZE];
    if (!selection->until || selection->since < selection->until)
        return true;
    error_set(err, "the period from %s until %s is empty", date_format(selection->since, since),
              date_format(selection->until, until));
    return error_remedy(err, "make --since the earlier; a date alone is the start of that day");
}

void selection_deinit(struct selection *selection)
{
    array_each(condition, selection->where)
        free((char *)condition->key);
    array_free(selection->where);
    array_free(selection->group_by);
}
