/* Finds the profiles at each location, and adds each recording once. */
#include "store/load.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "store/dates.h"
#include "store/incidents.h"
#include "store/repeats.h"
#include "store/walk.h"

#define FEW_STACKS 8
#define STANDARD_INPUT "standard input"

/* A file that `report` merged. It waits until it is known which of its recordings are there too. */
struct merged_file {
    char *path;
    uint64_t digest;
    size_t recordings;
    struct input input; /* only where it is not to be read again */
};

struct loader {
    struct walk walk;
    struct merge merge;
    struct repeats repeats;
    struct map window_digests;  /* to know a window under another name */
    struct merged_file *merged; /* array */
    uint64_t files_found;
};

bool location_is_url(const char *location)
{
    while (isalnum((unsigned char)*location) || *location == '+')
        location++;
    return text_starts_with(location, "://");
}

static bool is_remote(const struct selection *selection, const char *location)
{
    return selection->remote && location_is_url(location);
}

static uint64_t id_of_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    const uint64_t key[] = {status.st_dev, status.st_ino};
    return hash_bytes(key, sizeof(key));
}

uint64_t location_id(const struct selection *selection, const char *location)
{
    return is_remote(selection, location) ? selection->remote->id(location) : id_of_path(location);
}

static bool add(struct loader *loader, const char *path, const struct input *input,
                const struct provenance *provenance, struct error *err)
{
    struct profile_visitor visitor = loader->merge.selection->visitor;
    if (visitor.visit)
        return visitor.visit(visitor.context, input->profile, err);
    uint64_t count_before = loader->merge.coverage.window_count;
    bool wants_samples = loader->merge.selection->incidents != LIST_INCIDENTS;
    if (!merge_add_incidents(&loader->merge, input->profile, err) ||
        (wants_samples && !merge_add(&loader->merge, input, err)))
        return error_prefix(err, "%s", path);
    if (loader->merge.coverage.window_count > count_before)
        merge_note_provenance(&loader->merge, provenance);
    return true;
}

static bool add_recording(struct loader *loader, const char *path, const struct input *input,
                          uint64_t id, struct error *err)
{
    if (repeats_has(&loader->repeats, id)) {
        log_detail("%s has been counted already", path);
        return true;
    }
    repeats_note(&loader->repeats, id);
    AUTO_ARRAY uint64_t *ids = NULL;
    array_push(ids, id);
    return add(loader, path, input, &(struct provenance){.recordings = ids}, err);
}

static bool add_window(struct loader *loader, const char *path, const struct input *input,
                       uint64_t id, struct error *err)
{
    map_put(&loader->window_digests, input->digest, id);
    if (repeats_has(&loader->repeats, input->digest))
        repeats_note(&loader->repeats, id);
    return add_recording(loader, path, input, id, err);
}

/* Equal content is one recording. But two runs may come out the same if they have no date and few
 * stacks, so then it is one only under one name, gzipped or not. */
static uint64_t id_of_recording(const struct loader *loader, const char *path,
                                const struct input *input)
{
    const uint64_t *window = map_find(&loader->window_digests, input->digest);
    if (profile_info(input->profile)->start_unix ||
        profile_stack_count(input->profile) > FEW_STACKS)
        return window ? *window : input->digest;
    AUTO_FREE char *name = realpath(path, NULL) ?: xstrdup(path);
    size_t length = strlen(name) - (text_ends_with(name, ".gz") ? strlen(".gz") : 0);
    return input->digest ^ hash_bytes(name, length);
}

/* May take `input` over. */
static bool add_file(struct loader *loader, const char *path, struct input *input, int fd,
                     struct error *err)
{
    struct window_file window;
    loader->merge.saw_loose_file = true;
    loader->merge.coverage.continuous &=
        input->provenance.recordings && profile_info(input->profile)->start_unix;
    if (window_from_name(text_base_name(path), &window))
        return add_window(loader, path, input, window.id, err);
    if (!input->provenance.recordings)
        return add_recording(loader, path, input, id_of_recording(loader, path, input), err);

    struct merged_file file = {
        xstrdup(path), input->digest, array_length(input->provenance.recordings), {0}};
    if (!loader->merged || lseek(fd, 0, SEEK_CUR) < 0 || text_equal(path, STANDARD_INPUT)) {
        file.input = *input;
        *input = (struct input){0};
    }
    array_push(loader->merged, file);
    return true;
}

static bool wants_window(struct merge *merge, const struct store *store,
                         const struct window_file *window)
{
    if (merge->selection->incidents == LIST_INCIDENTS)
        return window_may_add_to_list(store, window, merge->selection);
    /* The name has the start only to the millisecond. */
    return merge_wants_time(merge, window->start) ||
           merge_wants_time(merge, window->start + MILLISECOND - 1);
}

