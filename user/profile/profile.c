/* Each table of a profile is an interner; the totals are an array with a hash index. */
#include "profile/profile.h"

#include "base/array.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/rss_reading.h"
#include "profile/short_names.h"

#define DEFAULT_MAX_MEMORY (1024 * MIB)
#define BATCH_LENGTH 2048
#define STATE_BITS 3
#define INDEX_BYTES_PER_TOTAL 48

_Static_assert(sizeof(struct frame) == 40, "a frame is interned by its bytes");
_Static_assert(sizeof(struct origin) == 32, "an origin is interned by its bytes");
_Static_assert(THREAD_STATE_COUNT <= 1 << STATE_BITS, "a state must fit in the key of a total");

/* Samples in the order of their adding. They go to a nameless file in batches, so that memory does
 * not grow with time; the last, unfinished batch stays here. */
struct spool {
    struct spill file;
    uint64_t batches_written;
    int failure; /* an errno value */
    size_t pending;
    struct sample batch[BATCH_LENGTH];
};

struct profile {
    struct profile_info info;
    struct interner strings, frames, stacks, labels, origins;
    struct short_names short_names;
    struct sample *totals; /* array */
    struct map total_indexes;
    uint64_t ticks, value;
    uint64_t spelled; /* the bytes of every frame's and every origin's strings */
    uint64_t max_memory;
    bool is_frozen;
    struct spool *timeline;
    struct incident_log incidents;
    struct rss_reading *rss; /* array */
};

struct profile *profile_create(void)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile_intern_string(profile, "");
    profile_intern_frame(profile, &(struct frame){0});
    profile_intern_stack(profile, &(frame_id){0}, 0);
    profile_intern_labels(profile, NULL, 0);
    profile_intern_origin(profile, &(struct origin){0});
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    interner_free(&profile->strings);
    interner_free(&profile->frames);
    interner_free(&profile->stacks);
    interner_free(&profile->labels);
    interner_free(&profile->origins);
    short_names_deinit(&profile->short_names);
    array_free(profile->totals);
    map_free(&profile->total_indexes);
    if (profile->timeline)
        spill_deinit(&profile->timeline->file);
    free(profile->timeline);
    incident_log_clear(&profile->incidents);
    array_free(profile->rss);
    free(profile);
}

struct profile_info *profile_edit_info(struct profile *profile)
{
    return &profile->info;
}

const struct profile_info *profile_info(const struct profile *profile)
{
    return &profile->info;
}

const struct rss_reading *profile_rss(const struct profile *profile)
{
    return profile->rss;
}

void profile_add_rss(struct profile *profile, struct rss_reading reading)
{
    array_push(profile->rss, reading);
}

const struct incident_log *profile_incidents(const struct profile *profile)
{
    return &profile->incidents;
}

struct incident_log *profile_edit_incidents(struct profile *profile)
{
    return &profile->incidents;
}

void profile_add_incident(struct profile *profile, const struct incident *incident)
{
    struct incident copy = *incident;
    copy.threads = NULL;
    array_each(thread, incident->threads)
        array_push(copy.threads, *thread);
    incident_log_add(profile_edit_incidents(profile), copy);
}

size_t profile_bytes(const struct profile *profile)
{
    return profile->strings.bytes + profile->frames.bytes + profile->stacks.bytes +
           profile->labels.bytes + profile->origins.bytes +
           short_names_bytes(&profile->short_names) +
           array_length(profile->totals) * (sizeof(struct sample) + INDEX_BYTES_PER_TOTAL);
}

void profile_set_max_memory(struct profile *profile, uint64_t bytes)
{
    profile->max_memory = bytes;
}

uint64_t profile_max_memory(const struct profile *profile)
{
    return profile->max_memory ?: DEFAULT_MAX_MEMORY;
}

double profile_fullness(const struct profile *profile)
{
    return (double)(profile_bytes(profile) + profile->spelled) /
           (double)profile_max_memory(profile);
}

bool profile_is_full(const struct profile *profile)
{
    return profile_fullness(profile) > 1;
}

bool profile_check_room(const struct profile *profile, struct error *err)
{
    if (!profile_is_full(profile))
        return true;
    error_set(err, "the distinct stacks take more than the limit of %.4g MiB of memory",
              (double)profile_max_memory(profile) / MIB);
    return error_remedy(err, "read fewer at once, or raise --max-memory");
}

void profile_freeze(struct profile *profile, bool frozen)
{
    profile->is_frozen = frozen;
}

