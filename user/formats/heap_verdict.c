#include "formats/heap_verdict.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

static struct number_text with_sign(int64_t number, struct number_text (*spell)(uint64_t))
{
    struct number_text spelled = {"0"};
    if (number)
        snprintf(spelled.text, sizeof(spelled.text), "%c%.30s", number > 0 ? '+' : '-',
                 spell(number > 0 ? (uint64_t)number : -(uint64_t)number).text);
    return spelled;
}

struct number_text spell_size_change(int64_t bytes)
{
    return with_sign(bytes, spell_bytes);
}

struct number_text spell_count_change(int64_t count)
{
    return with_sign(count, spell_count);
}

static bool is_unrooted(const struct heap_tally *tally, const struct heap_holder *holder)
{
    return tally->paths[holder->path].step == STEP_UNROOTED;
}

/* " by 1.50MiB, with 1,204 more shop.Cart objects" */
static void put_amount(const struct heap_tally *tally, const struct heap_holder *holder, FILE *out)
{
    const struct heap_path *items = &tally->paths[holder->items];
    fprintf(out, " by %s", spell_bytes(holder->growth.bytes).text);
    if (holder->items && items->type && items->type_growth > 1)
        fprintf(out, ", with %s more %s objects", spell_count(items->type_growth).text,
                items->type);
}

/* All tasks, or all threads, are no place to look: the function that has most of the growth is. */
static void put_function(const struct heap_tally *tally, uint32_t root, FILE *out)
{
    array_each(path, tally->paths) {
        if (path->parent != root || path->step != STEP_FUNCTION ||
            path->growth.bytes <= tally->paths[root].growth.bytes / 2)
            continue;
        fprintf(out, " Most of that is in calls of%s.", path->name);
        return;
    }
}

static void put_first(const struct heap_tally *tally, const struct heap_growth *growth, FILE *out)
{
    const struct heap_holder *holder = growth->holders;
    const struct heap_path *path = &tally->paths[holder->path];
    AUTO_FREE char *name = heap_path_spell(tally, holder->path);
    fprintf(out, "Look at %s first. It grew", name);
    put_amount(tally, holder, out);
    double minutes = (double)MAX(tally->elapsed, 1) / (60.0 * SECOND);
    if (holder->trend == TREND_ONE_STEP)
        fputs(", in one step.", out);
    else
        fprintf(out, ": %s a minute.",
                spell_bytes((uint64_t)MIN((double)holder->growth.bytes / minutes, 1e18)).text);
    if (path->step == STEP_ROOT)
        put_function(tally, holder->path, out);
    if (is_unrooted(tally, holder))
        fputs(" No root reaches these objects: they are cycles that are not being collected, or C "
              "code holds them.",
              out);
    else if (growth->shrinkage > holder->growth.bytes - holder->growth.bytes / 4)
        fprintf(out, " Other paths lost %s meanwhile, so the objects may only have moved.",
                spell_bytes(growth->shrinkage).text);
    else if (path->shared_bytes > path->held.bytes / 2)
        fputs(" Most of what it holds has other references too.", out);
    if (array_length(tally->intervals) < TELLING_INTERVALS)
        fprintf(out,
                " %zu looks are too few to show that it keeps growing; a longer -d would tell.",
                (size_t)array_length(tally->intervals) + 1);
}

static void put_temporary(const struct heap_tally *tally, const struct heap_holder *holder,
                          FILE *out)
{
    AUTO_FREE char *name = heap_path_spell(tally, holder->path);
    fprintf(out, " %s grew", name);
    put_amount(tally, holder, out);
    fprintf(out, ", but %s; a longer -d would tell.",
            holder->trend == TREND_MOVED ? "other paths lost as much, so it may only have moved"
            : is_unrooted(tally, holder) ? "that may be garbage that is yet to be collected"
                                         : "that may belong to a call that will end");
}

static const char *explain_part(enum rss_part part)
{
    static const char *const causes[RSS_PARTS] = {
        [RSS_POOLS_OTHER] = "Suspect a C extension that allocates through Python.",
        [RSS_POOLS_FREE] = "That is left from a peak, or is fragmentation; nothing holds it.",
        [RSS_C_USED] = "Suspect a C extension or library.",
        [RSS_C_FREE] = "That is left from a peak, or is fragmentation; try malloc_trim.",
        [RSS_FILES] = "The kernel can take those pages back.",
        [RSS_SHARED_MEMORY] = "Look for mmap, /dev/shm or memfd.",
        [RSS_STACKS] = "Look for threads that pile up, or for deep recursion.",
        [RSS_OTHER] = "Suspect mmap, or a library with an allocator of its own.",
    };
    return causes[part];
}

