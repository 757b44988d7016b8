#include "analysis/incident_groups.h"

#include "analysis/own_code.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/signals.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"

#define PLACE_FRAMES 5
#define NAME_BYTES_MAX 300
#define ONGOING_MAX 1000

struct ongoing_stall {
    uint32_t tid;
    uint64_t time_unix, length;
    uint64_t key; /* of its group */
};

static void group_deinit(struct incident_group *group)
{
    free(group->cause);
    free(group->service);
    strings_free(&group->place);
}

void incident_groups_deinit(struct incident_groups *groups)
{
    array_each(group, groups->groups)
        group_deinit(group);
    array_free(groups->groups);
    array_free(groups->ongoing);
}

static struct incident_thread first_thread(const struct incident *incident)
{
    return array_length(incident->threads) ? incident->threads[0] : (struct incident_thread){0};
}

static char *bounded(const char *text)
{
    size_t size = strlen(text);
    return size > NAME_BYTES_MAX ? text_abridge(text, size, NAME_BYTES_MAX) : xstrdup(text);
}

static char *cause_of(const struct incident *incident)
{
    const struct death *death = &incident->death;
    if (incident->kind != INCIDENT_DEATH)
        return xstrdup(incident->kind == INCIDENT_STALL ? stall_cause_name(incident->stall.cause)
                                                        : "");
    if (death->is_oom)
        return xstrdup("OOM kill");
    if (death->signal)
        return xstrdup(signal_name(death->signal).text);
    return death->exit_code >= 0 ? xasprintf("status %d", death->exit_code) : xstrdup("");
}

static char *service_of(const struct profile *tables, origin_id origin)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, tables, &(struct sample){.origin = origin});
    return bounded(label_set_get(&labels, LABEL_SERVICE));
}

static void push_frame(char ***place, const struct profile *profile, struct frame frame,
                       bool with_line)
{
    frame.line = with_line ? frame.line : 0;
    AUTO_FREE char *label = frame_steady_label(profile, &frame);
    array_push(*place, bounded(label));
}

/* The code's frames, and among them those that `is_own` marks. `runs` says that the thread was
 * caught in passing, so that its innermost line is chance. */
static char **choose_place(const struct profile *profile, const struct frame *frames,
                           const bool *is_own, bool runs)
{
    size_t depth = array_length(frames), own_depth = depth;
    while (own_depth && !is_own[own_depth - 1])
        own_depth--;
    char **place = NULL;
    if (own_depth && own_depth < depth)
        push_frame(&place, profile, frames[own_depth], false);
    for (size_t i = own_depth ?: depth; i-- > 0 && array_length(place) < PLACE_FRAMES;)
        if (is_own[i] || !own_depth)
            push_frame(&place, profile, frames[i], !runs || i + 1 < depth);
    return place;
}

/* The stack is judged alone, so that its place does not depend on what else was seen. */
static char **place_of(const struct profile *tables, const struct incident *incident)
{
    AUTO(profile_destroyp) struct profile *alone = profile_create();
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, tables, alone);
    struct stack stack = profile_stack(
        alone, copier_stack(&copier, first_thread(incident).stack, (struct stack){0}));
    AUTO(own_code_deinit) struct own_code own = {0};
    own_code_update(&own, alone);
    AUTO_ARRAY struct frame *frames = NULL;
    AUTO_ARRAY bool *is_own = NULL;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(alone, stack.frames[i]);
        if (frame_is_code(frame)) {
            array_push(frames, *frame);
            array_push(is_own, own_code_has(&own, alone, frame));
        }
    }
    return choose_place(alone, frames, is_own,
                        incident->kind == INCIDENT_STALL &&
                            incident->stall.cause != STALL_BLOCKING);
}

