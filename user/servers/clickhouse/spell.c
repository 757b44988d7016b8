#include "servers/clickhouse/spell.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/util.h"
#include "profile/labels.h"
#include "servers/clickhouse/rowbinary.h"

void sql_put_literal(const char *text, FILE *sql)
{
    fputs("unhex('", sql);
    for (; *text; text++)
        fprintf(sql, "%02x", (unsigned char)*text);
    fputs("')", sql);
}

void sql_put_label_value(const char *key, FILE *sql)
{
    if (text_equal(key, LABEL_MODE)) {
        fputs("mode", sql);
        return;
    }
    fputs("label_values[indexOf(label_keys, ", sql);
    sql_put_literal(key, sql);
    fputs(")]", sql);
}

static void put_comparison(const struct condition *condition, value_speller *put_value, FILE *sql)
{
    put_value(condition->key, sql);
    fputs(condition->negated ? " != " : " = ", sql);
    sql_put_literal(condition->value, sql);
}

void sql_put_conditions(const struct condition *where, value_speller *put_value, FILE *sql)
{
    array_each(condition, where) {
        fputs(" AND (", sql);
        put_comparison(condition, put_value, sql);
        array_each(other, where) {
            if (other != condition && !condition->negated && !other->negated &&
                text_equal(other->key, condition->key)) {
                fputs(" OR ", sql);
                put_comparison(other, put_value, sql);
            }
        }
        fputc(')', sql);
    }
}

/* As numbers, since a date would be read in the server's time zone. */
void sql_put_days(struct lifetime starts, FILE *sql)
{
    fprintf(sql, "day >= toDate(toUInt16(%" PRIu64 ")) AND day <= toDate(toUInt16(%" PRIu64 "))",
            MIN(row_day_of(starts.first), UINT16_MAX), MIN(row_day_of(starts.last), UINT16_MAX));
}

/* As one string, since a server limits the number of a statement's elements. */
void sql_put_ids(const uint64_t *ids, size_t count, FILE *sql)
{
    fputs("(SELECT toUInt64(arrayJoin(splitByChar(',', '", sql);
    for (size_t i = 0; i < count; i++)
        fprintf(sql, "%s%" PRIu64, i ? "," : "", ids[i]);
    fputs("'))))", sql);
}

char *sql_spell_period(const struct selection *selection, const char *column)
{
    if (!selection->until)
        return xasprintf("%s >= %" PRIu64, column, selection->since);
    return xasprintf("%s >= %" PRIu64 " AND %s < %" PRIu64, column, selection->since, column,
                     selection->until);
}

char *sql_spell_filter(const struct condition *where, const char *period, const uint64_t *counted)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    fputs(period, sql);
    if (counted) {
        fputs(" AND window_id NOT IN ", sql);
        sql_put_ids(counted, array_length(counted), sql);
    }
    sql_put_conditions(where, sql_put_label_value, sql);
    return text_buffer_close(&buffer);
}