static uint32_t intern(struct profile *profile, struct interner *table, const void *data,
                       size_t size)
{
    uint32_t id = 0;
    if (!profile->is_frozen)
        return interner_add(table, data, size);
    interner_find(table, data, size, &id);
    return id;
}

string_id profile_intern_text(struct profile *profile, const char *bytes, size_t size)
{
    if (!size)
        return intern(profile, &profile->strings, "", 0);
    if (utf8_is_clean(bytes, size))
        return intern(profile, &profile->strings, bytes, size);
    AUTO_FREE char *clean = utf8_clean(bytes, size);
    return intern(profile, &profile->strings, clean, strlen(clean));
}

string_id profile_intern_string(struct profile *profile, const char *text)
{
    return profile_intern_text(profile, text, strlen(text));
}

/* Folded stacks have only a short name, which does not say that its file is another. */
static bool has_place(const struct frame *frame)
{
    return frame->short_file && (frame->file || frame->binary) &&
           (frame->file != frame->short_file || frame->first_line);
}

frame_id profile_intern_frame(struct profile *profile, const struct frame *frame)
{
    uint32_t known = profile_frame_count(profile);
    frame_id id = intern(profile, &profile->frames, frame, sizeof(*frame));
    if (id == known)
        profile->spelled += profile_string_size(profile, frame->name) +
                            profile_string_size(profile, frame->file ?: frame->binary) +
                            profile_string_size(profile, frame->short_file);
    if (id == known && has_place(frame))
        short_names_add(&profile->short_names, profile_string(profile, frame->short_file),
                        profile_string(profile, frame->file ?: frame->binary));
    return id;
}

frame_id profile_intern_named_frame(struct profile *profile, enum frame_kind kind, const char *name)
{
    struct frame frame = {.kind = kind, .name = profile_intern_string(profile, name)};
    return profile_intern_frame(profile, &frame);
}

stack_id profile_intern_stack(struct profile *profile, const frame_id *frames, size_t depth)
{
    return intern(profile, &profile->stacks, frames, depth * sizeof(*frames));
}

/* Orders labels by key, and equal keys by their place in the caller's list. */
static int compare_label_pointers(const void *left, const void *right)
{
    const struct label *a = *(const struct label *const *)left;
    const struct label *b = *(const struct label *const *)right;
    return COMPARE(a->key, b->key) ?: COMPARE(a, b);
}

labels_id profile_intern_labels(struct profile *profile, const struct label *labels, size_t count)
{
    AUTO_ARRAY const struct label **sorted = NULL;
    for (size_t i = 0; i < count; i++)
        array_push(sorted, &labels[i]);
    array_sort(sorted, compare_label_pointers);

    AUTO_ARRAY struct label *unique = NULL;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || sorted[i + 1]->key != sorted[i]->key)
            array_push(unique, *sorted[i]);
    return intern(profile, &profile->labels, unique, array_length(unique) * sizeof(*unique));
}

static size_t spelled_size(const struct profile *profile, labels_id id)
{
    struct labels labels = profile_labels(profile, id);
    size_t size = 0;
    for (size_t i = 0; i < labels.count; i++)
        size += profile_string_size(profile, labels.items[i].key) +
                profile_string_size(profile, labels.items[i].value);
    return size;
}

origin_id profile_intern_origin(struct profile *profile, const struct origin *origin)
{
    uint32_t known = profile_origin_count(profile);
    origin_id id = intern(profile, &profile->origins, origin, sizeof(*origin));
    if (id == known)
        profile->spelled += profile_string_size(profile, origin->thread_name) +
                            spelled_size(profile, origin->labels) +
                            spelled_size(profile, origin->request);
    return id;
}

const char *profile_string(const struct profile *profile, string_id id)
{
    return interner_get(&profile->strings, id).data;
}

size_t profile_string_size(const struct profile *profile, string_id id)
{
    return interner_get(&profile->strings, id).size;
}

const struct frame *profile_frame(const struct profile *profile, frame_id id)
{
    return interner_get(&profile->frames, id).data;
}

const char *profile_shown_file(const struct profile *profile, const char *short_name,
                               const char *path)
{
    if (!profile->info.tells_files_apart || !*path)
        return short_name;
    return short_names_choose(&profile->short_names, short_name, path);
}

struct stack profile_stack(const struct profile *profile, stack_id id)
{
    struct interned stack = interner_get(&profile->stacks, id);
    return (struct stack){stack.data, stack.size / sizeof(frame_id)};
}

struct labels profile_labels(const struct profile *profile, labels_id id)
{
    struct interned labels = interner_get(&profile->labels, id);
    return (struct labels){labels.data, labels.size / sizeof(struct label)};
}

