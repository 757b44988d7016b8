/* Pieces of SQL. Hex digits are all that a key or a value ever adds to a statement. */
#pragma once

#include <stdio.h>

#include "store/selection.h"

/* Writes the expression for a label's value in some table. */
typedef void value_speller(const char *key, FILE *sql);

void sql_put_literal(const char *text, FILE *sql);
/* For a table that has every label in `label_keys` and `label_values`. */
value_speller sql_put_label_value;
/* " AND (...)" for each of the array `where`. */
void sql_put_conditions(const struct condition *where, value_speller *put_value, FILE *sql);
/* That the column `day` is of a window that starts then. */
void sql_put_days(struct lifetime starts, FILE *sql);
/* A set, to follow IN. */
void sql_put_ids(const uint64_t *ids, size_t count, FILE *sql);

/* New strings, to follow WHERE. The second adds conditions to the first, and leaves out the windows
 * in the array `counted`. */
char *sql_spell_period(const struct selection *selection, const char *column);
char *sql_spell_filter(const struct condition *where, const char *period, const uint64_t *counted);
