/* Names a site. The answers are kept in it. */
#pragma once

#include "native/module.h"

/* Whether a C function only carries a call from one place to another, and says nothing of the work.
 * Outside the interpreter's own binary, those are Cython's call helpers and what Python's headers
 * inline. */
bool is_plumbing(const char *name, bool in_interpreter);

enum site_role site_find_role(struct site *site, struct space *space);
struct place *site_find_places(struct site *site, struct space *space, bool with_plumbing);

/* Needs only the symbol tables, so a frame that stays hidden costs no DWARF. */
static inline enum site_role site_role(struct site *site, struct space *space)
{
    return site->role != SITE_UNEXAMINED ? site->role : site_find_role(site, space);
}

/* An array of at least one: the calls inlined at the site, innermost first, then its function.
 * `with_plumbing` must be the same in every call. */
static inline struct place *site_places(struct site *site, struct space *space, bool with_plumbing)
{
    return site->places ? site->places : site_find_places(site, space, with_plumbing);
}
