#include "proc/space.h"

#include "base/array.h"
#include "base/text.h"

#define DELETED_SUFFIX " (deleted)"

void space_deinit(struct space *space)
{
    array_each(mapping, space->mappings)
        free(mapping->path);
    array_free(space->mappings);
}

void space_inherit(struct space *child, const struct space *parent)
{
    space_deinit(child);
    array_each(mapping, parent->mappings) {
        array_push(child->mappings, *mapping);
        array_last(child->mappings).path = xstrdup(mapping->path);
    }
}

const struct mapping *space_mapping_at(const struct space *space, uint64_t address)
{
    size_t low = 0;
    size_t high = array_length(space->mappings);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct mapping *mapping = &space->mappings[middle];
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

bool mapping_same_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode == b->inode && a->device == b->device &&
           (a->inode || text_equal(a->path, b->path));
}

void mapping_set_path(struct mapping *mapping, const char *path)
{
    mapping->path = xstrdup(path);
    mapping->deleted = text_ends_with(path, DELETED_SUFFIX);
    if (mapping->deleted)
        mapping->path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
}