const struct origin *profile_origin(const struct profile *profile, origin_id id)
{
    return interner_get(&profile->origins, id).data;
}

uint32_t profile_string_count(const struct profile *profile)
{
    return interner_count(&profile->strings);
}

uint32_t profile_frame_count(const struct profile *profile)
{
    return interner_count(&profile->frames);
}

uint32_t profile_stack_count(const struct profile *profile)
{
    return interner_count(&profile->stacks);
}

uint32_t profile_origin_count(const struct profile *profile)
{
    return interner_count(&profile->origins);
}

static uint64_t key_of_total(const struct sample *sample)
{
    return (uint64_t)sample->stack << 32 | (uint64_t)sample->origin << STATE_BITS | sample->state;
}

bool profile_has_total(const struct profile *profile, const struct sample *sample)
{
    return map_find(&profile->total_indexes, key_of_total(sample));
}

/* Does nothing once a write has failed. */
static void spool_append(struct spool *spool, const struct sample *sample)
{
    if (spool->pending == BATCH_LENGTH) {
        if (!spool->failure)
            spool->failure = spill_write(&spool->file, spool->batch, sizeof(spool->batch),
                                         (off_t)(spool->batches_written * sizeof(spool->batch)));
        if (spool->failure)
            return;
        spool->batches_written++;
        spool->pending = 0;
    }
    spool->batch[spool->pending++] = *sample;
}

void profile_add(struct profile *profile, const struct sample *sample)
{
    uint64_t key = key_of_total(sample);
    const uint64_t *index = map_find(&profile->total_indexes, key);
    if (index) {
        profile->totals[*index].count += sample->count;
        profile->totals[*index].value += sample->value;
    } else {
        map_put(&profile->total_indexes, key, array_length(profile->totals));
        array_push(profile->totals, *sample);
    }
    profile->ticks += sample->count;
    profile->value += sample->value;
    if (profile->timeline)
        spool_append(profile->timeline, sample);
}

const struct sample *profile_totals(const struct profile *profile, size_t *count)
{
    *count = array_length(profile->totals);
    return profile->totals;
}

const struct sample *profile_next_total(const struct profile *profile, const struct sample *total)
{
    size_t next = total ? total - profile->totals + 1 : 0;
    return next < array_length(profile->totals) ? &profile->totals[next] : NULL;
}

struct sample *profile_take_totals(struct profile *profile)
{
    profile->ticks = profile->value = 0;
    map_free(&profile->total_indexes);
    return TAKE(profile->totals);
}

uint64_t profile_ticks(const struct profile *profile)
{
    return profile->ticks;
}

bool profile_has_values(const struct profile *profile)
{
    return profile->value || !profile->ticks;
}

bool profile_keep_timeline(struct profile *profile, struct error *err)
{
    struct spill file;
    if (!profile->timeline && spill_init(&file, err)) {
        profile->timeline = xcalloc(1, sizeof(*profile->timeline));
        profile->timeline->file = file;
    }
    return profile->timeline;
}

bool profile_has_timeline(const struct profile *profile)
{
    return profile->timeline;
}

bool profile_check_timeline(const struct profile *profile, struct error *err)
{
    if (!profile->timeline || !profile->timeline->failure)
        return true;
    error_set_errno(err, profile->timeline->failure,
                    "cannot keep the timeline in a temporary file");
    return error_remedy(err,
                        "raise `ulimit -f`, set TMPDIR to a folder with room, or lower --rate");
}

bool profile_replay(const struct profile *profile,
                    void (*visit)(void *context, const struct sample *sample), void *context,
                    struct error *err)
{
    const struct spool *spool = profile->timeline;
    if (!spool)
        return error_set(err, "the profile does not say when its samples were taken");
    const size_t size = sizeof(spool->batch);
    AUTO_FREE struct sample *batch = xcalloc(1, size);
    for (uint64_t index = 0; index < spool->batches_written; index++) {
        ssize_t got = pread(spool->file.fd, batch, size, (off_t)(index * size));
        if (got != (ssize_t)size)
            return error_set_errno(err, got < 0 ? errno : EIO, "cannot read the timeline back");
        for (size_t i = 0; i < BATCH_LENGTH; i++)
            visit(context, &batch[i]);
    }
    for (size_t i = 0; i < spool->pending; i++)
        visit(context, &spool->batch[i]);
    return true;
}

void lifetimes_extend(struct lifetime **lifetimes, size_t index, struct lifetime more)
{
    while (array_length(*lifetimes) <= index)
        array_push(*lifetimes, (struct lifetime){0});
    lifetime_extend(&(*lifetimes)[index], more);
}
