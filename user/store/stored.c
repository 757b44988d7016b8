/* Merges stored profiles into one that is ready to be shown. */
#include "store/stored.h"

#include "base/array.h"
#include "base/text_buffer.h"
#include "profile/names.h"
#include "store/dates.h"

static void set_title(struct profile *profile, const struct coverage *coverage)
{
    struct profile_info *info = profile_edit_info(profile);
    char first[DATE_TEXT_SIZE], last[DATE_TEXT_SIZE];
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    if (info->start_unix)
        fprintf(out, "%s window%s from %s to %s", spell_count(coverage->window_count).text,
                coverage->window_count == 1 ? "" : "s", date_format(info->start_unix, first),
                date_format(info->start_unix + info->duration, last));
    if (coverage->skipped)
        fprintf(out, "%s%s unreadable file%s left out", info->start_unix ? ", " : "",
                spell_count(coverage->skipped).text, coverage->skipped == 1 ? "" : "s");
    AUTO_FREE char *title = text_buffer_close(&buffer);
    info->title = profile_intern_string(profile, title);
}

bool stored_load(struct stored *stored, const char *const *locations,
                 const struct selection *selection, struct error *err)
{
    struct coverage *coverage = &stored->coverage;
    stored->profile = load_profiles(locations, array_length(locations), selection, coverage, err);
    if (!stored->profile)
        return false;
    /* Scaling the counts would drop the timeline, and the viewer goes by time. */
    if (!selection->keep_times)
        settle_counts(&stored->profile, coverage);
    set_title(stored->profile, coverage);
    return true;
}

void stored_deinit(struct stored *stored)
{
    profile_destroy(stored->profile);
    coverage_deinit(&stored->coverage);
}
