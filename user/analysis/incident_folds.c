#include "analysis/incident_folds.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"

#define MINUTE (60 * SECOND)
#define NEWS_OF_CAUSE ((struct bucket_rate){10, 10 * SECOND})
#define REPEATS_OF_KIND ((struct bucket_rate){20, 10 * SECOND})
#define REPEATS_OF_GROUP ((struct bucket_rate){4, MINUTE})
/* After this, its stack has long left the screen. */
#define NEW_AGAIN (60 * MINUTE)
#define FIRST_FOLD (5 * SECOND)
#define LATER_FOLDS MINUTE
#define UNFINISHED_MAX 100

void incident_folds_deinit(struct incident_folds *folds)
{
    incident_groups_deinit(&folds->groups);
    map_free(&folds->news);
    array_free(folds->unfinished);
}

static uint64_t length_of(const struct incident *incident)
{
    return incident->kind == INCIDENT_STALL ? incident->stall.length : 0;
}

static bool admit_new(struct incident_folds *folds, const struct incident_group *group,
                      uint64_t now)
{
    uint64_t key = hash_bytes(group->cause, strlen(group->cause)) + group->kind;
    const uint64_t *known = map_find(&folds->news, key);
    struct token_bucket bucket = {known ? *known : 0};
    bool admitted = bucket_take(&bucket, NEWS_OF_CAUSE, now);
    map_put(&folds->news, key, bucket.full_at);
    return admitted;
}

static bool admit_repeat(struct incident_folds *folds, struct incident_group *group, uint64_t now)
{
    return bucket_has_token(group->told.repeats, REPEATS_OF_GROUP, now) &&
           bucket_take(&folds->repeats[group->kind], REPEATS_OF_KIND, now) &&
           bucket_take(&group->told.repeats, REPEATS_OF_GROUP, now);
}

static enum telling ration(struct incident_folds *folds, struct incident_group *group,
                           uint64_t length, uint64_t now)
{
    bool is_new = !group->told.fully_at || now - group->told.fully_at >= NEW_AGAIN;
    if (is_new && admit_new(folds, group, now)) {
        group->told.fully_at = now;
        return TELL_FULLY;
    }
    bool is_far_worse = length > 2 * group->told.longest;
    return group->told.fully_at && (is_far_worse || admit_repeat(folds, group, now)) ? TELL_BRIEFLY
                                                                                     : TELL_NOTHING;
}

static uint64_t identity_of(const struct incident *stall)
{
    return stall->time_unix + (stall->threads ? stall->threads[0].tid * GOLDEN_RATIO : 0);
}

static bool take_unfinished(struct incident_folds *folds, const struct incident *stall)
{
    array_each(identity, folds->unfinished) {
        if (*identity == identity_of(stall)) {
            stbds_arrdel(folds->unfinished, identity - folds->unfinished);
            return true;
        }
    }
    return false;
}

/* Whoever has heard that a stall began is owed its end, which may have been in another place. */
static enum telling tell_end(struct incident_group *group, uint64_t now)
{
    if (group->told.fully_at)
        return TELL_BRIEFLY;
    group->told.fully_at = now;
    return TELL_FULLY;
}

static void note_told(struct incident_folds *folds, struct incident_group *group,
                      const struct incident *incident)
{
    group->told.longest = MAX(group->told.longest, length_of(incident));
    if (incident->kind != INCIDENT_STALL || !incident->stall.is_ongoing)
        return;
    if (array_length(folds->unfinished) == UNFINISHED_MAX)
        stbds_arrdel(folds->unfinished, 0);
    array_push(folds->unfinished, identity_of(incident));
}

static void note_folded(struct fold *fold, const struct incident *incident, uint64_t now)
{
    if (!fold->count++)
        fold->due = MAX(fold->due, now + FIRST_FOLD);
    fold->longest = MAX(fold->longest, length_of(incident));
}

enum telling incident_folds_add(struct incident_folds *folds, const struct profile *tables,
                                const struct incident *incident, uint64_t now,
                                struct incident_group **group)
{
    uint64_t counted = folds->groups.counts[incident->kind];
    *group = incident_groups_add(&folds->groups, tables, incident);
    bool goes_on = folds->groups.counts[incident->kind] == counted;
    enum telling telling = goes_on && take_unfinished(folds, incident)
                               ? tell_end(*group, now)
                               : ration(folds, *group, length_of(incident), now);
    if (telling)
        note_told(folds, *group, incident);
    else if (!goes_on)
        note_folded(&folds->folds[incident->kind], incident, now);
    return telling;
}

struct fold incident_folds_take(struct incident_folds *folds, enum incident_kind kind, uint64_t now)
{
    struct fold fold = folds->folds[kind];
    if (!fold.count || now < fold.due)
        return (struct fold){0};
    folds->folds[kind] = (struct fold){.due = now + LATER_FOLDS};
    return fold;
}
