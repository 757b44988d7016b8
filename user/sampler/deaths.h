/* Makes an incident of a process's end and its last words. */
#pragma once

#include "sampler/last_words.h"
#include "sampler/recorder.h"
#include "targets/targets.h"

/* Takes a RECORD_DELIVERY or a RECORD_DEATH. */
void deaths_on_event(struct recorder *recorder, struct last_words_table *table,
                     const struct targets *targets, const struct process_event *event);
