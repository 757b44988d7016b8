/* Any bytes are a line table in each encoding, and machine code for each processor. */
#include "cpython/code.h"

#include "base/array.h"
#include "base/util.h"
#include "cpython/operands.h"
#include "fuzz/fuzz.h"

static void read_as_line_table(const uint8_t *data, size_t size)
{
    static const struct py_version versions[] = {{.major = 2, .minor = 7},
                                                 {.major = 3, .minor = 9},
                                                 {.major = 3, .minor = 10},
                                                 {.major = 3, .minor = 11}};
    struct py_code code = {.line_table = (uint8_t *)data, .line_table_size = size};
    code.first_line = size % 2 ? INT32_MAX : 1;
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        for (int64_t position = 0; position <= INT32_MAX; position = position * 32 + 31)
            expect(py_code_line(&code, &versions[i], position) <= INT32_MAX);
}

void fuzz_code(const uint8_t *data, size_t size)
{
    read_as_line_table(data, size);
    AUTO_ARRAY struct operand *operands = NULL;
    AUTO_ARRAY uint64_t *callees = NULL;
    struct extent function = {size % 2 ? UINT64_MAX - size : 4 * KIB, size};
    operands_scan_x86_64(data, function, &operands, &callees);
    operands_scan_aarch64(data, function, &operands, &callees);
}
