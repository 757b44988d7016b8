/* Everything that a test needs. These helpers fail the test instead of returning errors, and what
 * they return, start or create lasts until the test ends, however it ends: free nothing. */
#pragma once

#include <criterion/criterion.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "support/check.h"
#include "support/files.h"
#include "support/folded.h"
#include "support/namespace.h"
#include "support/process.h"
#include "support/pybpf.h"
#include "support/python.h"
