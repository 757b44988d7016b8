#include "cli/values.h"

#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <strings.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"
#include "cpython/layout.h"
#include "profile/labels.h"
#include "run/formats.h"
#include "sampler/options.h"
#include "store/dates.h"
#include "store/selection.h"
#include "targets/filter.h"
#include "tui/top_table.h"

#define LABEL_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789."

char *value_choices(const struct value_kind *kind)
{
    char *list = xstrdup(kind->choice(0));
    for (size_t i = 1; kind->choice(i); i++) {
        AUTO_FREE char *shorter = list;
        list = xasprintf("%s%s%s", shorter, kind->choice(i + 1) ? ", " : " or ", kind->choice(i));
    }
    return list;
}

static bool refuse_choice(const struct value_kind *kind, const char *text, struct error *err)
{
    AUTO_FREE char *choices = value_choices(kind);
    error_set(err, "'%s' is unknown", text);
    return error_remedy(err, "choose %s", choices);
}

bool value_parse(const struct value_kind *kind, void *field, const char *text, struct error *err)
{
    if (kind->parse)
        return kind->parse(field, text, err);
    for (unsigned i = 0; kind->choice(i); i++) {
        if (strcasecmp(text, kind->choice(i)) == 0) {
            *(unsigned *)field = kind->first + i;
            return true;
        }
    }
    return refuse_choice(kind, text, err);
}

static bool parse_switch(void *field, UNUSED const char *text, UNUSED struct error *err)
{
    *(bool *)field = true;
    return true;
}

static bool parse_count(void *field, UNUSED const char *text, UNUSED struct error *err)
{
    ++*(int *)field;
    return true;
}

static bool parse_text(void *field, const char *text, struct error *err)
{
    *(const char **)field = text;
    return *text || error_set(err, "the value is empty");
}

static bool parse_text_list(void *field, const char *text, struct error *err)
{
    const char ***list = field;
    return parse_text(array_extend(*list, 1), text, err);
}

static bool parse_pattern(void *field, const char *text, struct error *err)
{
    return pattern_check(text, err) && parse_text(field, text, err);
}

static bool parse_label_list(void *field, const char *text, struct error *err)
{
    size_t key_length = strspn(text, LABEL_KEY_CHARACTERS);
    if (!key_length || text[key_length] != '=' || !text[key_length + 1]) {
        error_set(err, "'%s' is not a label", text);
        return error_remedy(err, "write KEY=VALUE, with letters, digits, '_' and '.' in the key");
    }
    AUTO_FREE char *key = xasprintf("%.*s", (int)key_length, text);
    if (!label_key_is_reserved(key))
        return parse_text_list(field, text, err);
    error_set(err, "pybpf sets '%s' itself", key);
    return error_remedy(err, "choose another key");
}

static bool parse_pid_list(void *field, const char *text, struct error *err)
{
    pid_t **pids = field;
    uint64_t pid;
    if (!parse_number(text, &pid) || !pid || pid > INT_MAX) {
        error_set(err, "'%s' is not a process id", text);
        return error_remedy(err, "give one positive number, in decimal or 0x hex, for each -p");
    }
    array_push(*pids, (pid_t)pid);
    return true;
}

static bool parse_up_to(uint32_t most, uint32_t *field, const char *text, struct error *err)
{
    uint64_t number;
    if (!parse_number(text, &number) || !number || number > most) {
        error_set(err, "'%s' is not allowed", text);
        return error_remedy(err, "give a whole number from 1 to %u", most);
    }
    *field = number;
    return true;
}

static bool parse_positive(void *field, const char *text, struct error *err)
{
    return parse_up_to(INT_MAX, field, text, err);
}

static bool parse_rate(void *field, const char *text, struct error *err)
{
    return parse_up_to(RATE_MAX, field, text, err);
}

static bool parse_positive_duration(void *field, const char *text, struct error *err)
{
    return parse_duration(text, field, err) &&
           (*(uint64_t *)field || error_set(err, "the time must be more than 0"));
}

static bool parse_limit(void *field, const char *text, struct error *err)
{
    if (!text_equal(text, "unlimited"))
        return parse_duration(text, field, err) ||
               error_remedy(err, "write it like 30, 0.5, 90s, 5m, 2h or unlimited");
    *(uint64_t *)field = NEVER;
    return true;
}

