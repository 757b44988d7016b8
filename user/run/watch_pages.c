#include "run/watch_pages.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quiet_thread.h"
#include "formats/incident_text.h"
#include "profile/excerpt.h"
#include "run/caller.h"
#include "web/viewer.h"

#define WINDOWS_ON_STRIP 120
#define SHORTEST_WINDOW (100 * MILLISECOND)
#define LONGEST_WINDOW SECOND
#define MOST_WINDOWS 600
#define MOST_SUMS 400000
/* An incident may be this old when it is reported, as a deadlock is. */
#define REPORTING_DELAY (15 * SECOND)
/* For others that die or stall in the same moment. */
#define GATHERING (100 * MILLISECOND)
#define MOST_PIDS 1000
#define STACK_SIZE (8 * MIB)

/* Repeats draw on the bucket of their kind too, but leave half of it to what is new. */
#define PAGE_INTERVAL (300 * SECOND)
#define PAGES_OF_KIND ((struct bucket_rate){20, PAGE_INTERVAL})
#define REPEATS_OF_KIND ((struct bucket_rate){10, PAGE_INTERVAL})
#define PAGES_OF_GROUP ((struct bucket_rate){5, 3600 * SECOND})

struct page_plan {
    uint64_t number; /* 0 while none is planned */
    uint64_t due;
    uint64_t since;
    uint32_t *pids; /* array */
    bool is_demanded;
    char *name, *title;
};

struct page_job {
    struct finished_page page;
    char *directory, *name;
    struct excerpt excerpt;
    int wake;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    uint64_t bytes;
    struct error err;
};

struct loss_mark {
    uint64_t time;        /* the end of a window in which some were lost */
    struct losses losses; /* in it */
};

struct watch_pages {
    const struct watch_config *config;
    struct rotation *rotation;
    bool is_wide;
    int wake;
    struct loss_mark *losses; /* array */
    struct token_bucket rations[INCIDENT_KIND_COUNT];
    uint64_t planned, bytes;
    struct page_plan plan;
    struct page_job *job; /* or NULL */
    bool has_failed, is_failing;
};

/* Closing a window costs time for each sleeping thread, and a host has many. */
uint64_t watch_pages_window(const struct session_config *session, const struct watch_config *config)
{
    if (target_spec_is_wide(&session->targets))
        return MIN(LONGEST_WINDOW, MAX(config->last / 10, SHORTEST_WINDOW));
    return MIN(LONGEST_WINDOW, MAX(config->last / WINDOWS_ON_STRIP, SHORTEST_WINDOW));
}

/* The directory is made each time, as it may have been cleared away meanwhile. */
static struct output *open_page(const char *directory, const char *name, struct error *err)
{
    AUTO_FREE char *path =
        xasprintf("%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", name);
    struct output *output = caller_make_folder(directory, err) ? caller_open_new(path, err) : NULL;
    if (output)
        output_keep_private(output, caller_owner());
    return output;
}

struct watch_pages *watch_pages_create(const struct session_config *session,
                                       const struct watch_config *config, struct rotation *rotation,
                                       int wake, struct error *err)
{
    AUTO(output_destroyp) struct output *trial = open_page(config->directory, "page.html", err);
    if (!trial)
        return NULL;
    struct watch_pages *pages = xcalloc(1, sizeof(*pages));
    *pages = (struct watch_pages){config, rotation, target_spec_is_wide(&session->targets),
                                  .wake = wake};
    rotation->ring.limits.windows = MOST_WINDOWS;
    rotation->ring.limits.sums = MOST_SUMS;
    return pages;
}

static void plan_clear(struct page_plan *plan)
{
    array_free(plan->pids);
    free(plan->name);
    free(plan->title);
    *plan = (struct page_plan){0};
}

static void job_destroy(struct page_job *job)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    excerpt_deinit(&job->excerpt);
    cleanup_close(&job->wake);
    free(job->page.path);
    free(job->directory);
    free(job->name);
    free(job);
}

void watch_pages_destroy(struct watch_pages *pages)
{
    if (!pages)
        return;
    if (pages->job && pages->job->is_done)
        job_destroy(pages->job);
    else if (pages->job)
        pthread_detach(pages->job->thread);
    plan_clear(&pages->plan);
    array_free(pages->losses);
    free(pages);
}

/* As "20260131-120000-death-1234.html", in local time. */
static char *page_name(uint64_t time_unix, const char *subject)
{
    time_t seconds = (time_t)(time_unix / SECOND);
    struct tm local = {0};
    char stamp[32];
    localtime_r(&seconds, &local);
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", &local);
    return xasprintf("%s-%s.html", stamp, subject);
}

static void plan_moment(struct watch_pages *pages, uint64_t time)
{
    struct page_plan *plan = &pages->plan;
    if (!plan->number)
        *plan = (struct page_plan){++pages->planned, clock_now() + GATHERING, .since = NEVER};
    plan->since = MIN(plan->since, time - MIN(time, pages->config->last));
}

static void plan_process(struct page_plan *plan, uint32_t pid)
{
    array_each(known, plan->pids)
        if (*known == pid)
            return;
    if (pid)
        array_push(plan->pids, pid);
}

static void plan_incident(struct watch_pages *pages, const struct incident *incident)
{
    struct page_plan *plan = &pages->plan;
    const struct profile *tables = pages->rotation->ring.open;
    uint32_t pid = profile_origin(tables, incident->origin)->pid;
    plan_moment(pages, incident->time);
    plan_process(plan, pid);
    array_each(thread, incident->threads)
        plan_process(plan, thread->pid);
    if (incident->kind == INCIDENT_DEATH)
        plan_process(plan, incident->death.sender);
    if (plan->name)
        return;
    AUTO_FREE char *subject = xasprintf("%s-%" PRIu32, incident_kind_name(incident->kind), pid);
    plan->name = page_name(incident->time_unix, subject);
    plan->title = incident_headline(tables, incident);
}

