#include "base/shared_table.h"

#include <sys/wait.h>

#include "support/test.h"

Test(shared_table, keeps_what_a_child_put_until_it_is_full)
{
    struct shared_table *table = shared_table_create(64 * KIB);
    pid_t child = fork();
    if (child == 0)
        _exit(!shared_table_put(table, 0, "old", 4) || !shared_table_put(table, 0, "new", 4));
    cr_assert_eq(waitpid(child, NULL, 0), child);
    cr_assert_str_eq(shared_table_get(table, 0), "new");

    uint64_t key = 1;
    while (shared_table_put(table, key, &key, sizeof(key)))
        key++;
    cr_assert(key > 100 && shared_table_is_full(table));
    cr_assert_null(shared_table_get(table, key));
    while (--key)
        cr_assert_eq(*(const uint64_t *)shared_table_get(table, key), key);
    shared_table_destroy(table);
}
