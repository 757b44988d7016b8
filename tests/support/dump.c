/* Reads dumps for tests. */
#include "support/dump.h"

#include "base/hash.h"
#include "proc/procfs.h"

static void check_frame(json_t *frame)
{
    const char *text;
    json_t *optional, *local;
    int number;
    json_int_t address;
    size_t i;
    json_error_t error;
    if (json_unpack_ex(frame, &error, 0, "{s:s s:s s:o s:o s:i s:b s:b s:o}", "name", &text,
                       "filename", &text, "module", &optional, "short_filename", &optional, "line",
                       &number, "is_entry", &number, "is_shim_entry", &number, "locals", &optional))
        cr_assert_fail("%s", error.text);
    json_array_foreach(json_object_get(frame, "locals"), i, local)
    {
        if (json_unpack_ex(local, &error, 0, "{s:s s:I s:b s:s}", "name", &text, "addr", &address,
                           "arg", &number, "repr", &text))
            cr_assert_fail("%s", error.text);
    }
}

static void check_thread(json_t *thread)
{
    json_t *optional, *frame;
    int number;
    json_int_t ident = 0;
    size_t i;
    json_error_t error;
    if (json_unpack_ex(thread, &error, 0, "{s:i s:I s:o s:o s:b s:b s:[] s:n}", "pid", &number,
                       "thread_id", &ident, "thread_name", &optional, "os_thread_id", &optional,
                       "active", &number, "owns_gil", &number, "frames", "process_info"))
        cr_assert_fail("%s", error.text);
    json_array_foreach(json_object_get(thread, "frames"), i, frame) check_frame(frame);
}

json_t *dump_parse(const struct process *program)
{
    assert_status(program, 0);
    json_error_t error;
    json_t *dump =
        keep(json_loadb(program->out, program->out_size, JSON_REJECT_DUPLICATES, &error));
    cr_assert(json_is_array(dump), "%s in:\n%.2000s", error.text, program->out);
    json_t *thread;
    size_t i;
    json_array_foreach(dump, i, thread) check_thread(thread);
    return dump;
}

const char *text_at(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

json_t *dump_thread_named(json_t *dump, const char *name)
{
    json_t *thread;
    size_t i;
    json_array_foreach(dump, i, thread)
    {
        if (text_equal(text_at(thread, "thread_name"), name))
            return thread;
    }
    cr_assert_fail("no thread %s in %.4000s", name, json_dumps(dump, 0));
    return NULL;
}

const char *dump_stack(json_t *thread)
{
    const char *stack = "";
    json_t *frame;
    size_t i;
    json_array_foreach(json_object_get(thread, "frames"), i, frame) stack =
        textf("%s%s%s", text_at(frame, "name"), i ? ";" : "", stack);
    return stack;
}

/* Changes whenever a thread runs; 0 while one does. */
static uint64_t sleep_fingerprint(pid_t pid)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    uint64_t fingerprint = 1;
    array_each(tid, tids) {
        AUTO_FREE char *status = procfs_read(*tid, "status", 16 * KIB, NULL);
        const char *switches = status ? strstr(status, "voluntary_ctxt_switches") : NULL;
        if (!switches || !strstr(status, "State:\tS"))
            return 0;
        fingerprint += hash_bytes(switches, strlen(switches));
    }
    return fingerprint;
}

static bool has_slept_on(pid_t pid, uint64_t *fingerprint)
{
    uint64_t before = *fingerprint;
    *fingerprint = sleep_fingerprint(pid);
    return before != 0 && before == *fingerprint;
}

void wait_until_asleep(pid_t pid)
{
    uint64_t fingerprint = 0;
    wait_until(has_slept_on(pid, &fingerprint));
}
