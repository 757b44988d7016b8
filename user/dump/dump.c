/* A dump's memory, and the folding of its equal stacks. */
#include "dump/dump.h"

#include "base/array.h"
#include "base/interner.h"
#include "base/util.h"

const char *dump_keep(struct dump *dump, const char *text)
{
    return text ? profile_string(dump->tables, profile_intern_string(dump->tables, text)) : NULL;
}

void dump_frames_free(struct dump_frame **frames)
{
    array_each(frame, *frames)
        py_locals_free(frame->locals);
    array_free(*frames);
}

void dump_deinit(struct dump *dump)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads)
            dump_frames_free(&thread->frames);
        array_free(process->threads);
    }
    array_free(dump->processes);
    array_free(dump->problems);
    profile_destroy(dump->tables);
}

/* Equal texts share an address, so the addresses can stand for them. */
static uint32_t identify_stack(struct interner *stacks, const struct dump_thread *thread)
{
    AUTO_ARRAY uintptr_t *key = NULL;
    array_push(key, (uintptr_t)thread->caveat);
    array_each(frame, thread->frames) {
        array_push(key, (uintptr_t)frame->qualname);
        array_push(key, (uintptr_t)frame->filename);
        array_push(key, frame->line);
    }
    return interner_add(stacks, key, array_length(key) * sizeof(*key));
}

static int compare_groups(const void *left, const void *right)
{
    const struct dump_member *a = ((const struct dump_group *)left)->members;
    const struct dump_member *b = ((const struct dump_group *)right)->members;
    return COMPARE(array_length(a), array_length(b))
               ?: COMPARE(a->process - b->process, 0)
               ?: COMPARE(b->thread - a->thread, 0);
}

struct dump_group *dump_groups(const struct dump *dump)
{
    AUTO(interner_free) struct interner stacks = {0};
    struct dump_group *groups = NULL;
    array_each(process, dump->processes) {
        for (size_t i = array_length(process->threads); i-- > 0;) {
            uint32_t id = identify_stack(&stacks, &process->threads[i]);
            if (id >= array_length(groups))
                array_push(groups, (struct dump_group){0});
            array_push(groups[id].members, (struct dump_member){process, &process->threads[i]});
        }
    }
    array_sort(groups, compare_groups);
    return groups;
}

void dump_groups_free(struct dump_group **groups)
{
    array_each(group, *groups)
        array_free(group->members);
    array_free(*groups);
}
