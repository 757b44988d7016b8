/* But for the last few functions, this runs in a query's own process (web/queries.h). */
#include "run/explore.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "run/explore_json.h"
#include "run/explore_request.h"
#include "run/source_files.h"
#include "store/dates.h"

#define SUMMARIES_BYTES (256 * MIB)
#define TEXTS_BYTES (64 * MIB)
/* Beside the profiles of a query: a server's answer, a window being read, and the reply. */
#define SPARE_MEMORY (512 * MIB)
/* A table that is too small for the queries at hand is better kept full than filled again. */
#define RENEWAL_INTERVAL (600 * SECOND)
#define MOST_WARNINGS 10
#define MOST_CREDENTIALS_BYTES (64 * KIB)

struct answer {
    struct explorer *explorer;
    struct explore_request request;
    struct selection *selection; /* the request's AFTER */
    struct json json;
    char **warnings; /* array */
    uint64_t unlisted_warnings;
};

static bool answer_arrivals(struct answer *answer, struct error *err)
{
    struct arrivals arrivals = {0};
    if (!fleet_find_arrivals(&answer->explorer->fleet, answer->selection, &arrivals, err))
        return false;
    explore_put_arrivals(&answer->json, &arrivals, &answer->explorer->bounds);
    return true;
}

static bool answer_sums(struct answer *answer, struct error *err)
{
    const struct explore_request *request = &answer->request;
    struct sums_query query = {answer->selection, request->step, request->by, request->limit};
    AUTO(sums_destroyp) struct sums *sums = sums_create(&query);
    if (!fleet_sum(&answer->explorer->fleet, sums, err))
        return false;
    explore_put_sums(&answer->json, sums);
    return true;
}

static bool answer_labels(struct answer *answer, struct error *err)
{
    AUTO(interner_free) struct interner keys = {0};
    if (!fleet_list_keys(&answer->explorer->fleet, answer->selection, &keys, err))
        return false;
    explore_put_keys(&answer->json, &keys);
    return true;
}

static bool answer_incidents(struct answer *answer, struct error *err)
{
    AUTO(stored_deinit) struct stored stored = {0};
    array_free(answer->selection->group_by);
    answer->selection->incidents = LIST_INCIDENTS;
    answer->selection->may_lack_incidents = true;
    if (!stored_load(&stored, answer->explorer->fleet.locations, answer->selection, err))
        return false;
    explore_put_incidents(&answer->json, &stored);
    return true;
}

static void put_encoded(struct answer *answer, uint8_t *bytes)
{
    fwrite(bytes, 1, array_length(bytes), answer->json.out);
    array_free(bytes);
}

/* A profile that was summed without its labels cannot tell. */
static bool selects_this_host(const struct answer *answer)
{
    struct utsname host = {0};
    uname(&host);
    AUTO_ARRAY struct condition *here = NULL;
    array_push(here, (struct condition){LABEL_HOST, host.nodename, false});
    struct selection selection = *answer->selection;
    AUTO_ARRAY struct condition *where = conditions_intersect(selection.where, here);
    selection.where = where;
    AUTO(interner_free) struct interner keys = {0};
    return !fleet_list_keys(&answer->explorer->fleet, &selection, &keys, &(struct error){0}) ||
           interner_count(&keys);
}

static uint64_t key_of_path(const char *path)
{
    return hash_bytes(path, strlen(path));
}

/* Leaves the texts with the server, which sends them one by one. False if it has no room. */
static bool share_texts(struct shared_table *table, const struct source_text *sources)
{
    array_each(source, sources) {
        uint64_t key = key_of_path(source->path);
        if (source->text && !text_equal(shared_table_get(table, key) ?: "", source->text) &&
            !shared_table_put(table, key, source->text, strlen(source->text) + 1))
            return false;
    }
    return true;
}

