#include "support/made_incidents.h"

#include "support/test.h"

static labels_id one_label(struct profile *window, const char *key, const char *value)
{
    struct label label = {profile_intern_string(window, key), profile_intern_string(window, value)};
    return profile_intern_labels(window, &label, 1);
}

static void add(struct profile *window, struct incident incident, const char *host,
                const char *stack)
{
    struct origin origin = {.pid = 7, .labels = one_label(window, "host", host)};
    incident.origin = profile_intern_origin(window, &origin);
    array_push(incident.threads,
               (struct incident_thread){7, 8, profile_intern_string(window, "worker"),
                                        made_stack(window, stack),
                                        .labels = one_label(window, "endpoint", "/pay"),
                                        .is_culprit = incident.kind == INCIDENT_DEATH});
    incident_log_add(profile_edit_incidents(window), incident);
}

void made_death(struct profile *window, uint64_t time, const char *host)
{
    struct death death = {SIGKILL, NO_EXIT_CODE, .sender = 6,
                          .sender_name = profile_intern_string(window, HOSTILE_NAME)};
    add(window, (struct incident){INCIDENT_DEATH, .time_unix = time, .death = death}, host,
        "main:1 pay:2");
}

void made_stall(struct profile *window, uint64_t time, struct stall stall, const char *stack)
{
    add(window, (struct incident){INCIDENT_STALL, .time_unix = time, .stall = stall}, "a", stack);
}

void store_and_destroy(const char *store, struct profile *window)
{
    window_store(store, window);
    profile_destroy(window);
}

const char *store_with_incidents(void)
{
    const char *store = scratch_path("store");
    const uint64_t second = SOME_HOUR + MINUTE, third = second + MINUTE;
    ADD_WINDOW(store, SOME_HOUR, "main (a.py:1) 5");
    struct profile *window = window_create(second);
    made_add(window, made_stack(window, "main:1"), 0, THREAD_RUNNING, 0, 3);
    made_death(window, second + 10 * SECOND, "a");
    made_stall(window, third - SECOND, (struct stall){SECOND, STALL_BLOCKING, .is_ongoing = true},
               "main:1 wait:9");
    store_and_destroy(store, window);
    window = window_create(third);
    made_stall(window, third - SECOND, (struct stall){3 * SECOND, .cause = STALL_BLOCKING},
               "main:1 wait:9");
    made_death(window, third + 10 * SECOND, "b");
    profile_edit_incidents(window)->left_out[INCIDENT_STALL] = 4;
    store_and_destroy(store, window);
    return store;
}

void assert_selects_incidents(const char *source)
{
    cr_assert_eq(count_listed(source), 3);
    cr_assert_eq(count_listed(source, "--where", "kind=death"), 2);
    cr_assert_eq(count_listed(source, "--where", "kind=death", "--where", "host!=b"), 1);
    assert_contains(LIST(source, "--limit", "1"), "\"host\": \"b\"");
    /* By their own time, not their windows'. */
    const char *between =
        LIST(source, "--since", "2026-03-14T15:01:30Z", "--until", "2026-03-14T15:02:05Z");
    cr_assert_eq(count_occurrences(between, "\n"), 1);
    assert_contains(between, "\"seconds\": 3.000000, \"ongoing\": false, \"cause\": \"blocking\"");
}
