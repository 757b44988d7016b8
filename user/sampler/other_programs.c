#include "sampler/other_programs.h"

#include "base/alloc.h"
#include "base/array.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"

/* No Python gets through its start in less. */
#define START_TIME_LEAST (5 * MILLISECOND)
/* After this much, a program was doing something else than starting Python. */
#define START_TIME_MOST (250 * MILLISECOND)
#define FRESH_EVENT (50 * MILLISECOND)
#define READ_INTERVAL (50 * MILLISECOND)
#define READ_SHARE 100 /* readings take no more than this part of a CPU */
/* How long the final count may take once a process is gone. It comes after an RCU grace period. */
#define EXIT_PATIENCE SECOND
/* A program is at work unless it used less than this part of a CPU for a whole span. */
#define WORK_SHARE 20
#define WORK_SPAN (200 * MILLISECOND)

struct moment {
    uint64_t time, cpu_time;
};

struct other_program {
    pid_t pid;
    struct program_name name;
    bool is_child; /* and is counted as one */
    bool is_at_work;
    bool is_over;        /* its clock will show no more */
    uint64_t unclaimed;  /* from before that exec */
    uint64_t exit_seen;  /* when it was last known to be exiting; 0 before */
    struct moment began; /* by its exec, or else by its birth */
    struct moment counted, reading, span;
};

void other_programs_init(struct other_programs *others, struct recorder *recorder,
                         struct targets *targets, bool is_polled)
{
    *others = (struct other_programs){
        recorder, targets, {recorder, .targets = targets}, .is_polled = is_polled};
}

void other_programs_deinit(struct other_programs *others)
{
    map_free_with(&others->by_pid, free);
    starters_deinit(&others->starters);
}

/* There, other programs are no part of the job. */
static bool is_on_whole_host(const struct other_programs *others)
{
    return target_spec_is_wide(targets_spec(others->targets));
}

static struct other_program *find(const struct other_programs *others, pid_t pid)
{
    return map_get_pointer(&others->by_pid, pid);
}

static uint64_t length_to(const struct other_program *program, uint64_t cpu_time)
{
    return cpu_time - MIN(cpu_time, program->counted.cpu_time);
}

static uint64_t known_start(const struct other_program *program, uint64_t length)
{
    return MIN(length, program->unclaimed + START_TIME_LEAST);
}

/* Of a Python that was too brief to be found, or cannot be read. */
static void count_unfound(struct other_programs *others, const struct other_program *program,
                          uint64_t length)
{
    uint64_t start = length < START_TIME_MOST ? known_start(program, length) : 0;
    starters_count(&others->starters, program->pid, INTERPRETER_START_NAME, program->counted.time,
                   start);
    recorder_lose(others->recorder, LOSS_BEFORE_FOUND, length - start);
}

static void count_child(struct other_programs *others, const struct other_program *program,
                        uint64_t length)
{
    char name[sizeof(CHILD_PREFIX "]") + sizeof(program->name.text)];
    snprintf(name, sizeof(name), CHILD_PREFIX "%s]",
             *program->name.text ? program->name.text : "unknown");
    starters_count(&others->starters, program->pid, name, program->counted.time, length);
}

static void count_to(struct other_programs *others, struct other_program *program, struct moment to)
{
    uint64_t length = is_on_whole_host(others) ? 0 : length_to(program, to.cpu_time);
    if (length && !*program->name.text && !program->exit_seen)
        program_name_read(&program->name, program->pid);
    if (!program->is_child)
        others->recorder->shortfall.left_out[OMITTED_PROGRAM] += length;
    else if (program->name.is_interpreter)
        count_unfound(others, program, length);
    else
        count_child(others, program, length);
    others->counted += length;
    program->counted = (struct moment){to.time, MAX(to.cpu_time, program->counted.cpu_time)};
}

static void drop(struct other_programs *others, struct other_program *program)
{
    map_remove(&others->by_pid, program->pid);
    free(program);
}

static void close_for_good(struct other_programs *others, struct other_program *program,
                           uint64_t cpu_time)
{
    count_to(others, program, (struct moment){clock_now(), cpu_time ?: program->reading.cpu_time});
    starters_forget(&others->starters, program->pid);
    drop(others, program);
}

