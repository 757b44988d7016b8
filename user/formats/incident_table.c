#include "formats/incident_table.h"

#include "base/array.h"
#include "base/text.h"
#include "formats/text.h"
#include "profile/names.h"

#define DEFAULT_ROWS 20
#define ROW_START "%7s %9s %9s  "

char *incident_counts_text(const uint64_t counts[INCIDENT_KIND_COUNT])
{
    size_t left = 0;
    for (int kind = 0; kind < INCIDENT_KIND_COUNT; kind++)
        left += counts[kind] > 0;
    if (!left)
        return xstrdup("no incidents");
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (int kind = 0; kind < INCIDENT_KIND_COUNT; kind++) {
        if (!counts[kind])
            continue;
        fprintf(out, "%s %s%s", spell_count(counts[kind]).text, incident_kind_name(kind),
                counts[kind] == 1 ? "" : "s");
        if (--left)
            fputs(left == 1 ? " and " : ", ", out);
    }
    return text_buffer_close(&buffer);
}

char *incident_group_title(const struct incident_group *group)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, group->is_rest ? "other %ss" : "%s", incident_kind_name(group->kind));
    if (*group->cause)
        fprintf(out, " (%s)", group->cause);
    if (*group->service)
        fprintf(out, " in %s", group->service);
    return text_buffer_close(&buffer);
}

static void put_rest_of_line(int used, const char *text, struct room room, FILE *out)
{
    put_fitted_line(text, room.columns ? MAX(room.columns - used, 1) : 0, out);
}

static void put_group(const struct incident_group *group, struct room room, FILE *out)
{
    bool lasts = group->kind == INCIDENT_STALL;
    AUTO_FREE char *title = incident_group_title(group);
    int used = fprintf(out, ROW_START, spell_count(group->count).text,
                       lasts ? spell_seconds(group->longest).text : "-",
                       lasts ? spell_seconds(group->total).text : "-");
    put_rest_of_line(used, title, room, out);
    array_each(frame, group->place)
        put_rest_of_line(fprintf(out, ROW_START "  ", "", "", ""), *frame, room, out);
}

void incident_table_write(const struct incident_groups *groups, uint32_t limit, struct room room,
                          FILE *out)
{
    AUTO_FREE char *counts = incident_counts_text(groups->counts);
    AUTO_ARRAY const struct incident_group **sorted = incident_groups_sorted(groups);
    fprintf(out, "In all, %s\n", counts);
    if (sorted)
        fprintf(out, "\n" ROW_START "Incident, and its stack from the inside out\n", "Count",
                "Longest", "Total");
    size_t rows[INCIDENT_KIND_COUNT] = {0}, left_out = 0;
    array_each(group, sorted) {
        if (rows[(*group)->kind]++ < (limit ?: DEFAULT_ROWS))
            put_group(*group, room, out);
        else
            left_out++;
    }
    put_rows_left_out(left_out, out);
}