/* For limits that delete: "7" taken as seconds, or "500" as bytes, would empty a store. */
static bool require_unit(const char *text, const char *example, struct error *err)
{
    if (isalpha((unsigned char)text[strlen(text) - 1]))
        return true;
    error_set(err, "'%s' has no unit", text);
    return error_remedy(err, "write it like %s", example);
}

static bool parse_age(void *field, const char *text, struct error *err)
{
    return parse_positive_duration(field, text, err) && require_unit(text, "12h or 7d", err);
}

static bool parse_bytes(void *field, const char *text, struct error *err)
{
    return parse_size(text, field, err) &&
           (*(uint64_t *)field || error_set(err, "the size must be more than 0")) &&
           require_unit(text, "500M or 1G", err);
}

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

static bool parse_percent(void *field, const char *text, struct error *err)
{
    char *end;
    double percent = strtod(text, &end);
    *(double *)field = fmax(percent, DBL_MIN);
    if (end != text && (!*end || text_equal(end, "%")) && isfinite(percent) && percent >= 0)
        return true;
    error_set(err, "'%s' is not a percentage", text);
    return error_remedy(err, "write it like 5 or 2.5");
}

static const char *format_choice(size_t index)
{
    return format_at(index) ? format_at(index)->name : NULL;
}

static const char *stored_format_choice(size_t index)
{
    for (size_t i = 0; format_at(i); i++)
        if (!format_at(i)->live_only && index-- == 0)
            return format_at(i)->name;
    return NULL;
}

static const char *totals_format_choice(size_t index)
{
    for (size_t i = 0; format_at(i); i++)
        if (!format_at(i)->timeline && index-- == 0)
            return format_at(i)->name;
    return NULL;
}

static bool parse_format(void *field, const char *text, struct error *err)
{
    *(const struct format **)field = format_named(text);
    return format_named(text) || refuse_choice(&format_value, text, err);
}

static const char *diff_format_choice(size_t index)
{
    return diff_format_at(index) ? diff_format_at(index)->name : NULL;
}

static bool parse_diff_format(void *field, const char *text, struct error *err)
{
    unsigned index = 0;
    bool known = value_parse(&(struct value_kind){.choice = diff_format_choice}, &index, text, err);
    *(const struct diff_format **)field = diff_format_at(index);
    return known;
}

static const char *per_choice(size_t index)
{
    return (const char *[]){"run", "second", NULL}[index];
}

static const char *sampler_choice(size_t index)
{
    static const char *const names[] = {
        [SAMPLER_AUTO] = "auto", [SAMPLER_BPF] = "bpf", [SAMPLER_POLL] = "poll"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static bool parse_python_version(void *field, const char *text, struct error *err)
{
    struct py_layout layout;
    return py_version_parse(field, text, err) && py_layout_load(&layout, field, err);
}

const struct value_kind switch_value = {.parse = parse_switch, .repeats = true};
const struct value_kind count_value = {.parse = parse_count, .repeats = true};
const struct value_kind text_value = {.parse = parse_text};
const struct value_kind text_list_value = {.parse = parse_text_list, .repeats = true};
const struct value_kind pattern_value = {.parse = parse_pattern};
const struct value_kind label_list_value = {.parse = parse_label_list, .repeats = true};
const struct value_kind pid_list_value = {.parse = parse_pid_list, .repeats = true};
const struct value_kind positive_value = {.parse = parse_positive};
const struct value_kind rate_value = {.parse = parse_rate};
const struct value_kind duration_value = {.parse = parse_positive_duration};
const struct value_kind age_value = {.parse = parse_age};
const struct value_kind limit_value = {.parse = parse_limit};
const struct value_kind size_value = {.parse = parse_bytes};
const struct value_kind format_value = {.parse = parse_format, .choice = format_choice};
const struct value_kind stored_format_value = {.parse = parse_format,
                                               .choice = stored_format_choice};
const struct value_kind totals_format_value = {.parse = parse_format,
                                               .choice = totals_format_choice};
const struct value_kind sampler_value = {.choice = sampler_choice};
const struct value_kind diff_format_value = {.parse = parse_diff_format,
                                             .choice = diff_format_choice};
const struct value_kind moment_value = {.parse = parse_moment};
const struct value_kind condition_list_value = {.parse = parse_condition, .repeats = true};
const struct value_kind percent_value = {.parse = parse_percent};
const struct value_kind per_value = {.choice = per_choice, .first = PER_RUN};
const struct value_kind top_view_value = {.choice = top_view_name};
const struct value_kind python_version_value = {.parse = parse_python_version};
