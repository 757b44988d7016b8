/* Finders for the locks that are not Python objects. */
#pragma once

#include "dump/holders_search.h"

#define LOCK_KIND_GIL "GIL"
#define LOCK_KIND_MUTEX "mutex"

lock_finder find_gil_holder;
lock_finder find_mutex_holder;
lock_finder find_file_lock_holder;
