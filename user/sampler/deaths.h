/* Makes an incident of a process's end and its last words. */
#pragma once

#include "sampler/last_words.h"
#include "sampler/recorder.h"

/* Takes a RECORD_DELIVERY or a RECORD_DEATH. `process` is NULL for one that is not profiled. */
void deaths_on_event(struct recorder *recorder, struct last_words_table *table,
                     struct process *process, const struct process_event *event);
