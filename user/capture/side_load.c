#include "capture/side_load.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/quiet_thread.h"
#include "base/util.h"

#define STACK_SIZE (128 * KIB)
#define LOG_SIZE (16 * MIB - 1)
#define LICENSE "Dual MIT/GPL"

/* There is one, as libbpf's handlers are global, and must outlive the objects that use them. */
static struct side_load {
    const char *name;
    struct bpf_prog_load_opts options;
    void *instructions, *functions, *lines; /* copies, since libbpf frees its own */
    size_t count;
    pthread_t thread;
    bool has_thread;
    int result; /* a descriptor, or minus an errno value */
} load;

static void *run(UNUSED void *context)
{
    load.result = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, load.name, LICENSE, load.instructions,
                                load.count, &load.options);
    return NULL;
}

/* The program is linked by now, and libbpf is about to load it. It gets an empty one instead. */
static int take_over(struct bpf_program *program, struct bpf_prog_load_opts *options,
                     UNUSED long cookie)
{
    load.name = bpf_program__name(program);
    load.count = bpf_program__insn_cnt(program);
    load.instructions = xmemdup(bpf_program__insns(program), load.count * sizeof(struct bpf_insn));
    /* The library may be of another release, whose struct has another size. */
    memcpy(&load.options, options, MIN(options->sz, sizeof(load.options)));
    load.options.sz = sizeof(load.options);
    load.options.func_info = load.functions =
        xmemdup(options->func_info, (size_t)options->func_info_cnt * options->func_info_rec_size);
    load.options.line_info = load.lines =
        xmemdup(options->line_info, (size_t)options->line_info_cnt * options->line_info_rec_size);
    load.has_thread = quiet_thread_start(&load.thread, STACK_SIZE, run, NULL);
    struct bpf_insn empty[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    if (bpf_program__set_insns(program, empty, COUNT_OF(empty)) == 0)
        options->func_info_cnt = options->line_info_cnt = 0;
    return 0;
}

bool side_load_expect(const char *section)
{
    static bool is_registered;
    LIBBPF_OPTS(libbpf_prog_handler_opts, handling, .prog_prepare_load_fn = take_over);
    load = (struct side_load){.result = -ENOENT};
    is_registered = is_registered || libbpf_register_prog_handler(
                                         section, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handling) >= 0;
    return is_registered;
}

/* As libbpf does for the programs that it loads. */
static void show_verifier_log(void)
{
    AUTO_FREE char *log = xcalloc(LOG_SIZE, 1);
    load.options.log_buf = log;
    load.options.log_size = LOG_SIZE;
    load.options.log_level = 1;
    run(NULL);
    fputs(log, stderr);
}

static void free_copies(void)
{
    free(load.instructions);
    free(load.functions);
    free(load.lines);
}

int side_load_finish(void)
{
    if (load.has_thread)
        pthread_join(load.thread, NULL);
    else if (load.count)
        run(NULL);
    if (load.count && load.result < 0 && log_enabled(LOG_LEVEL_VERBOSE))
        show_verifier_log();
    free_copies();
    if (load.result < 0)
        errno = -load.result;
    return MAX(load.result, -1);
}

void side_load_abandon(void)
{
    if (load.has_thread)
        pthread_join(load.thread, NULL);
    if (load.result >= 0)
        close(load.result);
    free_copies();
}
