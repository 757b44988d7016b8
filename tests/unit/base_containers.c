/* Arrays, maps, the interner and the byte cursor. */
#include "base/cursor.h"
#include "base/interner.h"
#include "base/map.h"
#include "support/test.h"

#define KEYS 512

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

Test(base_array, an_empty_array_can_be_sorted_cleared_and_walked)
{
    AUTO_ARRAY int *numbers = NULL;
    array_sort(numbers, compare_ints);
    array_clear(numbers);
    array_each(number, numbers)
        cr_assert_fail("found %d", *number);
    cr_assert_eq(array_length(numbers), 0);
}

Test(base_array, keeps_its_elements_as_it_grows)
{
    AUTO_ARRAY int *numbers = NULL;
    for (int i = 1000; i-- > 0;)
        array_push(numbers, i);
    array_sort(numbers, compare_ints);
    int expected = 0;
    array_each(number, numbers)
        expected += *number == expected;
    cr_assert_eq(expected, 1000);
}

Test(base_map, agrees_with_a_plain_table_over_random_operations)
{
    struct map map = {0};
    uint64_t table[KEYS] = {0};
    size_t length = 0;
    srandom(1);
    for (uint64_t step = 1; step < 50000; step++) {
        size_t slot = random() % KEYS;
        uint64_t key = (uint64_t)slot << 55; /* zero and the top bit are keys too */
        const uint64_t *found = map_find(&map, key);
        if ((found ? *found : 0) != table[slot] || map_length(&map) != length)
            cr_assert_fail("step %lu", step);
        length -= table[slot] != 0;
        table[slot] = random() % 3 ? step : 0;
        length += table[slot] != 0;
        if (table[slot])
            map_put(&map, key, step);
        else
            map_remove(&map, key);
    }
    map_free(&map);
    cr_assert(map_length(&map) == 0 && !map_find(&map, 0));
}

Test(base_interner, numbers_distinct_strings_in_order_and_never_moves_them)
{
    static const char zeros[20000];
    struct interner interner = {0};
    cr_assert_eq(interner_add(&interner, "first", 5), 0);
    const void *first = interner_get(&interner, 0).data;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < 200; i++) {
            uint32_t id = interner_add(&interner, zeros, i * 99);
            struct interned item = interner_get(&interner, id);
            cr_assert(id == i + 1 && item.size == i * 99 && (uintptr_t)item.data % 8 == 0);
        }
    }
    cr_assert_eq(interner_count(&interner), 201);
    cr_assert_eq(interner_get(&interner, 0).data, first);
    cr_assert_str_eq(first, "first");

    uint32_t id = 1;
    cr_assert(interner_find(&interner, "first", 5, &id) && id == 0);
    cr_assert_not(interner_find(&interner, "firs", 4, &id));
    interner_free(&interner);
}

Test(base_cursor, reads_little_endian_numbers)
{
    struct cursor cursor = cursor_over("\1\2\3\4\5\6\7\1\0\0\0\0\0\0\x80", 15);
    cr_assert_eq(cursor_u8(&cursor), 1);
    cr_assert_eq(cursor_u16(&cursor), 0x0302);
    cr_assert_eq(cursor_u32(&cursor), 0x07060504);
    cr_assert_eq(cursor_u64(&cursor), 0x8000000000000001);
    cr_assert(!cursor.failed && cursor_left(&cursor) == 0);
}

Test(base_cursor, a_read_past_the_end_fails_all_later_ones)
{
    struct cursor cursor = cursor_over("\1\2\3", 3);
    cr_assert_eq(cursor_u32(&cursor), 0);
    cr_assert_eq(cursor_u8(&cursor), 0);
    cr_assert(cursor.failed);

    cursor = cursor_over(NULL, 0);
    cr_assert_null(cursor_take(&cursor, SIZE_MAX));
    cr_assert(cursor.failed);
}
