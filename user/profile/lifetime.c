#include "profile/lifetime.h"

#include "base/array.h"

void lifetimes_extend(struct lifetime **lifetimes, size_t index, struct lifetime more)
{
    while (array_length(*lifetimes) <= index)
        array_push(*lifetimes, (struct lifetime){0});
    lifetime_extend(&(*lifetimes)[index], more);
}
