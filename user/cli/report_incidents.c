#include "cli/report_incidents.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/incident_json.h"
#include "formats/incident_table.h"
#include "formats/incident_text.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "profile/profile.h"
#include "run/caller.h"
#include "store/load.h"

/* Of each kind, so that no number of stalls hides a death. */
#define DEFAULT_LISTED 10

/* An array of the latest, oldest first. */
static const struct incident **choose_listed(const struct incident *all,
                                             const struct options *options)
{
    size_t most = options->table.limit ?: SIZE_MAX;
    size_t most_of_kind = options->table.limit || options->json ? SIZE_MAX : DEFAULT_LISTED;
    size_t counts[INCIDENT_KIND_COUNT] = {0};
    AUTO_ARRAY const struct incident **latest = NULL;
    for (size_t i = array_length(all); i-- > 0 && array_length(latest) < most;)
        if (counts[all[i].kind]++ < most_of_kind)
            array_push(latest, &all[i]);
    const struct incident **listed = NULL;
    while (array_length(latest))
        array_push(listed, array_pop(latest));
    return listed;
}

/* In a fleet, a pid alone does not say where. */
static void put_labels(const struct profile *tables, origin_id origin, FILE *out)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, tables, &(struct sample){.origin = origin});
    struct text_buffer buffer;
    FILE *line = text_buffer_open(&buffer);
    array_each(label, labels.items)
        if (incident_shows_label(label))
            fprintf(line, "%s %s=%s", ftell(line) ? "" : "  Labels:", label->key, label->value);
    AUTO_FREE char *text = text_buffer_close(&buffer);
    if (*text)
        put_fitted_line(text, 0, out);
}

static void write_for_people(const struct stored *stored, const struct incident **listed,
                             uint32_t limit, FILE *out)
{
    size_t unlisted = array_length(stored->coverage.incidents) - array_length(listed);
    if (unlisted)
        fprintf(out, "(%s earlier, counted in the table; --limit all lists them)\n\n",
                spell_count(unlisted).text);
    array_each(incident, listed) {
        incident_write_text(stored->profile, *incident, stream_wants_colour(out), out);
        put_labels(stored->profile, (*incident)->origin, out);
        fputc('\n', out);
    }
    AUTO(incident_groups_deinit) struct incident_groups groups = {0};
    array_each(incident, stored->coverage.incidents)
        incident_groups_add(&groups, stored->profile, incident);
    incident_table_write(&groups, limit, stream_room(out), out);
}

static void tell_left_out(const struct profile *profile, bool is_json, FILE *out)
{
    const struct incident_log *log = profile_incidents(profile);
    AUTO_FREE char *counts = incident_counts_text(log->left_out);
    AUTO_FREE char *line = xasprintf("not counted: %s, for which windows had no room", counts);
    if (incident_log_left_out(log) && is_json)
        log_warning("%s", line);
    else if (incident_log_left_out(log))
        fprintf(out, "(%s)\n", line);
}

bool report_incidents(const struct options *options, struct error *err)
{
    AUTO(output_destroyp) struct output *output = caller_open_output(options->output, err);
    AUTO(stored_deinit) struct stored stored = {0};
    if (!output ||
        !stored_load(&stored, (const char *const *)options->words, &options->selection, err))
        return false;
    if (stored.coverage.skipped && !stored.coverage.incidents)
        return error_set(err, "found no incidents, but not every file could be read");
    FILE *out = output_stream(output);
    AUTO_ARRAY const struct incident **listed = choose_listed(stored.coverage.incidents, options);
    if (!options->json)
        write_for_people(&stored, listed, options->table.limit, out);
    for (size_t i = 0; options->json && i < array_length(listed); i++)
        incident_write_json(stored.profile, listed[i], NULL, out);
    tell_left_out(stored.profile, options->json, out);
    return caller_commit_output(output, err);
}
