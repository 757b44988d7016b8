/* How unlikely it is that sampling alone set two counts apart. */
#pragma once

#include <math.h>
#include <stddef.h>

#include "base/clock.h"
#include "profile/profile.h"

/* At most this often does sampling alone make a finding. */
#define FALSE_ALARM_CHANCE 0.01

static inline double surprise_of_side(double seen, double expected)
{
    return seen > 0 ? seen * log(seen / expected) : 0;
}

/* The log-likelihood ratio of a binomial split. By Chernoff's bound, chance exceeds a ratio of r
 * with a probability below 2 exp(-r). */
static inline double surprise(const double counts[2], const double exposures[2])
{
    double per_exposure = (counts[0] + counts[1]) / (exposures[0] + exposures[1]);
    return surprise_of_side(counts[0], per_exposure * exposures[0]) +
           surprise_of_side(counts[1], per_exposure * exposures[1]);
}

/* 0 unless it is a profile of tasks. A server keeps no count of them. */
static inline uint64_t sweeps_behind(const struct profile_info *info)
{
    return info->mode == PROFILE_TASKS ? info->sweeps ?: profile_info_length(info) / SECOND + 1 : 0;
}

/* How many independent looks each of a profile's `samples` is worth. The tasks in one sweep may all
 * wait for the same thing, so a sweep is one look. */
static inline double independence(const struct profile_info *info, uint64_t samples)
{
    uint64_t sweeps = sweeps_behind(info);
    return sweeps && sweeps < samples ? (double)sweeps / (double)samples : 1;
}

/* What makes a finding, among so many tests. */
static inline double surprise_threshold(size_t tests)
{
    return log(2 * (double)tests / FALSE_ALARM_CHANCE);
}
