/* A heap's growth in words. */
#pragma once

#include "heap/growth.h"
#include "profile/names.h"

/* A new string of a few sentences. */
char *heap_verdict_spell(const struct heap_tally *tally, const struct heap_growth *growth);

/* "+1.50MiB", "-512B" or "0" */
struct number_text spell_size_change(int64_t bytes);
/* "+1,204", "-3" or "0" */
struct number_text spell_count_change(int64_t count);
