/* From a symbol to the name that its programmer wrote. */
#pragma once

#define FUNCTION_NAME_MAX 1024

/* Demangles C++ and Rust, without parameters, and drops symbol versions and the suffixes of a
 * compiler's clones, such as ".cold". A longer name is cut, and ends in "...". */
void demangle(const char *symbol, char name[FUNCTION_NAME_MAX]);
