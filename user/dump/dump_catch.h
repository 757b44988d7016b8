/* Takes a true snapshot of each thread of live processes. */
#pragma once

#include "dump/dump_render.h"

/* `sources` is an array. Fails only when BPF was demanded, is needed and does not work. */
bool dump_catch_threads(struct renderer *renderer, struct dump_source **sources, struct error *err);
