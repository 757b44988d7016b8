/* What the kernel writes in /proc and /sys. The input's first byte picks a reader, and the rest is
 * every file that it opens. */
#include <limits.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "capture/kernel.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "native/kernel.h"
#include "proc/descriptor.h"
#include "proc/procfs.h"
#include "proc/space.h"
#include "proc/thread.h"
#include "targets/filter.h"
#include "targets/origin.h"
#include "unwind/waits.h"

#define NO_PROCESS INT_MAX /* above any pid_max */

static void read_status(UNUSED const char *text)
{
    struct task_status status;
    expect(procfs_status(NO_PROCESS, &status) && strlen(status.name) < sizeof(status.name));
    procfs_is_alive(NO_PROCESS);
    UNUSED AUTO_ARRAY gid_t *groups = procfs_groups(NO_PROCESS);
}

static void read_maps(UNUSED const char *text)
{
    struct live_space live;
    struct error err;
    live_space_init(&live, NO_PROCESS);
    live.space.refresh(&live.space, &err);
    array_each(mapping, live.space.mappings)
        expect(space_mapping_at(&live.space, mapping->start) == mapping);
    /* The file is in memory, as those of FUSE seem to be, so its mount is looked for. */
    UNUSED AUTO_CLOSE int fd = live.space.open_path(&live.space, "/input");
    space_deinit(&live.space);
}

static void read_thread(UNUSED const char *text)
{
    struct thread_counts counts;
    struct blocked_thread blocked;
    thread_read_counts(NO_PROCESS, NO_PROCESS, NULL, &counts);
    thread_locate(NO_PROCESS, NO_PROCESS, &blocked);
    struct wait wait = wait_classify(&blocked.call, NULL, NULL);
    expect_clean(wait_label(&wait).text);
}

static void read_sockets(UNUSED const char *text)
{
    AUTO(descriptors_deinit) struct descriptors descriptors = {0};
    AUTO_FREE char *description = descriptor_describe(&descriptors, NO_PROCESS, NO_PROCESS, 0);
    expect(description);
}

static void read_names(const char *text)
{
    struct pod pod = process_pod(NO_PROCESS, text);
    expect_clean(pod.container);
    AUTO_ARRAY const char **words = NULL;
    AUTO_FREE char *line = xstrdup(text);
    for (char *rest = line, *word; (word = strsep(&rest, " "));)
        array_push(words, word);
    char app[APP_MOST + 1] = "";
    app_from_arguments(app_server_find("gunicorn"), words, array_length(words), app);
    app_from_arguments(app_server_find("celery"), words, array_length(words), app);
    expect(!app[strspn(app, LETTERS DIGITS "_.-")]);
}

static void read_origin(const char *text)
{
    read_names(text);
    AUTO(process_origin_deinit) struct process_origin origin;
    process_origin_read(&origin, NO_PROCESS);
    expect_clean(origin.comm);
    expect_clean(origin.service);
    expect_clean(origin.container);
    AUTO_FREE char *command_line = procfs_command_line(NO_PROCESS);
    expect_clean(command_line);
    AUTO_FREE char *masked = procfs_masked_command_line(NO_PROCESS);
    expect_clean(masked);
    size_t size = 0;
    AUTO_FREE char *environment = procfs_read(NO_PROCESS, "environ", MIB, &size);
    struct rank_claims claims = rank_claims_parse(environment ?: "", size);
    struct rank rank = claims.by[rank_claims_choose(&claims, NULL)];
    expect(!rank.size || (rank.is_known && rank.number < rank.size));
    cgroups_include(text, NULL, "/app");
    cgroups_include(text, "rw,cpu", "/");
}

static void read_kernel_symbols(const char *text)
{
    AUTO(kernel_symbols_destroyp) struct kernel_symbols *symbols = kernel_symbols_create();
    uint64_t address = strtoull(text, NULL, 16);
    kernel_is_scheduler(symbols, address);
    const struct place *places[] = {kernel_place(symbols, address),
                                    kernel_place(symbols, address + 0x100),
                                    kernel_place_of_line(symbols, text)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        expect_clean(places[i]->name);
        expect_clean(places[i]->binary);
    }
}

static void read_kernel_version(const char *text)
{
    struct error err = {0};
    if (!kernel_is_safe(text, strchrnul(text, '#'), &err))
        expect_cause(&err);
}

static void read_kernel_types(UNUSED const char *text)
{
    UNUSED AUTO_CLOSE int fd = kernel_types_extract();
}

void fuzz_procfs(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const char *text) = {
        read_status, read_maps,           read_thread,         read_sockets,
        read_origin, read_kernel_symbols, read_kernel_version, read_kernel_types,
    };
    if (!size)
        return;
    AUTO_FREE char *text = input_as_string(data + 1, size - 1);
    file_holding(data + 1, size - 1);
    stand_ins_begin((struct cursor){0});
    readers[data[0] % COUNT_OF(readers)](text);
    stand_ins_end();
}