static bool take_ration(struct watch_pages *pages, struct incident_group *group, bool is_new)
{
    uint64_t now = clock_now();
    return pages->bytes < pages->config->max_size &&
           (is_new || bucket_has_token(group->told.pages, PAGES_OF_GROUP, now)) &&
           bucket_take(&pages->rations[group->kind], is_new ? PAGES_OF_KIND : REPEATS_OF_KIND,
                       now) &&
           (bucket_take(&group->told.pages, PAGES_OF_GROUP, now) || is_new);
}

uint64_t watch_pages_ask(struct watch_pages *pages, const struct incident *incident,
                         struct incident_group *group, bool is_new)
{
    if (pages->plan.number ? array_length(pages->plan.pids) >= MOST_PIDS
                           : !take_ration(pages, group, is_new))
        return 0;
    plan_incident(pages, incident);
    return pages->plan.number;
}

void watch_pages_demand(struct watch_pages *pages)
{
    plan_moment(pages, clock_now());
    pages->plan.is_demanded = true;
}

void watch_pages_close_window(struct watch_pages *pages)
{
    struct window_ring *ring = &pages->rotation->ring;
    sampler_flush(session_sampler(pages->rotation->session));
    const struct profile_info *info = profile_info(ring->open);
    uint64_t now = info->start + info->duration;
    if (!info->duration && ring->closed) /* sampling has stopped */
        return;
    if (losses_lost(&info->losses) || info->losses.cut)
        array_push(pages->losses, (struct loss_mark){now, info->losses});
    window_ring_close(ring);
    window_ring_forget(ring, now - MIN(now, pages->config->last + REPORTING_DELAY));
    while (array_length(pages->losses) && pages->losses[0].time <= ring->closed[0].start)
        stbds_arrdel(pages->losses, 0);
}

static void write_page(struct page_job *job)
{
    AUTO(output_destroyp) struct output *output = open_page(job->directory, job->name, &job->err);
    if (!output)
        return;
    struct viewer_data data = {.profile = job->excerpt.tables,
                               .windows = job->excerpt.windows,
                               .no_source = "The pages of `pybpf watch` hold no source code."};
    viewer_write_page(&data, output_stream(output));
    if (!caller_commit_output(output, &job->err))
        return;
    struct stat status;
    job->page.path = xstrdup(output_path(output));
    job->bytes = stat(job->page.path, &status) ? 0 : status.st_size;
}

static void *run_job(void *context)
{
    struct page_job *job = context;
    write_page(job);
    job->is_done = true;
    eventfd_write(job->wake, 1);
    return NULL;
}

static void cut_excerpt(struct watch_pages *pages, struct excerpt *excerpt)
{
    const struct page_plan *plan = &pages->plan;
    watch_pages_close_window(pages);
    excerpt_init(excerpt, &pages->rotation->ring, plan->since,
                 pages->is_wide && !plan->is_demanded ? plan->pids : NULL);
    struct profile_info *info = profile_edit_info(excerpt->tables);
    info->title = profile_intern_string(excerpt->tables,
                                        plan->title ?: session_title(pages->rotation->session));
    array_each(mark, pages->losses)
        if (mark->time > info->start)
            losses_add(&info->losses, &mark->losses);
}

static void begin_page(struct watch_pages *pages)
{
    struct page_plan *plan = &pages->plan;
    struct page_job *job = pages->job = xcalloc(1, sizeof(*job));
    cut_excerpt(pages, &job->excerpt);
    job->page = (struct finished_page){plan->number, .was_demanded = plan->is_demanded};
    job->directory = xstrdup(pages->config->directory);
    job->name = TAKE(plan->name) ?: page_name(clock_unix(), "request");
    job->wake = fcntl(pages->wake, F_DUPFD_CLOEXEC, 0);
    plan_clear(plan);
    job->has_thread = quiet_thread_start(&job->thread, STACK_SIZE, run_job, job);
    if (!job->has_thread)
        run_job(job);
}

static struct finished_page finish_page(struct watch_pages *pages)
{
    struct page_job *job = TAKE(pages->job);
    struct finished_page page = job->page;
    uint64_t most = pages->config->max_size;
    if (!page.path && (!pages->is_failing || page.was_demanded))
        log_error(&job->err);
    pages->is_failing = !page.path;
    pages->has_failed |= !page.path;
    if (pages->bytes < most && pages->bytes + job->bytes >= most)
        log_warning("the pages have reached --max-size, so incidents get no more");
    pages->bytes += job->bytes;
    job->page.path = NULL;
    job_destroy(job);
    return page;
}

struct finished_page watch_pages_work(struct watch_pages *pages)
{
    struct finished_page page = {0};
    if (pages->job && pages->job->is_done)
        page = finish_page(pages);
    if (watch_pages_due(pages) <= clock_now())
        begin_page(pages);
    return page;
}

uint64_t watch_pages_due(const struct watch_pages *pages)
{
    return pages->plan.number && !pages->job ? pages->plan.due : NEVER;
}

bool watch_pages_are_done(const struct watch_pages *pages)
{
    return !pages->plan.number && !pages->job;
}

bool watch_pages_have_failed(const struct watch_pages *pages)
{
    return pages->has_failed;
}
