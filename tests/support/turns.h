/* Which tests may run at the same time, also across several runs of one checkout. A turn lasts
 * until the test ends. */
#pragma once

/* Waits until no test runs alone. Starting a process does this. */
void turn_share(void);
/* Also waits until no other test has timers at a high rate. */
void turn_share_with_fast_timers(void);
/* Waits until the tests that are under way have ended, and holds back the rest. */
void turn_alone(void);