static uint64_t mix(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t key_of(const struct incident_group *group)
{
    uint64_t key = mix(mix(2 * group->kind + group->is_rest, group->cause), group->service);
    array_each(frame, group->place)
        key = mix(key, *frame);
    return key;
}

static struct incident_group *find(const struct incident_groups *groups, uint64_t key)
{
    array_each(group, groups->groups)
        if (group->key == key)
            return group;
    return NULL;
}

/* Takes `wanted` over. */
static struct incident_group *find_or_add(struct incident_groups *groups,
                                          struct incident_group wanted)
{
    wanted.key = key_of(&wanted);
    struct incident_group *group = find(groups, wanted.key);
    if (group)
        group_deinit(&wanted);
    else
        array_push(groups->groups, wanted);
    return group ?: &array_last(groups->groups);
}

static struct incident_group *rest_of(struct incident_groups *groups, enum incident_kind kind)
{
    return find_or_add(
        groups, (struct incident_group){.kind = kind, xstrdup(""), xstrdup(""), .is_rest = true});
}

static int by_cost(const struct incident_group *a, const struct incident_group *b)
{
    return COMPARE(b->total, a->total) ?: COMPARE(b->count, a->count) ?: COMPARE(b->latest, a->latest);
}

/* The slightest of the kind that has most, so that a storm of stalls pushes no death out. */
static struct incident_group *least_telling(const struct incident_groups *groups)
{
    struct incident_group *least[INCIDENT_KIND_COUNT] = {0};
    size_t counts[INCIDENT_KIND_COUNT] = {0}, most = 0;
    array_each(group, groups->groups) {
        if (group->is_rest)
            continue;
        if (!least[group->kind] || by_cost(group, least[group->kind]) > 0)
            least[group->kind] = group;
        if (++counts[group->kind] > counts[most])
            most = group->kind;
    }
    return least[most];
}

static struct incident_group take_out(struct incident_groups *groups, struct incident_group *slot)
{
    struct incident_group gone = *slot;
    *slot = array_last(groups->groups);
    array_resize(groups->groups, array_length(groups->groups) - 1);
    return gone;
}

static void make_room(struct incident_groups *groups)
{
    while (array_length(groups->groups) > INCIDENT_GROUPS_MAX) {
        struct incident_group gone = take_out(groups, least_telling(groups));
        struct incident_group *rest = rest_of(groups, gone.kind);
        rest->count += gone.count;
        rest->total += gone.total;
        rest->longest = MAX(rest->longest, gone.longest);
        rest->latest = MAX(rest->latest, gone.latest);
        array_each(stall, groups->ongoing)
            if (stall->key == gone.key)
                stall->key = rest->key;
        group_deinit(&gone);
    }
}

/* Gives the earlier report of the same stall, and forgets it; a zeroed one if there is none. */
static struct ongoing_stall take_beginning(struct incident_groups *groups,
                                           const struct incident *incident)
{
    array_each(stall, groups->ongoing) {
        if (stall->tid == first_thread(incident).tid && stall->time_unix == incident->time_unix) {
            struct ongoing_stall found = *stall;
            stbds_arrdel(groups->ongoing, stall - groups->ongoing);
            return found;
        }
    }
    return (struct ongoing_stall){0};
}

static void add_length(struct incident_groups *groups, struct incident_group *group,
                       const struct incident *incident, uint64_t counted)
{
    uint64_t length = MAX(incident->stall.length, counted);
    group->total += length - counted;
    group->longest = MAX(group->longest, length);
    if (!incident->stall.is_ongoing) {
        group->longest_ended = MAX(group->longest_ended, length);
        return;
    }
    if (array_length(groups->ongoing) == ONGOING_MAX)
        stbds_arrdel(groups->ongoing, 0);
    array_push(groups->ongoing, (struct ongoing_stall){first_thread(incident).tid,
                                                       incident->time_unix, length, group->key});
}

static struct incident_group *count_in_group(struct incident_groups *groups,
                                             const struct profile *tables,
                                             const struct incident *incident)
{
    struct incident_group *group =
        find_or_add(groups, (struct incident_group){.kind = incident->kind,
                                                    .cause = cause_of(incident),
                                                    .service = service_of(tables, incident->origin),
                                                    .place = place_of(tables, incident)});
    group->count++;
    group->latest = MAX(group->latest, incident->time_unix);
    return group;
}

/* Takes a stall's earlier report out of its group. False if that has been summed with the rest. */
static bool withdraw(struct incident_groups *groups, struct ongoing_stall begun)
{
    struct incident_group *group = find(groups, begun.key);
    if (group->is_rest)
        return false;
    group->count--;
    group->total -= begun.length;
    group->longest = group->longest_ended;
    array_each(other, groups->ongoing)
        if (other->key == group->key)
            group->longest = MAX(group->longest, other->length);
    return true;
}

/* What took most of a stall's time is known only at its end. */
static struct incident_group *regroup(struct incident_groups *groups, const struct profile *tables,
                                      const struct incident *incident, struct ongoing_stall begun)
{
    bool is_withdrawn = withdraw(groups, begun);
    struct incident_group *group =
        is_withdrawn ? count_in_group(groups, tables, incident) : rest_of(groups, INCIDENT_STALL);
    add_length(groups, group, incident, is_withdrawn ? 0 : begun.length);
    uint64_t key = group->key;
    struct incident_group *left = find(groups, begun.key);
    if (left && !left->count) {
        struct incident_group gone = take_out(groups, left);
        group_deinit(&gone);
    }
    return find(groups, key);
}

struct incident_group *incident_groups_add(struct incident_groups *groups,
                                           const struct profile *tables,
                                           const struct incident *incident)
{
    make_room(groups);
    bool is_stall = incident->kind == INCIDENT_STALL;
    struct ongoing_stall begun =
        is_stall ? take_beginning(groups, incident) : (struct ongoing_stall){0};
    if (begun.key)
        return regroup(groups, tables, incident, begun);
    struct incident_group *group = count_in_group(groups, tables, incident);
    groups->counts[incident->kind]++;
    if (is_stall)
        add_length(groups, group, incident, 0);
    return group;
}

static int by_weight(const void *left, const void *right)
{
    static const int ranks[INCIDENT_KIND_COUNT] = {[INCIDENT_DEADLOCK] = 1, [INCIDENT_STALL] = 2};
    const struct incident_group *a = *(struct incident_group *const *)left;
    const struct incident_group *b = *(struct incident_group *const *)right;
    return COMPARE(ranks[a->kind], ranks[b->kind]) ?: COMPARE(a->is_rest, b->is_rest) ?: by_cost(a, b);
}

const struct incident_group **incident_groups_sorted(const struct incident_groups *groups)
{
    const struct incident_group **sorted = NULL;
    array_each(group, groups->groups)
        array_push(sorted, group);
    array_sort(sorted, by_weight);
    return sorted;
}
