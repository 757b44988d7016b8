/* `dump -l` shows one level of an instance's attributes. */
#include "support/dump.h"
#include "support/pattern.h"

#define DUMPS 10

/* As "variable: name=repr name=repr\n", for each variable that has attributes. */
static const char *list_attributes(json_t *dump)
{
    const char *text = "";
    json_t *frame, *local, *attribute;
    size_t i, j, k;
    json_array_foreach(json_object_get(json_array_get(dump, 0), "frames"), i, frame)
    {
        json_array_foreach(json_object_get(frame, "locals"), j, local)
        {
            json_t *attributes = json_object_get(local, "attributes");
            if (!attributes)
                continue;
            text = textf("%s%s:", text, text_at(local, "name"));
            json_array_foreach(attributes, k, attribute) text =
                textf("%s %s=%s", text, text_at(attribute, "name"), text_at(attribute, "repr"));
            text = textf("%s\n", text);
        }
    }
    return text;
}

TestEachPython(dump_instances, a_sleeper_has_slots_and_attributes)
{
    struct process *target = START_TARGET(python, "instances.py");
    wait_until_asleep(target->pid);
    const char *text = list_attributes(DUMP("-l", "-p", target->pid_text));
    assert_pattern(text, "^plain: (owner=\"alice\" amount=7|amount=7 owner=\"alice\")\n");
    cr_assert_eq(count_occurrences(text, "plain:"), 1);
    assert_pattern(text, "\nsibling:( amount=\\[1, 2\\]| peer=<Plain at 0x[0-9a-f]+>){2}\n");
    assert_pattern(text, "\nreplaced:( new=1| a.\\[b=5){2}\n");
    assert_contains(text, "\nboth: first=1 second=\"two\" third=3.5\n");
    assert_contains(text, "\ntable: note=None\n");
    assert_pattern(text, "\nwide:( [a-z0-9]+=[0-9]+){64} \\.\\.\\.=\\.\\.\\.\n");
    assert_lacks(text, "module:");
    assert_lacks(text, "kind:");
}

Test(dump_instances, text_has_them_below_their_variable_but_not_as_py_spy)
{
    struct process *target = START_TARGET(python_default(), "instances.py");
    wait_until_asleep(target->pid);
    const char *text = RUN_PYBPF("dump", "-l", "-p", target->pid_text)->out;
    assert_pattern(text, "\n {12}plain: <Plain at 0x[0-9a-f]+>\n {16}owner: \"alice\"\n");
    assert_contains(text, " a\\x1b[b: 5\n");
    text = RUN_SCRIPT("py-spy dump -l -p %d", target->pid)->out;
    assert_contains(text, "plain: <Plain at");
    assert_lacks(text, "alice");
}

static void assert_true_attributes(const struct python *python, const char *sampler)
{
    struct process *target = START_TARGET(python, "instances.py", "busy");
    const char *text = "";
    for (int i = 0; i < DUMPS; i++)
        text = textf("%s%s", text, list_attributes(DUMP("-l", sampler, "-p", target->pid_text)));
    cr_assert_eq(count_occurrences(text, " owner=\"bank\""), DUMPS, "%s", text);
    /* Without a GIL, each new instance has a new address, which no tick can be asked for. */
    if (!python->free_threaded)
        assert_pattern(text, "credit:[^\n]*amount=100.5|debit:[^\n]*amount=-7.25");
    cr_assert(!pattern_matches(text, "credit:[^\n]*(hunter|-7)|debit:[^\n]*(alice|100)"), "%s",
              text);
}

TestFrameDesigns(dump_instances, a_tick_gives_those_of_its_own_moment)
{
    assert_true_attributes(python, "--sampler=bpf");
}

Test(dump_instances, a_stop_gives_those_of_its_own_moment)
{
    assert_true_attributes(python_default(), "--blocking");
}
