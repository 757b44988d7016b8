#include "unwind/task_names.h"

#include "support/test.h"

Test(task_names, only_a_serial_number_makes_a_default_name)
{
    for (const char *const *name = ARGS("Task-1", "Task-812", ""); *name; name++)
        cr_assert(task_name_is_default(*name, strlen(*name)), "%s", *name);
    for (const char *const *name = ARGS("Task-", "Task-8a", "task-8", "My Task-8"); *name; name++)
        cr_assert_not(task_name_is_default(*name, strlen(*name)), "%s", *name);
}

Test(task_names, numbers_and_ids_are_no_part_of_a_series)
{
    static const char *const cases[][2] = {
        {"worker-17", "worker-*"},
        {"worker17 of 20", "worker* of *"},
        {"request-deadbeef-cafe-4bad-face-0123456789ab/read", "request-*/read"},
        {"<Peer at 0x7f3a9c>", "<Peer at *>"},
        {"job:01ARZ3NDEKTSV4RRFFQ69G5FAV", "job:*"},
        {"10.0.0.1:443", "*.*.*.*:*"},
        {"facade ☃", "facade ☃"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct task_name name = task_name_cut(cases[i][0]), series = task_name_series(&name);
        cr_assert_str_eq(series.text, cases[i][1]);
    }
}

Test(task_names, a_long_name_is_cut_between_characters)
{
    struct task_name cut = task_name_cut(textf("%*s☃", TASK_NAME_MOST - 1, ""));
    cr_assert_str_eq(cut.text, textf("%*s...", TASK_NAME_MOST - 1, ""));
}
