/* pybpf never writes to a process that it attached to, and never signals it. Only --blocking stops
 * it. It runs none of the target's programs either. */
#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <linux/bpf.h>

#include "support/recording.h"
#include "support/test.h"

/* None of these can write to a process, signal it or make it wait. */
static const int harmless_helpers[] = {
    BPF_FUNC_get_current_pid_tgid,    BPF_FUNC_get_current_task, BPF_FUNC_get_current_task_btf,
    BPF_FUNC_get_ns_current_pid_tgid, BPF_FUNC_get_stack,        BPF_FUNC_ktime_get_ns,
    BPF_FUNC_map_delete_elem,         BPF_FUNC_map_lookup_elem,  BPF_FUNC_map_update_elem,
    BPF_FUNC_probe_read_kernel,       BPF_FUNC_probe_read_user,  BPF_FUNC_ringbuf_output,
    BPF_FUNC_ringbuf_query,           BPF_FUNC_task_pt_regs,     BPF_FUNC_get_current_comm,
    BPF_FUNC_get_prandom_u32,         BPF_FUNC_map_pop_elem,     BPF_FUNC_map_push_elem,
    BPF_FUNC_ringbuf_reserve,         BPF_FUNC_ringbuf_submit,   BPF_FUNC_probe_read_kernel_str,
    BPF_FUNC_probe_read_user_str,     BPF_FUNC_tail_call,
};

static bool is_harmless(int helper)
{
    for (size_t i = 0; i < COUNT_OF(harmless_helpers); i++)
        if (helper == harmless_helpers[i])
            return true;
    return false;
}

/* Gives how many calls of helpers there are. */
static size_t check_calls(const Elf_Data *code)
{
    const struct bpf_insn *instructions = code->d_buf;
    size_t calls = 0;
    for (size_t i = 0; i < code->d_size / sizeof(*instructions); i++) {
        struct bpf_insn call = instructions[i];
        if (call.code != (BPF_JMP | BPF_CALL) || call.src_reg == BPF_PSEUDO_CALL)
            continue;
        cr_assert(call.src_reg == 0 && is_harmless(call.imm), "helper %d is not listed", call.imm);
        calls++;
    }
    return calls;
}

/* Until it is loaded, a call of a kernel function looks like one of our own. */
static void check_imports(Elf *elf, Elf_Data *symbols, size_t names)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++)
        cr_assert(symbol.st_shndx != SHN_UNDEF, "%s comes from the kernel",
                  elf_strptr(elf, names, symbol.st_name));
}

static void check_object(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t calls = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; gelf_getshdr(section = elf_nextscn(elf, section), &header);) {
        if (header.sh_flags & SHF_EXECINSTR)
            calls += check_calls(elf_getdata(section, NULL));
        if (header.sh_type == SHT_SYMTAB)
            check_imports(elf, elf_getdata(section, NULL), header.sh_link);
    }
    elf_end(elf);
    cr_assert_gt(calls, 0, "no calls were found in %s", path);
}

Test(promise_hands_off, bpf_calls_only_helpers_that_read)
{
    glob_t objects;
    cr_assert_eq(glob(BUILD_FOLDER "/bpf/*.linked.o", 0, NULL, &objects), 0);
    elf_version(EV_CURRENT);
    for (size_t i = 0; i < objects.gl_pathc; i++)
        check_object(objects.gl_pathv[i]);
    globfree(&objects);
}

#define FORBIDDEN_CALLS                                                                            \
    "ptrace,kill,tkill,tgkill,rt_sigqueueinfo,rt_tgsigqueueinfo,pidfd_send_signal,pidfd_getfd,"    \
    "process_vm_writev,process_madvise,setns,execve,execveat,io_uring_setup,?creat,truncate"
#define OPENING_CALLS "?open,openat,openat2"

static bool opens_for_writing(const char *call)
{
    return strstr(call, "O_WRONLY") || strstr(call, "O_RDWR") || strstr(call, "O_TRUNC");
}

/* `call` is a line of the trace. pybpf's own files are in the scratch folder. */
static bool is_offence(const char *call)
{
    if (text_starts_with(call, "open"))
        return opens_for_writing(call) &&
               (strstr(call, "/proc/") || !strstr(call, scratch_folder()));
    return *call >= 'a' && *call <= 'z';
}

/* Stopping and reading a thread, and ending pybpf's own helper process. */
static bool is_part_of_blocking(const char *call, const struct process *target)
{
    static const char *const requests[] = {"SEIZE", "INTERRUPT", "GETREGSET", "DETACH"};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (text_starts_with(call, textf("ptrace(PTRACE_%s,", requests[i])))
            return true;
    return text_starts_with(call, "kill(") && strstr(call, "SIGKILL") &&
           strtol(call + strlen("kill("), NULL, 10) != target->pid;
}

