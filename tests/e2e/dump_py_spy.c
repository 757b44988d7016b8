/* `pybpf dump` beside the real py-spy, on targets that sleep. */
#include "support/dump.h"

/* Each of their keys must be ours too, in the same order and with the same value. */
static void assert_includes(json_t *ours, json_t *theirs, const char *where)
{
    const char *key;
    json_t *value;
    size_t i;
    if (json_is_array(theirs)) {
        cr_assert_eq(json_array_size(ours), json_array_size(theirs), "%s", where);
        json_array_foreach(theirs, i, value)
            assert_includes(json_array_get(ours, i), value, textf("%s[%zu]", where, i));
    } else if (json_is_object(theirs)) {
        void *our_key = json_object_iter(ours);
        json_object_foreach(theirs, key, value)
        {
            cr_assert_str_eq(json_object_iter_key(our_key), key);
            assert_includes(json_object_get(ours, key), value, textf("%s.%s", where, key));
            our_key = json_object_iter_next(ours, our_key);
        }
    } else if (!json_equal(ours, theirs)) {
        cr_assert_fail("%s is %s, not %s", where, json_dumps(ours, JSON_ENCODE_ANY),
                       json_dumps(theirs, JSON_ENCODE_ANY));
    }
}

static void compare(const struct process *target, const char *flag)
{
    const char *link = scratch_path("py-spy");
    cr_assert(file_exists(link) || symlink(pybpf_path(), link) == 0);
    const char *real = require_tool("py-spy");
    wait_until_asleep(target->pid);
    const char *our_text = RUN(link, "dump", "-p", target->pid_text, flag)->out;
    json_t *ours = DUMP("-p", target->pid_text, flag);
    const char *their_text = RUN(real, "dump", "-p", target->pid_text, flag)->out;
    cr_assert(text_equal(our_text, their_text), "ours:\n%s\ntheirs:\n%s", our_text, their_text);
    wait_until_asleep(target->pid);
    assert_includes(ours, dump_parse(RUN(real, "dump", "-jp", target->pid_text, flag)), "");
}

static void compare_on(const char *name)
{
    const struct python *python = python_require(name);
    /* From 3.14 on, py-spy finds no names of threads. */
    if (python->version < 314) {
        compare(START_TARGET(python, "named_threads.py"), NULL);
        compare(START_TARGET(python, "variables.py"), "--full-filenames");
    }
    const char *script =
        scratch_write("script.py", "import os\n"
                                   "def f(a, b='text', *c, d=None):\n"
                                   "    e = [1.0, 0.5, -3, True, {'k': (1, 2)}, (1,), os]\n"
                                   "    long, many = 'x' * 999, list(range(999))\n"
                                   "    os.write(1, b'ready'); os.read(0, 1)\n"
                                   "list(map(f, [1]))");
    struct process *target = START(python->path, script);
    process_wait_for(target, "ready");
    compare(target, "-l");
}

Test(dump_py_spy, agrees_on_3_9)
{
    compare_on("3.9");
}

Test(dump_py_spy, agrees_on_3_11)
{
    compare_on("3.11");
}

Test(dump_py_spy, agrees_on_3_12)
{
    compare_on("3.12");
}

Test(dump_py_spy, agrees_on_3_13)
{
    compare_on("3.13");
}

Test(dump_py_spy, agrees_on_3_14)
{
    compare_on("3.14");
}