static bool load_window(struct loader *loader, const struct store *store,
                        const struct window_file *window, struct error *err)
{
    if (!wants_window(&loader->merge, store, window))
        repeats_note(&loader->repeats, window->id);
    if (repeats_has(&loader->repeats, window->id))
        return true;
    AUTO_FREE char *path = xasprintf("%s/%s", store->path, window->name);
    AUTO(input_deinit) struct input input = {.max_memory = loader->merge.selection->max_memory};
    if (window_read(store, window, &input, err))
        return add_window(loader, path, &input, window->id, err);
    if (err->code != ENOENT) /* retention may have come between */
        walk_skip(&loader->walk, path, err);
    return true;
}

/* Go's programs leave a heap profile beside each CPU profile. */
static bool check_kind(const struct selection *selection, const struct input *input,
                       struct error *err)
{
    enum profile_mode mode = profile_info(input->profile)->mode;
    array_each(condition, selection->where)
        if (text_equal(condition->key, LABEL_MODE) && !condition->negated)
            return true;
    return mode_is_time(mode) ||
           error_set(err, "it holds %s, which in a folder is read only with --where mode=%s",
                     measure_of(mode)->description, profile_mode_name(mode));
}

static bool load_loose_file(struct walk *walk, const struct store *folder, const char *path,
                            struct error *err)
{
    struct loader *loader = CONTAINER_OF(walk, struct loader, walk);
    AUTO(input_deinit) struct input input = {.max_memory = loader->merge.selection->max_memory};
    AUTO_CLOSE int fd = store_open_file(folder, text_base_name(path), O_RDONLY);
    loader->files_found++;
    if (fd < 0)
        error_set_errno(err, errno, "cannot open it");
    else if (input_read(&input, fd, err) && check_kind(loader->merge.selection, &input, err))
        return add_file(loader, path, &input, fd, err);
    walk_skip(&loader->walk, path, err);
    return true;
}

static bool load_store(struct walk *walk, const struct store *store,
                       const struct window_file *windows, struct error *err)
{
    struct loader *loader = CONTAINER_OF(walk, struct loader, walk);
    loader->files_found++;
    array_each(window, windows)
        if (!load_window(loader, store, window, err))
            return false;
    return true;
}

static void note_folder(struct walk *walk, const struct store *folder)
{
    struct loader *loader = CONTAINER_OF(walk, struct loader, walk);
    map_put(&loader->merge.coverage.folders, id_of_path(folder->path), 0);
}

static struct walk walk_for(const struct selection *selection)
{
    if (!selection->only_windows)
        return (struct walk){load_store, note_folder, .visit_file = load_loose_file};
    /* An incident is listed by its own time, which is not its window's. */
    if (selection->incidents == LIST_INCIDENTS)
        return (struct walk){load_store, .bounds.only_with_incidents = true};
    return (struct walk){load_store, .bounds = {selection->since, selection->until, false}};
}

static bool load_path(struct loader *loader, const char *path, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(err, errno, "cannot open %s", path);
        return err->code == EACCES && error_remedy(err, "read a store as its owner, or copy it");
    }
    if (S_ISDIR(status.st_mode)) {
        uint64_t found_before = loader->files_found;
        if (!walk_folder(&loader->walk, &(struct store){path, fd, -1}, err))
            return false;
        if (loader->files_found == found_before)
            log_warning("%s holds no profiles", path);
        return true;
    }
    const char *name = is_stdin ? STANDARD_INPUT : path;
    AUTO(input_deinit) struct input input = {.max_memory = loader->merge.selection->max_memory};
    return input_read(&input, fd, err) ? add_file(loader, name, &input, fd, err)
                                       : error_prefix(err, "%s", name);
}

static bool read_again(struct merged_file *file, struct error *err)
{
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return (fd >= 0 && input_read(&file->input, fd, err) && file->input.digest == file->digest) ||
           error_set(err, "%s changed while it was being read", file->path);
}

bool location_refuse_overlap(const char *location, struct error *err)
{
    error_set(err, "%s holds some samples that another source holds too", location);
    return error_remedy(err, "leave one out, so that they do not count twice");
}

static bool load_merged_file(struct loader *loader, struct merged_file *file, struct error *err)
{
    file->input.max_memory = loader->merge.selection->max_memory;
    if (!file->input.profile && !read_again(file, err))
        return false;
    AUTO(input_deinit) struct input input = file->input;
    file->input = (struct input){0};
    if (loader->merge.selection->incidents == LIST_INCIDENTS) /* the list drops repeats itself */
        return add(loader, file->path, &input, &input.provenance, err);
    if (!merge_wants_time(&loader->merge, profile_info(input.profile)->start_unix))
        return true;
    enum overlap overlap =
        repeats_has(&loader->repeats, input.digest)
            ? OVERLAP_ALL
            : repeats_take_merged(&loader->repeats, &input.provenance, input.profile);
    repeats_note(&loader->repeats, input.digest);
    if (overlap == OVERLAP_NONE)
        return add(loader, file->path, &input, &input.provenance, err);
    if (overlap == OVERLAP_SOME)
        return location_refuse_overlap(file->path, err);
    log_info("left out %s, since its samples are in the other sources", file->path);
    return true;
}

