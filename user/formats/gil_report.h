/* The report of `pybpf gil`, for people and for programs. */
#pragma once

#include <stdio.h>

#include "analysis/gil_findings.h"

void write_gil_text(const struct gil_findings *findings, FILE *out);
void write_gil_json(const struct gil_findings *findings, FILE *out);
