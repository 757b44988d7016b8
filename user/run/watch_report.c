#include "run/watch_report.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/incident_json.h"
#include "formats/incident_table.h"
#include "formats/incident_text.h"

#define UNREAD_BYTES (4 * MIB)
#define LONGEST_WAIT_FOR_PAGE (3 * SECOND)
#define MOST_NOTICES 1000

struct notice {
    char *text;
    bool is_urgent;
    uint64_t page; /* that it waits for, or 0 */
    uint64_t until;
};

void watch_report_init(struct watch_report *report, const struct watch_config *config)
{
    *report = (struct watch_report){config, outbox_create(STDOUT_FILENO, UNREAD_BYTES),
                                    .colour = stream_wants_colour(stdout)};
}

void watch_report_deinit(struct watch_report *report)
{
    outbox_destroy(report->outbox);
    incident_folds_deinit(&report->folds);
    array_each(notice, report->notices)
        free(notice->text);
    array_free(report->notices);
}

static void print_ready(struct watch_report *report, uint64_t now)
{
    size_t count = 0, length = array_length(report->notices);
    for (; count < length; count++) {
        const struct notice *notice = &report->notices[count];
        if (notice->page && now < notice->until && length - count <= MOST_NOTICES)
            break;
        outbox_put(report->outbox, notice->text, notice->is_urgent);
    }
    if (count)
        stbds_arrdeln(report->notices, 0, count);
}

static void post(struct watch_report *report, char *text, bool is_urgent, uint64_t page)
{
    uint64_t now = clock_now();
    array_push(report->notices,
               (struct notice){text, is_urgent, page, now + LONGEST_WAIT_FOR_PAGE});
    print_ready(report, now);
}

void watch_report_add(struct watch_report *report, const struct profile *tables,
                      const struct incident *incident, enum telling telling,
                      const struct incident_group *group, uint64_t page)
{
    if (!report->config->json && !telling)
        return;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    if (report->config->json)
        incident_write_json(tables, incident, NULL, out);
    else if (telling == TELL_FULLY)
        incident_write_text(tables, incident, report->colour, out);
    else
        incident_write_repeat(tables, incident, group->place, report->colour, out);
    post(report, text_buffer_close(&buffer), incident->kind != INCIDENT_STALL, page);
}

static char *with_page(const struct watch_report *report, const char *text, const char *path)
{
    if (report->config->json)
        return incident_json_with_page(text, path);
    AUTO_FREE char *printable = text_printable(path);
    return xasprintf("%s  Page: %s\n", text, printable);
}

bool watch_report_name_page(struct watch_report *report, uint64_t page, const char *path)
{
    bool was_awaited = false;
    array_each(notice, report->notices) {
        if (notice->page != page)
            continue;
        AUTO_FREE char *bare = notice->text;
        notice->text = path ? with_page(report, bare, path) : TAKE(bare);
        notice->page = 0;
        was_awaited = true;
    }
    return was_awaited;
}

static void post_fold(struct watch_report *report, enum incident_kind kind, struct fold fold)
{
    struct text_buffer buffer;
    incident_write_fold(kind, fold.count, fold.longest, report->colour, text_buffer_open(&buffer));
    post(report, text_buffer_close(&buffer), false, 0);
}

void watch_report_work(struct watch_report *report, uint64_t now)
{
    for (int kind = 0; kind < INCIDENT_KIND_COUNT && !report->config->json; kind++) {
        struct fold fold = incident_folds_take(&report->folds, kind, now);
        if (fold.count)
            post_fold(report, kind, fold);
    }
    print_ready(report, now);
}

void watch_report_close(struct watch_report *report)
{
    watch_report_work(report, NEVER);
    if (report->config->json || !report->folds.groups.groups || outbox_is_closed(report->outbox))
        return;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fputc('\n', out);
    incident_table_write(&report->folds.groups, report->config->rows, stream_room(stdout), out);
    post(report, text_buffer_close(&buffer), true, 0);
}