/* The larger may hold the smaller. */
static int largest_first(const void *left, const void *right)
{
    const struct merged_file *a = left, *b = right;
    return COMPARE(b->recordings, a->recordings) ?: strcmp(a->path, b->path);
}

/* The server leaves out what has been counted. */
static bool load_server(struct loader *loader, const char *url, bool is_alone, struct error *err)
{
    struct merge *merge = &loader->merge;
    AUTO_ARRAY uint64_t *counted = repeats_list_whole(&loader->repeats);
    AUTO_ARRAY uint64_t *ids = NULL;
    bool wants_ids = !is_alone || merge->selection->keep_provenance;
    if (!merge->selection->remote->load(url, merge, counted, wants_ids ? &ids : NULL, err))
        return false;
    /* One selection applies to all locations, so for them it has these windows whole. */
    struct provenance provenance = {ids, array_length(ids) == MAX_LISTED_RECORDINGS};
    if (repeats_take_merged(&loader->repeats, &provenance, NULL) != OVERLAP_NONE)
        return location_refuse_overlap(url, err);
    provenance.partial |= merge->selection->where != NULL;
    merge_note_provenance(merge, &provenance);
    return true;
}

/* What was recorded comes first, since only there can a single recording be left out. */
static bool load_all(struct loader *loader, const char *const *locations, size_t count,
                     struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!is_remote(loader->merge.selection, locations[i]) &&
            !load_path(loader, locations[i], err))
            return false;
    array_sort(loader->merged, largest_first);
    array_each(file, loader->merged)
        if (!load_merged_file(loader, file, err))
            return false;
    for (size_t i = 0; i < count; i++)
        if (is_remote(loader->merge.selection, locations[i]) &&
            !load_server(loader, locations[i], count == 1, err))
            return false;
    loader->merge.coverage.skipped = loader->walk.skipped;
    incidents_order(&loader->merge.coverage.incidents);
    return merge_finish(&loader->merge, err);
}

static void loader_deinit(struct loader *loader)
{
    merge_deinit(&loader->merge);
    repeats_deinit(&loader->repeats);
    map_free(&loader->window_digests);
    array_each(file, loader->merged) {
        free(file->path);
        input_deinit(&file->input);
    }
    array_free(loader->merged);
}

struct profile *load_profiles(const char *const *locations, size_t count,
                              const struct selection *selection, struct coverage *coverage,
                              struct error *err)
{
    AUTO(loader_deinit) struct loader loader = {.walk = walk_for(selection)};
    if (!merge_init(&loader.merge, selection, err) || !load_all(&loader, locations, count, err))
        return NULL;
    if (coverage) {
        *coverage = loader.merge.coverage;
        loader.merge.coverage = (struct coverage){0};
    }
    return TAKE(loader.merge.profile);
}

bool coverage_would_include(const struct coverage *coverage, const char *path)
{
    const char *name = text_base_name(path);
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
    return *name != '.' && name_has_profile_ending(name) &&
           map_find(&coverage->folders, id_of_path(folder));
}

/* Scales counts that were taken at several rates to the highest. May replace `*profile`, and the
 * lifetimes with it. */
static void settle_counts(struct profile **profile, struct coverage *coverage)
{
    if (!coverage->mixed_rates)
        return;
    AUTO(profile_destroyp) struct profile *old = *profile;
    AUTO(copier_deinit) struct copier copier;
    *profile = profile_create();
    copier_init(&copier, old, *profile);
    copier_info(&copier);
    copier_incidents(&copier);
    profile_edit_info(*profile)->rate = coverage->highest_rate;

    AUTO_ARRAY struct lifetime *lifetimes = TAKE(coverage->lifetimes);
    each_total(total, old) {
        struct sample sample = *total;
        sample.count = MAX(round((double)sample.value / SECOND * coverage->highest_rate), 1);
        copier_add(&copier, sample);
        lifetimes_extend(&coverage->lifetimes,
                         copier_stack(&copier, sample.stack, (struct stack){0}),
                         lifetimes[sample.stack]);
    }
}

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
    profile_edit_info(stored->profile)->tells_files_apart = true;
    return true;
}

void stored_deinit(struct stored *stored)
{
    profile_destroy(stored->profile);
    coverage_deinit(&stored->coverage);
}