static struct other_program *begin(struct other_programs *others, pid_t pid, uint64_t cpu_time,
                                   bool is_descendant)
{
    struct other_program *program = find(others, pid) ?: xcalloc(1, sizeof(*program));
    struct moment now = {clock_now(), cpu_time};
    *program = (struct other_program){
        .pid = pid,
        .is_child = is_descendant && others->recorder->options->child_programs,
        .is_at_work = true,
        .began = now,
        .counted = now,
        .reading = now,
        .span = now,
    };
    map_put_pointer(&others->by_pid, pid, program);
    return program;
}

static struct other_program *begin_followed(struct other_programs *others, pid_t pid,
                                            uint64_t cpu_time)
{
    struct other_program *program =
        begin(others, pid, cpu_time, targets_parent(others->targets, pid));
    if (program->is_child)
        starters_adopt(&others->starters, pid);
    return program;
}

static void adopt(struct other_programs *others, bool from_now)
{
    AUTO_ARRAY pid_t *pids = is_on_whole_host(others) ? NULL : targets_pids(others->targets);
    /* Its exec will be reported, and until then it is a copy of pybpf. */
    pid_t launched = others->is_polled ? 0 : targets_spec(others->targets)->launched;
    array_each(pid, pids) {
        if (*pid == launched || targets_find(others->targets, *pid) ||
            (find(others, *pid) && !from_now))
            continue;
        struct other_program *program =
            begin_followed(others, *pid, from_now ? process_cpu_time(*pid) : 0);
        program_name_read(&program->name, *pid);
    }
}

void other_programs_start(struct other_programs *others)
{
    adopt(others, true);
}

void other_programs_adopt(struct other_programs *others)
{
    adopt(others, false);
}

void other_programs_on_fork(struct other_programs *others, pid_t parent, pid_t pid, bool is_python)
{
    if (find(others, pid)) /* the pid's last owner */
        close_for_good(others, find(others, pid), 0);
    starters_on_fork(&others->starters, parent, pid);
    if (is_python)
        return;
    const struct other_program *original = find(others, parent);
    struct other_program *program = begin(others, pid, 0, true);
    if (original)
        program->name = original->name;
    else
        program->name.is_interpreter = targets_find(others->targets, parent);
}

void other_programs_on_exec(struct other_programs *others, pid_t pid, uint64_t cpu_time,
                            uint64_t unclaimed)
{
    struct other_program *before = find(others, pid);
    /* A fork of a Python that had yet to be found is no different from that of any other. */
    if (before && before->name.is_interpreter && cpu_time < START_TIME_LEAST)
        unclaimed = length_to(before, cpu_time);
    else if (before)
        count_to(others, before, (struct moment){clock_now(), cpu_time});
    if (before)
        cpu_time = MAX(cpu_time, before->counted.cpu_time);
    begin_followed(others, pid, cpu_time - unclaimed)->unclaimed = unclaimed;
}

void other_programs_on_names(struct other_programs *others, const struct exec_names *names)
{
    struct other_program *program = find(others, (pid_t)names->event.pid);
    if (program)
        program->name = program_name_at_exec(names);
}

void other_programs_on_exit(struct other_programs *others, pid_t pid, uint64_t cpu_time)
{
    struct other_program *program = find(others, pid);
    if (!program) {
        starters_forget(&others->starters, pid);
        return;
    }
    program->exit_seen = clock_now();
    program->reading.cpu_time = MAX(program->reading.cpu_time, cpu_time);
    if (!program->is_child)
        close_for_good(others, program, 0);
}

void other_programs_on_reaped(struct other_programs *others, pid_t pid, uint64_t cpu_time)
{
    struct other_program *program = find(others, pid);
    if (program && program->exit_seen)
        close_for_good(others, program, cpu_time);
}

void other_programs_on_new_code(struct other_programs *others, pid_t pid, uint64_t time)
{
    struct other_program *program = find(others, pid);
    struct moment now = {clock_now(), program ? process_cpu_time(pid) : 0};
    if (program && now.cpu_time > program->began.cpu_time + START_TIME_MOST &&
        now.time < time + FRESH_EVENT)
        count_to(others, program, now);
}

