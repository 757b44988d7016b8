/* Places in a profile's tables. */
#pragma once

#include <stdint.h>

typedef uint32_t string_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t labels_id;
typedef uint32_t origin_id;
