/* Samples in the order of their adding, kept on disk so that memory does not grow with time. */
#pragma once

#include "profile/profile.h"

struct spool;

struct spool *spool_create(struct error *err);
void spool_destroy(struct spool *spool);

/* Does nothing once a write has failed. */
void spool_append(struct spool *spool, const struct sample *sample);
bool spool_check(const struct spool *spool, struct error *err);
bool spool_replay(const struct spool *spool,
                  void (*visit)(void *context, const struct sample *sample), void *context,
                  struct error *err);