void other_programs_on_found(struct other_programs *others, struct process *process)
{
    pid_t pid = process_info(process)->pid;
    struct other_program *program = find(others, pid);
    if (!program)
        return;
    /* Polling leaves that time to the clock of the whole tree. */
    uint64_t length = others->is_polled ? 0 : length_to(program, process_cpu_time(pid));
    uint64_t start = known_start(program, length);
    drop(others, program);
    /* There, a process may also have come to pass the filters only now. */
    if (!length || (is_on_whole_host(others) && length > START_TIME_MOST))
        return;
    struct observation seen = recorder_observe_phase(others->recorder, process, PHASE_UNBORN);
    recorder_count_time(others->recorder, &seen, clock_now() - length, start);
    recorder_lose(others->recorder, LOSS_BEFORE_FOUND, length - start);
}

/* False once its pid may be another's. One that is not reaped at once has its total in its clock.
 */
static bool look_at_exit(const struct other_programs *others, struct other_program *program,
                         uint64_t now)
{
    struct task_stat stat;
    if (!procfs_stat(program->pid, &stat) || !stat.is_exiting) {
        program->is_over = others->is_polled || now > program->exit_seen + EXIT_PATIENCE;
        return false;
    }
    if (stat.state == 'R')
        program->exit_seen = now;
    program->is_over =
        procfs_is_zombie(program->pid, stat.state) || now > program->exit_seen + EXIT_PATIENCE;
    return true;
}

static void read_program(const struct other_programs *others, struct other_program *program,
                         uint64_t now)
{
    if (program->exit_seen && !look_at_exit(others, program, now))
        return;
    uint64_t cpu_time = process_cpu_time(program->pid);
    /* One that was reaped since the look has its total in the report of that. */
    program->is_over &= cpu_time || others->is_polled;
    cpu_time = MAX(cpu_time, program->reading.cpu_time);
    /* Nothing tells of an exec. */
    if (others->is_polled && cpu_time > program->reading.cpu_time)
        program_name_read(&program->name, program->pid);
    program->reading = (struct moment){now, cpu_time};
    if (now < program->span.time + WORK_SPAN)
        return;
    program->is_at_work =
        (cpu_time - program->span.cpu_time) * WORK_SHARE > now - program->span.time;
    program->span = program->reading;
}

void other_programs_read(struct other_programs *others, bool at_once)
{
    uint64_t now = clock_now();
    if (!map_length(&others->by_pid) || is_on_whole_host(others) ||
        (!at_once && now < others->read_due))
        return;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < map_length(&others->by_pid); i++)
        read_program(others, map_pointer_at(&others->by_pid, i), now);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    others->read_at = now;
    others->read_due = now + MAX(READ_INTERVAL, READ_SHARE * cost);
}

/* Its time waits while it may yet prove to be the start of a Python. */
static bool is_in_doubt(const struct other_program *program)
{
    if (program->name.is_interpreter)
        return length_to(program, program->reading.cpu_time) < START_TIME_MOST;
    return program->reading.time < program->began.time + START_TIME_MOST;
}

void other_programs_count(struct other_programs *others, bool for_good)
{
    for (size_t i = others->read_at ? map_length(&others->by_pid) : 0; i-- > 0;) {
        struct other_program *program = map_pointer_at(&others->by_pid, i);
        if (program->is_over || for_good)
            close_for_good(others, program, 0);
        else if (!is_in_doubt(program))
            count_to(others, program, program->reading);
    }
    others->read_at = 0;
}

uint64_t other_programs_total(const struct other_programs *others)
{
    uint64_t total = others->counted;
    for (size_t i = 0; i < map_length(&others->by_pid); i++) {
        const struct other_program *program = map_pointer_at(&others->by_pid, i);
        total += length_to(program, program->reading.cpu_time);
    }
    return total;
}

bool other_programs_are_awaited(const struct other_programs *others)
{
    for (size_t i = 0; i < map_length(&others->by_pid); i++) {
        const struct other_program *program = map_pointer_at(&others->by_pid, i);
        if (program->is_child && (program->is_at_work || program->exit_seen))
            return true;
    }
    return false;
}