static bool answer_flame_graph(struct answer *answer, struct error *err)
{
    struct selection *selection = answer->selection;
    selection->keep_labels = selection->keep_times = answer->request.wants_detail;
    selection->incidents = KEEP_INCIDENTS;
    AUTO(stored_deinit) struct stored stored = {0};
    if (!stored_load(&stored, answer->explorer->fleet.locations, selection, err))
        return false;
    AUTO_WINDOWS struct window *windows = windows_cut(stored.profile, stored.coverage.windows, err);
    if (!windows)
        return false;
    AUTO(source_files_deinit) struct source_files files = {0};
    files.is_of_this_host = source_files_may_read_stored() && selects_this_host(answer);
    struct viewer_data data = source_files_view_stored(&files, stored.profile);
    data.windows = windows;
    data.presence = selection->keep_times ? &stored.coverage.presence : NULL;
    data.sends_texts_apart = share_texts(answer->explorer->texts, files.texts);
    put_encoded(answer, viewer_encode(&data));
    return true;
}

/* A new string: what tells it from the other side. */
static char *name_side(const struct explore_request *request, enum side side)
{
    const struct selection *its = &request->selections[side], *other = &request->selections[!side];
    char since[DATE_TEXT_SIZE], until[DATE_TEXT_SIZE];
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    array_each(condition, side == BEFORE ? request->base.where : request->asked.where) {
        AUTO_FREE char *text = condition_spell(condition);
        if (conditions_name(request->base.where, condition->key))
            fprintf(out, "%s%s", ftell(out) ? ", " : "", text);
    }
    if (its->since != other->since || its->until != other->until)
        fprintf(out, "%s%s to %s", ftell(out) ? ", " : "",
                its->since ? date_format(its->since, since) : "the start",
                its->until ? date_format(its->until, until) : "now");
    if (!ftell(out))
        fputs(side == BEFORE ? "before" : "after", out);
    return text_buffer_close(&buffer);
}

static bool answer_comparison(struct answer *answer, struct error *err)
{
    const struct explore_request *request = &answer->request;
    struct sides_config config = {.common_locations = answer->explorer->fleet.locations,
                                  .per = request->per,
                                  .by_share = request->by_share};
    for (int side = BEFORE; side < SIDES; side++) {
        config.selections[side] = request->selections[side];
        config.selections[side].keep_runs = runs_kept_for(request->per);
    }
    if (sides_are_same(&config))
        return error_set(err, "both sides are the same samples");
    AUTO(sides_deinit) struct sides sides = {.config = &config};
    if (!sides_load(&sides, err))
        return false;
    AUTO_FREE char *before = name_side(request, BEFORE);
    AUTO_FREE char *after = name_side(request, AFTER);
    struct compare_options how = {sides.per, config.by_share, .names = {before, after}};
    struct match_input input = sides_for_matching(&sides);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &input, &how);
    put_encoded(answer,
                viewer_encode_comparison(&comparison, answer->warnings ? *answer->warnings : NULL));
    return true;
}

static bool answer_profile(struct answer *answer, struct error *err)
{
    return explore_request_compares(&answer->request) ? answer_comparison(answer, err)
                                                      : answer_flame_graph(answer, err);
}

static const struct query_route {
    const char *name;
    enum explore_route id;
    enum reply_kind reply;
    bool (*answer)(struct answer *answer, struct error *err);
} routes[] = {
    {"arrivals", ROUTE_ARRIVALS, REPLY_JSON, answer_arrivals},
    {"sums", ROUTE_SUMS, REPLY_JSON, answer_sums},
    {"labels", ROUTE_LABELS, REPLY_JSON, answer_labels},
    {"incidents", ROUTE_INCIDENTS, REPLY_JSON, answer_incidents},
    {"profile", ROUTE_PROFILE, REPLY_PROFILE, answer_profile},
};

static const struct query_route *route_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (text_equal(routes[i].name, name))
            return &routes[i];
    return NULL;
}

static void keep_warning(void *context, const char *line)
{
    struct answer *answer = context;
    if (array_length(answer->warnings) < MOST_WARNINGS)
        array_push(answer->warnings, utf8_clean(line, strlen(line)));
    else
        answer->unlisted_warnings++;
}

static bool answer_in_json(struct answer *answer, const struct query_route *route,
                           struct error *err)
{
    json_begin_object(&answer->json, NULL);
    if (!route->answer(answer, err))
        return false;
    if (answer->unlisted_warnings)
        array_push(answer->warnings,
                   xasprintf("and %s more", spell_count(answer->unlisted_warnings).text));
    explore_put_texts(&answer->json, "warnings", (const char *const *)answer->warnings);
    json_end(&answer->json);
    return true;
}

