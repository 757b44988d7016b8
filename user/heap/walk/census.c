#include "heap/census.h"

#include "base/array.h"
#include "base/util.h"
#include "heap/walk/walk.h"
#include "proc/cpu_time.h"

/* In a target that runs, more strays than one in so many are worth a second pass. */
#define STRAYS_TOLERATED 500
#define PASSES_MOST 4

bool census_supports(const struct py_runtime *runtime, struct error *err)
{
    if (py_since(&runtime->version, PY_HEAP_MINOR_OLDEST))
        return true;
    error_set(err, "the heap of CPython %s cannot be read", runtime->version.text);
    return error_remedy(err, "use CPython 3.%d or later", PY_HEAP_MINOR_OLDEST);
}

static void pass_deinit(struct walk_pass *pass)
{
    marks_destroy(pass->marks);
    array_free(pass->large);
    array_free(pass->held_back);
    array_free(pass->late);
}

static void walk_destroy(struct heap_walk *walk)
{
    pass_deinit(&walk->pass);
    for (size_t i = 0; i < COUNT_OF(walk->batches); i++)
        free(walk->batches[i].edges);
    free(walk->spare.edges);
    types_free(walk);
    map_free(&walk->names.map);
    map_free_with(&walk->codes, free);
    array_free(walk->modules);
    map_free(&walk->module_names);
    map_free(&walk->module_dicts);
    trie_deinit(&walk->trie);
    survey_destroy(walk->survey);
    bulk_memory_close(walk->bulk);
    free(walk);
}
DEFINE_CLEANUP(struct heap_walk, walk_destroy)

static struct heap_walk *walk_create(const struct census_request *request)
{
    struct heap_walk *walk = xcalloc(1, sizeof(*walk));
    walk->request = request;
    walk->runtime = request->runtime;
    walk->layout = &request->runtime->layout;
    walk->places = py_heap_layout_of(request->runtime);
    walk->pass.marks = marks_create();
    walk->filling = walk->batches;
    walk->batch_limit = SIZE_MAX; /* all the edges from roots of one rank make one level */
    walk->cpu_time = request->is_live ? process_cpu_time(request->space->pid) : 0;
    trie_init(&walk->trie);
    interner_add(&walk->rows, "", 0);
    return walk;
}

/* An object that was made or moved under the walk looks unrooted, until a second pass meets it or
 * it is seen to have gone. Gives how many stay. */
static uint64_t pass_again(struct heap_walk *walk)
{
    AUTO_ARRAY uint8_t *fingerprints = strays_fingerprint(walk);
    struct walk_pass first = walk->pass;
    walk->pass = (struct walk_pass){.marks = marks_create(), .first = first.marks};
    walk->work = walk->next_pulse = 0;
    array_each(node, walk->trie.nodes)
        node->held_back = node->recounted = 0;
    roots_walk(walk);
    pass_deinit(&walk->pass);
    walk->pass = first;
    return strays_confirm(walk, fingerprints);
}

/* A pass over a queue that moves skips some of its items. So while a pass explains a good part of
 * the strays, the next is likely to explain more. */
static void sift_strays(struct heap_walk *walk, uint64_t count)
{
    for (int passes = 1; passes < PASSES_MOST && !walk->is_stopped; passes++) {
        uint64_t left = pass_again(walk);
        if (left <= walk->total.count / STRAYS_TOLERATED || left > count - count / 4)
            return;
        count = left;
    }
}

static void walk_heap(struct heap_walk *walk)
{
    roots_walk(walk);
    if (walk->is_stopped)
        return;
    struct census_sum strays = strays_find(walk);
    if (pace_target_has_run(walk) && (strays.count > walk->total.count / STRAYS_TOLERATED ||
                                      strays.bytes > walk->total.bytes / STRAYS_TOLERATED))
        sift_strays(walk, strays.count);
    strays_count(walk);
}

static int compare_types(const void *a, const void *b)
{
    const struct census_type *one = a, *other = b;
    return COMPARE(other->sum.bytes, one->sum.bytes) ?: strcmp(one->name, other->name);
}

static void export(struct heap_walk *walk, struct census *census)
{
    AUTO_ARRAY const char **names = NULL;
    for (uint32_t row = 0; row < array_length(walk->sums); row++) {
        bool is_met = walk->sums[row].count;
        array_push(names, is_met ? census_keep(census, interner_get(&walk->rows, row).data) : NULL);
        if (is_met)
            array_push(census->types, (struct census_type){names[row], walk->sums[row]});
    }
    array_sort(census->types, compare_types);
    trie_export(&walk->trie, names, census);
    census->rss = survey_rss(walk->survey);
    census->unread = walk->unread;
    census->is_unrooted_unsure = pace_target_has_run(walk);
    census->is_cut = walk->is_stopped || walk->bulk->is_gone;
}

bool census_take(struct census *census, const struct census_request *request, struct error *err)
{
    if (!census_supports(request->runtime, err))
        return false;
    AUTO(walk_destroyp) struct heap_walk *walk = walk_create(request);
    walk->bulk = request->is_live ? bulk_memory_open(request->space->pid, err)
                                  : bulk_memory_wrap(request->space);
    if (!walk->bulk)
        return false;
    pace_begin(walk);
    modules_list(walk);
    walk_heap(walk);
    if (!walk->total.count && (!walk->is_stopped || walk->bulk->is_gone))
        return error_set(err, walk->bulk->is_gone ? "the process has ended"
                                                  : "no Python object could be read");
    export(walk, census);
    return true;
}

void census_deinit(struct census *census)
{
    array_free(census->types);
    array_free(census->paths);
    arena_free(&census->text);
    *census = (struct census){0};
}
