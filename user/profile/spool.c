/* Samples go to a nameless file in batches; the last, unfinished batch stays in memory. */
#include "profile/spool.h"

#include "base/alloc.h"
#include "base/spill.h"

#define BATCH_LENGTH 2048

struct spool {
    struct spill file;
    uint64_t batches_written;
    int failure; /* an errno value */
    size_t pending;
    struct sample batch[BATCH_LENGTH];
};

struct spool *spool_create(struct error *err)
{
    struct spill file;
    if (!spill_init(&file, err))
        return NULL;
    struct spool *spool = xcalloc(1, sizeof(*spool));
    spool->file = file;
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    spill_deinit(&spool->file);
    free(spool);
}

void spool_append(struct spool *spool, const struct sample *sample)
{
    if (spool->pending == BATCH_LENGTH) {
        if (!spool->failure)
            spool->failure = spill_write(&spool->file, spool->batch, sizeof(spool->batch),
                                         (off_t)(spool->batches_written * sizeof(spool->batch)));
        if (spool->failure)
            return;
        spool->batches_written++;
        spool->pending = 0;
    }
    spool->batch[spool->pending++] = *sample;
}

bool spool_check(const struct spool *spool, struct error *err)
{
    if (!spool->failure)
        return true;
    error_set_errno(err, spool->failure, "cannot keep the timeline in a temporary file");
    return error_remedy(err,
                        "raise `ulimit -f`, set TMPDIR to a folder with room, or lower --rate");
}

bool spool_replay(const struct spool *spool,
                  void (*visit)(void *context, const struct sample *sample), void *context,
                  struct error *err)
{
    const size_t size = sizeof(spool->batch);
    AUTO_FREE struct sample *batch = xcalloc(1, size);
    for (uint64_t index = 0; index < spool->batches_written; index++) {
        ssize_t got = pread(spool->file.fd, batch, size, (off_t)(index * size));
        if (got != (ssize_t)size)
            return error_set_errno(err, got < 0 ? errno : EIO, "cannot read the timeline back");
        for (size_t i = 0; i < BATCH_LENGTH; i++)
            visit(context, &batch[i]);
    }
    for (size_t i = 0; i < spool->pending; i++)
        visit(context, &spool->batch[i]);
    return true;
}