static void answer_deinit(struct answer *answer)
{
    log_divert_warnings(NULL, NULL);
    explore_request_deinit(&answer->request);
    strings_free(&answer->warnings);
}

static enum reply_kind answer_query(struct query_handler *handler, const char *name,
                                    const struct parameter *parameters, FILE *out,
                                    struct error *err)
{
    const struct query_route *route = route_named(name);
    AUTO(answer_deinit)
    struct answer answer = {CONTAINER_OF(handler, struct explorer, handler),
                            .selection = &answer.request.selections[AFTER],
                            .json = {.out = out, .compact = true}};
    if (!explore_request_parse(&answer.request, route->id, parameters, &answer.explorer->bounds,
                               err))
        return REPLY_MISUSED;
    log_divert_warnings(keep_warning, &answer);
    bool answered = route->reply == REPLY_JSON ? answer_in_json(&answer, route, err)
                                               : route->answer(&answer, err);
    return answered ? route->reply : REPLY_FAILED;
}

static bool knows_route(const char *name)
{
    return route_named(name);
}

static const char *find_source(struct query_handler *handler, const char *path)
{
    return shared_table_get(CONTAINER_OF(handler, struct explorer, handler)->texts,
                            key_of_path(path));
}

/* Queries that are running keep the old one. */
static void renew_if_full(struct shared_table **table, size_t size)
{
    if (!shared_table_is_full(*table))
        return;
    shared_table_destroy(*table);
    *table = shared_table_create(size);
}

static void renew_tables(struct query_handler *handler)
{
    struct explorer *explorer = CONTAINER_OF(handler, struct explorer, handler);
    if (clock_now() < explorer->next_renewal)
        return;
    explorer->next_renewal = clock_now() + RENEWAL_INTERVAL;
    renew_if_full(&explorer->fleet.summaries, SUMMARIES_BYTES);
    renew_if_full(&explorer->texts, TEXTS_BYTES);
}

/* Each query reads the credentials, and has none of our descriptors. That will not do for a pipe,
 * as from `--credentials <(...)`. */
static bool keep_credentials(struct explorer *explorer, struct error *err)
{
    const char *path = explorer->bounds.credentials;
    struct stat status;
    if (!path || stat(path, &status) < 0 ||
        (S_ISREG(status.st_mode) && !text_starts_with(path, "/dev/fd/")))
        return true;
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *text = xcalloc(MOST_CREDENTIALS_BYTES, 1);
    AUTO_FREE char *self = realpath("/proc/self", NULL);
    size_t size = file ? fread(text, 1, MOST_CREDENTIALS_BYTES, file) : 0;
    int fd = explorer->credentials_copy = memfd_create("pybpf", MFD_CLOEXEC);
    if (!file || !self || fd < 0 || fchmod(fd, 0600) < 0 || write(fd, text, size) != (ssize_t)size)
        return error_set_errno(err, errno, "cannot read the credentials in %s", path);
    explorer->bounds.credentials = explorer->credentials = xasprintf("%s/fd/%d", self, fd);
    return true;
}

bool explorer_init(struct explorer *explorer, const char *const *locations,
                   const struct selection *bounds, struct error *err)
{
    uint64_t profile_limit = MIN(bounds->max_memory ?: DEFAULT_MAX_MEMORY, INT64_MAX / SIDES);
    *explorer = (struct explorer){
        .handler = {knows_route, renew_tables, answer_query, find_source,
                    .max_memory = SIDES * profile_limit + SPARE_MEMORY},
        .fleet.locations = locations,
        .bounds = *bounds,
        .credentials_copy = -1,
    };
    signal(SIGCHLD, SIG_DFL); /* were it ignored, a child's id would be free before we knew */
    return keep_credentials(explorer, err) &&
           fleet_find_arrivals(&explorer->fleet, &explorer->bounds, &(struct arrivals){0}, err);
}

void explorer_deinit(struct explorer *explorer)
{
    shared_table_destroy(explorer->fleet.summaries);
    shared_table_destroy(explorer->texts);
    free(explorer->credentials);
    cleanup_close(&explorer->credentials_copy);
}