/* Runs pybpf on `target`, and gives the calls of all its threads and children that could have
 * touched another process. It is ended after printing `ready`, unless that is NULL. */
static const char *offences_of(const struct process *target, const char *const arguments[],
                               const char *ready)
{
    const char *path = scratch_path("trace");
    const char *const *strace = ARGS(require_tool("strace"), "-D", "-f", "-y", "-o", path, "-e",
                                     "trace=" FORBIDDEN_CALLS "," OPENING_CALLS, pybpf_path(),
                                     arguments[0], "-p", target->pid_text);
    struct process_options options = {.environment = ARGS(textf("TMPDIR=%s", scratch_folder()))};
    struct process *pybpf = process_start(words_join(strace, arguments + 1), &options);
    if (ready) {
        process_wait_for(pybpf, ready);
        wait_until(strstr(file_read(path, NULL), "oddities.py")); /* its source was read */
        kill(pybpf->pid, SIGINT);
    }
    assert_status(process_wait(pybpf), 0);
    wait_until(strstr(file_read(path, NULL), textf("%-5d +++ exited", pybpf->pid)));

    char *trace = file_read(path, NULL);
    assert_contains(trace, textf("\"/proc/%d/maps\"", target->pid));
    assert_contains(strsep(&trace, "\n"), " execve("); /* its own */
    const char *offences = "";
    bool blocks = text_equal(sampler_for(arguments), "ptrace");
    for (const char *line; (line = strsep(&trace, "\n")) && strlen(offences) < KIB;) {
        const char *call = line + strspn(line, "0123456789 ");
        if (is_offence(call) && !(blocks && is_part_of_blocking(call, target)))
            offences = textf("%s%s\n", offences, line);
    }
    return offences;
}

static struct process *start_witness(void)
{
    require_bpf();
    return START_TARGET(python_default(), "record/oddities.py", "raw_epoll_wait");
}

static void assert_noticed_nothing(struct process *witness)
{
    cr_assert(process_is_alive(witness), "%s", witness->out);
    assert_contains(process_wait(witness)->out, "epoll_wait gave 1, signals []");
}

static void assert_hands_off(const char *const arguments[], const char *ready)
{
    struct process *witness = start_witness();
    static const char *const samplers[] = {"--sampler=bpf", "--sampler=poll"};
    for (size_t i = 0; i < COUNT_OF(samplers); i++) {
        const char *offences =
            offences_of(witness, words_join(arguments, ARGS(samplers[i])), ready);
        cr_assert_str_empty(offences, "with %s:\n%s", samplers[i], offences);
    }
    assert_noticed_nothing(witness);
}

Test(promise_hands_off, record)
{
    assert_hands_off(ARGS("record", "-d", "0.2", "-s", "--states", "--native", "--kernel",
                          "--source", "--kill", "-o", scratch_path("profile.html")),
                     NULL);
}

Test(promise_hands_off, dump)
{
    assert_hands_off(ARGS("dump", "-s", "--locals", "--native", "--kernel"), NULL);
}

Test(promise_hands_off, top)
{
    assert_hands_off(ARGS("top", "--gil", "--batch", "2", "--delay", "0.1"), NULL);
}

Test(promise_hands_off, gil)
{
    assert_hands_off(ARGS("gil", "-d", "0.2"), NULL);
}

Test(promise_hands_off, watch)
{
    assert_hands_off(ARGS("watch", "-d", "0.2", "--last", "1s", "-o", scratch_folder()), NULL);
}

Test(promise_hands_off, serve)
{
    assert_hands_off(ARGS("serve", "--idle", "-d", "0.2"), "samples kept");
}

/* The thread in epoll_wait is left asleep. */
Test(promise_hands_off, only_blocking_traces_and_it_sends_no_signal)
{
    struct process *witness = start_witness();
    const char *const *record =
        ARGS("record", "--blocking", "--idle", "-d", "0.3", "-o", scratch_path("profile.svg"));
    const char *offences = offences_of(witness, record, NULL);
    cr_assert_str_empty(offences, "%s", offences);
    assert_contains(file_read(scratch_path("trace"), NULL), "PTRACE_INTERRUPT");
    assert_status(RUN_PYBPF("dump", "--blocking", "--native", "-p", witness->pid_text), 0);
    assert_noticed_nothing(witness);
}