static void put_outside(const struct heap_growth *growth, FILE *out)
{
    const char *doubt =
        "It was not seen to keep rising, so it may be temporary; a longer -d would tell.";
    bool is_doubtful = !growth->is_outside_sure && !rss_part_is_free(growth->outside_part);
    fprintf(out, " %s more is in this part of RSS: %s. %s",
            spell_bytes(growth->parts[growth->outside_part]).text,
            rss_part_name(growth->outside_part),
            is_doubtful ? doubt : explain_part(growth->outside_part));
}

static void put_copied(const struct heap_growth *growth, FILE *out)
{
    fprintf(out,
            " %s that was shared since a fork no longer is: a write copies a page, and so does a "
            "change of a reference count.",
            spell_bytes(growth->copied).text);
}

/* A few small objects may each own much memory that only C knows of. */
static void put_lesser_holder(const struct heap_tally *tally, const struct heap_growth *growth,
                              FILE *out)
{
    if (!growth->holders || !heap_holder_lasts(growth->holders))
        return;
    AUTO_FREE char *name = heap_path_spell(tally, growth->holders->path);
    fprintf(out, " Of the containers, %s grew most,", name);
    put_amount(tally, growth->holders, out);
    fputs(growth->verdict == HEAP_OUTSIDE ? "; its items may own that memory." : ".", out);
}

/* What is larger than the first holder must not go unsaid. */
static void put_rivals(const struct heap_tally *tally, const struct heap_growth *growth, FILE *out)
{
    int64_t first = growth->holders->growth.bytes;
    array_each(holder, growth->holders) {
        if (holder->trend == TREND_TEMPORARY && holder->growth.bytes > first) {
            put_temporary(tally, holder, out);
            break;
        }
    }
    if (growth->outside &&
        growth->parts[growth->outside_part] > (growth->is_outside_sure ? first / 2 : 2 * first)) {
        fputs(" Not all of the growth is in objects.", out);
        put_outside(growth, out);
    }
    if (growth->copied > first)
        put_copied(growth, out);
}

static void put_verdict(const struct heap_tally *tally, const struct heap_growth *growth, FILE *out)
{
    static const char *const openings[] = {
        [HEAP_UNKNOWN] = "There was no second look, so nothing is known of growth.",
        [HEAP_STEADY] = "Nothing grew by more than noise.",
        [HEAP_HOLDER] = "",
        [HEAP_TEMPORARY] = "Nothing is sure to be growing.",
        [HEAP_SCATTERED] = "No one container stands out.",
        [HEAP_OUTSIDE] = "The growth is not in Python objects.",
        [HEAP_COPIED] = "The growth is not in Python objects.",
    };
    fputs(openings[growth->verdict], out);
    if (growth->verdict == HEAP_HOLDER) {
        put_first(tally, growth, out);
        put_rivals(tally, growth, out);
        return;
    }
    if (growth->verdict == HEAP_TEMPORARY)
        put_temporary(tally, growth->holders, out);
    else if (growth->verdict == HEAP_SCATTERED)
        fprintf(out, " Objects grew by %s over many paths, as they do with imports.",
                spell_bytes(growth->scattered).text);
    else if (growth->verdict == HEAP_OUTSIDE)
        put_outside(growth, out);
    else if (growth->verdict == HEAP_COPIED)
        put_copied(growth, out);
    put_lesser_holder(tally, growth, out);
}

/* Swap is never read, so what is there counts neither as objects nor in RSS. */
static void put_swapping(const struct heap_tally *tally, FILE *out)
{
    int64_t swapped = 0;
    array_each(process, tally->processes)
        swapped += size_change(process->first.rss.swapped, process->last.rss.swapped);
    if (swapped >= LEAST_HOLDER_GROWTH)
        fprintf(out, " %s went to swap meanwhile, which may hide a growth.",
                spell_bytes(swapped).text);
    else if (swapped <= -LEAST_HOLDER_GROWTH)
        fprintf(out, " %s came back from swap meanwhile, which shows as growth too.",
                spell_bytes(-swapped).text);
}

char *heap_verdict_spell(const struct heap_tally *tally, const struct heap_growth *growth)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    put_verdict(tally, growth, out);
    put_swapping(tally, out);
    return text_buffer_close(&buffer);
}
