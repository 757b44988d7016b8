/* A table of every function's own and total value, the costliest first. */
#include "base/text.h"
#include "analysis/function_table.h"
#include "base/array.h"
#include "base/util.h"
#include "formats/escape.h"
#include "formats/format.h"
#include "profile/names.h"

static int compare_weights(struct weight a, struct weight b)
{
    return COMPARE(b.value, a.value) ?: COMPARE(b.count, a.count);
}

/* Made by --group-by. Having no value of its own, it would otherwise be lost among the last rows.
 */
static bool is_group(const struct function_row *row)
{
    return row->kind == FRAME_PROCESS && !text_starts_with(row->label, "process ");
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    if (is_group(a) != is_group(b))
        return is_group(a) ? -1 : 1;
    return compare_weights(a->own, b->own)
               ?: compare_weights(a->total, b->total) ?: strcmp(a->label, b->label);
}

static struct number_text spell_weight(const struct unit *unit, struct weight part,
                                       struct weight whole)
{
    return whole.value ? unit->spell(part.value) : spell_count(part.count);
}

bool write_text(const struct profile *profile, UNUSED const struct format_options *options,
                FILE *out, UNUSED struct error *err)
{
    AUTO(function_table_deinit) struct function_table table = {0};
    function_table_add_profile(&table, profile);
    array_sort(table.rows, compare_rows);

    if (profile_info(profile)->title)
        put_line(profile_string(profile, profile_info(profile)->title), out);
    AUTO_FREE char *summary = profile_summary(profile);
    put_line(summary, out);
    const struct unit *unit = profile_unit(profile);
    const char *quantity = profile_has_values(profile) ? unit->quantity : "";
    fprintf(out, "\n%7s %7s %*s%s %*s%s  %s\n", "%Own", "%Total", 9 - (int)strlen(quantity), "Own",
            quantity, 10 - (int)strlen(quantity), "Total", quantity, "Function (filename)");
    array_each(row, table.rows) {
        fprintf(out, "%6.2f%% %6.2f%% %9s %10s  ", 100 * weight_share(row->own, table.sum),
                100 * weight_share(row->total, table.sum),
                spell_weight(unit, row->own, table.sum).text,
                spell_weight(unit, row->total, table.sum).text);
        put_line(row->label, out);
    }
    return true;
}
