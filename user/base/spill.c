#include "base/spill.h"

#include "base/cleanup.h"
#include "base/file.h"

bool spill_init(struct spill *spill, struct error *err)
{
    spill->place = 0;
    spill->fd = open_temporary_from(&spill->place, err);
    return spill->fd >= 0;
}

void spill_deinit(struct spill *spill)
{
    cleanup_close(&spill->fd);
}

/* Takes everything along, which also gives the full disk its room back. */
static bool move_on(struct spill *spill)
{
    while (temporary_folder(spill->place)) {
        spill->place++;
        AUTO_CLOSE int next = open_temporary_from(&spill->place, &(struct error){0});
        if (next >= 0 && !copy_content(spill->fd, next)) {
            close(spill->fd);
            spill->fd = take_fd(&next);
            return true;
        }
    }
    return false;
}

int spill_write(struct spill *spill, const void *data, size_t size, off_t offset)
{
    for (;;) {
        int code =
            lseek(spill->fd, offset, SEEK_SET) < 0 ? errno : write_fully(spill->fd, data, size);
        /* `ulimit -f` holds everywhere. */
        if (!code || code == EFBIG || !move_on(spill))
            return code;
    }
}
