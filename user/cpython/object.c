/* Types and integers. */
#include "cpython/object.h"

#include "base/text.h"

#define TYPE_NAME_MAX 200
#define DIGITS_MAX 5 /* enough for 64 bits, even with 15 in each */

uint64_t py_type_of(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    return memory_word(memory, object + runtime->layout.walk.object_type);
}

uint64_t py_type_flags(const struct py_runtime *runtime, struct memory *memory, uint64_t type)
{
    return memory_word(memory, type + runtime->layout.type.flags);
}

char *py_type_name(const struct py_runtime *runtime, struct memory *memory, uint64_t type)
{
    uint64_t address = memory_word(memory, type + runtime->layout.type.name);
    char name[TYPE_NAME_MAX];
    size_t size = 0;
    while (size < sizeof(name) && memory_read(memory, address + size, &name[size], 1) && name[size])
        size++;
    return size > 0 ? utf8_clean(name, size) : NULL;
}

static void set_signed(struct py_integer *integer, int64_t value)
{
    integer->negative = value < 0;
    integer->magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Gives the number of digits, and sets the sign. From 3.12 the two share a tagged word. */
static uint64_t read_digit_count(const struct py_runtime *runtime, struct memory *memory,
                                 uint64_t object, struct py_integer *integer)
{
    uint64_t word = memory_word(memory, object + runtime->layout.walk.object_size);
    if (py_since(&runtime->version, 12)) {
        integer->negative = (word & 3) == 2;
        return word >> 3;
    }
    set_signed(integer, (int64_t)word);
    return integer->magnitude;
}

bool py_integer_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_integer *integer)
{
    const struct py_layout *layout = &runtime->layout;
    uint64_t type = py_type_of(runtime, memory, object);
    uint64_t flags = py_type_flags(runtime, memory, type);
    *integer = (struct py_integer){0};
    if (runtime->version.major == 2 && (flags & PY_TYPE_SMALL_INT)) {
        set_signed(integer, (int64_t)memory_word(memory, object + layout->object.payload));
        return true;
    }
    size_t digit_size = memory_word(memory, type + layout->type.item_size);
    if (!(flags & PY_TYPE_LONG) || (digit_size != 2 && digit_size != 4))
        return false;
    uint64_t count = read_digit_count(runtime, memory, object, integer);
    unsigned digit_bits = 15 * digit_size / 2;
    integer->magnitude = 0;
    integer->too_large = count > DIGITS_MAX;
    while (!integer->too_large && count-- > 0) {
        uint32_t digit = 0;
        if (!memory_read(memory, object + layout->object.long_digits + count * digit_size, &digit,
                         digit_size))
            return false;
        integer->too_large = integer->magnitude >> (64 - digit_bits) != 0;
        integer->magnitude = integer->magnitude << digit_bits | digit;
    }
    return true;
}
