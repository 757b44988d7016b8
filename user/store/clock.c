/* Each reading is kept in the store, as a line of fixed length that even a full disk lets us
 * overwrite. Time for which the host was off looks like a leap, and cannot be told from one. */
#include "store/clock.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

#define CLOCK_FILE ".pybpf-clock"
#define FIELD "%016" PRIx64
#define LINE_LENGTH (5 * 17)
/* Smaller leaps are believed at once: they cost little, and every reboot is one. */
#define SMALL_LEAP(patience) MAX((patience) / 10, 60 * SECOND)

struct reading {
    uint64_t time_of_day;
    uint64_t boot; /* a hash of its id */
    uint64_t uptime;
    uint64_t leap; /* that is not yet believed */
    uint64_t leapt_at;
};

static uint64_t identify_boot(void)
{
    char id[64] = "";
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, id, sizeof(id)) > 0 ? hash_bytes(id, sizeof(id)) : 0;
}

static bool load(int fd, struct reading *reading)
{
    char line[LINE_LENGTH + 1] = "", *at = line;
    if (pread(fd, line, LINE_LENGTH, 0) != LINE_LENGTH)
        return false;
    uint64_t *const fields[] = {&reading->time_of_day, &reading->boot, &reading->uptime,
                                &reading->leap, &reading->leapt_at};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = strtoull(at, &at, 16);
    return at == line + LINE_LENGTH - 1;
}

static void follow(struct reading *now, const struct reading *last, uint64_t patience)
{
    uint64_t elapsed = now->uptime - (now->boot == last->boot ? MIN(last->uptime, now->uptime) : 0);
    uint64_t expected = last->time_of_day - last->leap + elapsed;
    uint64_t leap = now->time_of_day - MIN(expected, now->time_of_day);
    /* Only a greater leap starts the wait anew, or a host that is often off would wait for ever. */
    bool is_new = !last->leap || leap / 2 > last->leap;
    now->leapt_at = is_new ? now->time_of_day : MIN(last->leapt_at, now->time_of_day);
    bool has_lasted = patience && now->time_of_day - now->leapt_at >= patience;
    now->leap = leap > SMALL_LEAP(patience) && !has_lasted ? leap : 0;
}

uint64_t store_clock_read(const struct store *store, uint64_t patience)
{
    AUTO_CLOSE int fd = store_open_file(store, CLOCK_FILE, O_RDWR | O_CREAT);
    struct reading last = {0};
    bool has_last = load(fd, &last);
    struct reading now = {clock_unix(), identify_boot(), .uptime = clock_read(CLOCK_BOOTTIME)};
    if (has_last)
        follow(&now, &last, patience);
    if (patience && now.leap && !last.leap)
        log_warning("the clock has leapt ahead, or the host was off; --keep leaves out those %.1f "
                    "hours for now",
                    (double)now.leap / SECOND / 3600);
    dprintf(fd, FIELD " " FIELD " " FIELD " " FIELD " " FIELD "\n", now.time_of_day, now.boot,
            now.uptime, now.leap, now.leapt_at);
    return now.time_of_day - MIN(now.leap, now.time_of_day);
}
