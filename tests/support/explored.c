#include "support/explored.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "profile/labels.h"
#include "profile/names.h"
#include "servers/server.h"
#include "store/fleet.h"
#include "store/load.h"
#include "support/test.h"
#include "support/windows.h"

#define WINDOWS 8
#define ODD_SERVICE "a'); -- \\ é"
#define ODD_APP "\xff\n\"`?{a:String}"

static void add_sample(struct profile *window, unsigned host, unsigned number)
{
    static const char *const services[] = {"web", "db", ODD_SERVICE, ""};
    static const char *const apps[] = {"shop.wsgi", "", ODD_APP, "shop.wsgi", "shop.asgi"};
    static const char *const endpoints[] = {"GET /a", "", "GET /b\xfe\t"};
    static const char *const waits[] = {"[lock]", "[io: read x]", "[gil wait]", "[unheard of]"};
    bool is_wall = profile_info(window)->mode == PROFILE_WALL;
    const char *pairs[][2] = {
        {LABEL_HOST, textf("h%u", host)},
        {LABEL_SERVICE, services[(number + host) % 4]},
        {LABEL_APP, apps[number / 2 % 5]},
        {LABEL_ENDPOINT, endpoints[number % 3]},
        {LABEL_PID, textf("%u", 100 + number % 5)},
        {LABEL_THREAD_NAME, number % 7 ? "" : "worker"},
        {LABEL_STATE, thread_state_name(number % (is_wall ? THREAD_STATE_COUNT : 2))},
    };
    struct label labels[COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        labels[i] = (struct label){profile_intern_string(window, pairs[i][0]),
                                   profile_intern_string(window, pairs[i][1])};
    frame_id frames[] = {profile_intern_named_frame(window, FRAME_PYTHON, number % 2 ? "f" : "g"),
                         profile_intern_named_frame(window, FRAME_WAIT, waits[number / 7 % 4])};
    struct sample sample = {.count = 1 + number, .value = (1 + number) * 10000019};
    sample.stack = profile_intern_stack(window, frames, is_wall && number % 7 < 3 ? 2 : 1);
    sample_set_labels(&sample, window, labels, COUNT_OF(labels));
    profile_add(window, &sample);
}

/* One window is idle, and the last is on the next day. Ids alternate between two shards. */
const char *fleet_store(void)
{
    const char *store = scratch_path("fleet");
    for (unsigned i = 0; i < WINDOWS; i++) {
        uint64_t minute = i + 1 < WINDOWS ? i / 2 : 600;
        AUTO(profile_destroyp)
        struct profile *window = window_create(SOME_HOUR + minute * MINUTE + i * SECOND);
        profile_edit_info(window)->mode = i % 3 == 1 ? PROFILE_WALL : PROFILE_CPU;
        for (unsigned number = 0; i != 5 && number < 60 + i; number++)
            add_sample(window, i % 3, number);
        window_store(store, window);
    }
    const char **paths = window_paths(store);
    for (int i = 0; paths[i]; i++)
        rename(paths[i], textf("%.*s%d.pb.gz", (int)(strlen(paths[i]) - 7), paths[i], i));
    return store;
}

struct process *push_some(const char *store, const char *url, unsigned chosen)
{
    static int pushes;
    const char *part = scratch_path(textf("part%d", pushes++)), **paths = window_paths(store);
    cr_assert_eq(mkdir(part, 0700), 0);
    for (unsigned i = 0; paths[i]; i++)
        if (chosen >> i & 1)
            cr_assert_eq(link(paths[i], textf("%s/%s", part, text_base_name(paths[i]))), 0);
    return RUN_PYBPF("push", part, url);
}

struct question {
    struct condition where[3];
    const char *keys[3];
    time_kinds kinds;
    uint32_t max_groups;
    uint64_t since, until, step;
};

static const struct question questions[] = {
    {.max_groups = 50},
    {.keys = {LABEL_SERVICE, LABEL_HOST}, .max_groups = 3, .since = SOME_HOUR, .step = 2 * MINUTE},
    {{{LABEL_APP, ODD_APP, false}, {LABEL_APP, "", false}},
     {LABEL_SERVICE, LABEL_ENDPOINT, LABEL_APP},
     .max_groups = 20,
     .since = SOME_HOUR,
     .step = MINUTE},
    {{{LABEL_SERVICE, "web", false}, {LABEL_SERVICE, ODD_SERVICE, false}, {LABEL_HOST, "h2", true}},
     {LABEL_ENDPOINT, LABEL_STATE},
     .max_groups = 50,
     .since = SOME_HOUR + SECOND,
     .until = SOME_HOUR + 3 * MINUTE},
    {{{LABEL_ENDPOINT, "GET /a", true}, {LABEL_MODE, "wall", false}},
     {LABEL_SERVICE},
     1 << TIME_IO | 1 << TIME_WAITING | 1 << TIME_GIL,
     .max_groups = 2},
    {{{LABEL_HOST, "h1", false}, {LABEL_THREAD_NAME, "", false}},
     {LABEL_PID},
     1 << TIME_CPU | 1 << TIME_LOCK,
     .max_groups = 4},
};

static void put_sums(const struct fleet *fleet, const struct sums_query *query, FILE *out)
{
    struct error err;
    AUTO(sums_destroyp) struct sums *sums = sums_create(query);
    cr_assert(fleet_sum(fleet, sums, &err), "%s", err.cause);
    AUTO(sums_table_deinit) struct sums_table table = sums_tabulate(sums);
    cr_assert(table.rows && table.steps);
    array_each(row, table.rows) {
        const char *value = table.groups[row->group];
        for (size_t i = 0; value && i < array_length(query->keys); i++, value += strlen(value) + 1)
            fprintf(out, "'%s' ", value);
        fprintf(out, "%" PRIu64 " %s %s %" PRIu64 "\n", row->step, profile_mode_name(row->mode),
                time_kind_name(row->kind), row->nanoseconds);
    }
    array_each(step, table.steps)
        fprintf(out,
                "%" PRIu64 " %d: %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                step->step, step->mode, step->windows, step->hosts, step->recorded, step->lost,
                step->covered);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void put_sorted(const char **lines, FILE *out)
{
    array_sort(lines, compare_lines);
    array_each(line, lines)
        fprintf(out, "%s\n", *line);
}

static void put_keys(const struct fleet *fleet, const struct selection *selection, FILE *out)
{
    struct error err;
    AUTO(interner_free) struct interner keys = {0};
    cr_assert(fleet_list_keys(fleet, selection, &keys, &err), "%s", err.cause);
    AUTO_ARRAY const char **lines = NULL;
    array_each(key, keys.items)
        array_push(lines, key->data);
    put_sorted(lines, out);
}

static void put_flame_graph(const struct fleet *fleet, const struct selection *selection, FILE *out)
{
    struct error err;
    AUTO(profile_destroyp)
    struct profile *profile = load_profiles(fleet->locations, 1, selection, NULL, &err);
    cr_assert(profile, "%s", err.cause);
    AUTO(map_free) struct map values = {0};
    each_total(total, profile)
        map_add(&values, total->stack, total->value);
    AUTO_ARRAY const char **lines = NULL;
    for (size_t i = 0; i < map_length(&values); i++) {
        struct stack stack = profile_stack(profile, values.entries[i].key);
        const char *line = textf("%" PRIu64, values.entries[i].value);
        for (size_t depth = 0; depth < stack.depth; depth++)
            line =
                textf("%s;%s", line,
                      profile_string(profile, profile_frame(profile, stack.frames[depth])->name));
        array_push(lines, line);
    }
    put_sorted(lines, out);
    const struct profile_info *info = profile_info(profile);
    fprintf(out, "%" PRIu64 " ticks, %" PRIu64 " recorded, %" PRIu64 " lost\n",
            profile_ticks(profile), info->recorded, losses_lost(&info->losses));
}

static const char *answer(const char *location, const struct question *question)
{
    AUTO_ARRAY const char **locations = NULL;
    AUTO_ARRAY const char **keys = NULL;
    AUTO_ARRAY struct condition *where = NULL;
    array_push(locations, location);
    for (size_t i = 0; i < COUNT_OF(question->keys) && question->keys[i]; i++)
        array_push(keys, question->keys[i]);
    for (size_t i = 0; i < COUNT_OF(question->where) && question->where[i].key; i++)
        array_push(where, question->where[i]);
    struct fleet fleet = {.locations = locations};
    struct selection selection = {question->since, question->until, where, question->kinds,
                                  .remote = &server_remote};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    put_sums(&fleet, &(struct sums_query){&selection, question->step, keys, question->max_groups},
             out);
    put_keys(&fleet, &selection, out);
    struct arrivals arrivals = {0};
    cr_assert(fleet_find_arrivals(&fleet, &selection, &arrivals, &(struct error){0}));
    fprintf(out, "%" PRIu64 " to %" PRIu64 "\n", arrivals.starts.first, arrivals.starts.last);
    array_push(where, (struct condition){LABEL_MODE, question->kinds ? "wall" : "cpu", false});
    selection.where = where;
    selection.group_by = keys;
    put_flame_graph(&fleet, &selection, out);
    return keep(text_buffer_close(&buffer));
}

void assert_explored_alike(const char *store, const char *url)
{
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        assert_text(answer(url, &questions[i]), answer(store, &questions[i]));
}
