#include "formats/dump_deadlock_text.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/dump_lock_text.h"

#define BOLD_RED "1;31"

static const struct dump_frame *place_of(const struct dump *dump, pid_t tid)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            array_each(frame, thread->frames) {
                if (thread->tid != tid)
                    break;
                if (!frame->module && frame->line)
                    return frame;
            }
        }
    }
    return NULL;
}

static void put_member(const struct printer *printer, const struct dump_link *link)
{
    put_number(printer, "thread ", BOLD_YELLOW, link->tid);
    if (link->name)
        put(printer, " \"", PLAIN, link->name, "\"");
    if (array_length(printer->dump->processes) > 1)
        put_number(printer, " of process ", BOLD_YELLOW, link->pid);
}

static void put_obstacle(const struct printer *printer, const struct dump_link *link,
                         const struct dump_link *next)
{
    const struct dump_lock *lock = &link->lock;
    if (lock->joined) {
        fputs("the end of ", printer->out);
        put_member(printer, next);
        return;
    }
    fputs("the ", printer->out);
    put_lock(printer, &(struct dump_wait){.object = link->object, .lock = *lock});
    if (lock->holder_is_gone) {
        fputs(", held by a thread that no longer exists", printer->out);
    } else if (lock->is_abandoned) {
        fputs(", which no thread is left to release", printer->out);
        if (lock->is_in_fork)
            fputs(": the fork that made this process may have left its holder behind",
                  printer->out);
    } else if (lock->may_be_heir) {
        fputs(" held by ", printer->out);
        put_member(printer, next);
    } else if (lock->holder == link->tid) {
        fputs(" that it holds itself", printer->out);
    } else if (lock->holder) {
        fputs(" that ", printer->out);
        put_member(printer, next);
        fputs(" holds", printer->out);
    } else if (lock->holder_pid == link->pid) {
        fputs(" that its own process holds", printer->out);
    } else {
        put_number(printer, " that process ", BOLD_YELLOW, lock->holder_pid);
        fputs(" holds", printer->out);
    }
}

static void put_link(const struct printer *printer, const struct dump_link *link,
                     const struct dump_link *next)
{
    fputs("    ", printer->out);
    put_member(printer, link);
    fputs(" waits for ", printer->out);
    put_obstacle(printer, link, next);
    fputs(holder_proviso(&link->lock), printer->out);
    fputc('\n', printer->out);
    const struct dump_frame *place = place_of(printer->dump, link->tid);
    if (!place) {
        put(printer, "        ", DIM, "[no Python frame]", "\n");
        return;
    }
    struct dump_frame bare = *place;
    bare.locals = NULL;
    fputs("    ", printer->out);
    put_frame(printer, &bare, NULL);
}

static void put_headline(const struct printer *printer, const struct dump_link *links)
{
    size_t count = array_length(links);
    put(printer, "", BOLD_RED, "Deadlock", ": ");
    if (dump_lock_is_lost(&links->lock))
        fputs("a lock will never be released\n", printer->out);
    else if (count == 1)
        fputs("a thread waits for itself\n", printer->out);
    else
        fprintf(printer->out, "%zu threads wait for each other\n", count);
}

static void put_queue(const struct printer *printer, const pid_t *behind)
{
    size_t count = array_length(behind);
    for (size_t i = 0; i < MIN(count, NAMED_MEMBERS_MAX); i++) {
        fputs(i ? ", " : "    Stuck behind it: ", printer->out);
        put_thread_by_id(printer, behind[i]);
    }
    if (count > NAMED_MEMBERS_MAX)
        fprintf(printer->out, " and %zu more", count - NAMED_MEMBERS_MAX);
    if (count)
        fputc('\n', printer->out);
}

void put_deadlocks(const struct printer *printer)
{
    array_each(deadlock, printer->dump->deadlocks) {
        const struct dump_link *links = deadlock->links;
        size_t count = array_length(links);
        size_t shown = dump_lock_is_lost(&links->lock) ? MIN(count, NAMED_MEMBERS_MAX) : count;
        put_headline(printer, links);
        for (size_t i = 0; i < shown; i++)
            put_link(printer, &links[i], &links[(i + 1) % count]);
        if (shown < count)
            fprintf(printer->out, "    and %zu more\n", count - shown);
        put_queue(printer, deadlock->behind);
        fputc('\n', printer->out);
    }
}

char *spell_obstacle(const struct dump_link *link)
{
    struct text_buffer buffer;
    struct printer printer = {NULL, &(struct dump_style){0}, text_buffer_open(&buffer)};
    put_lock(&printer, &(struct dump_wait){.object = link->object, .lock = link->lock});
    if (link->lock.holder_is_gone)
        fputs(" of a thread that no longer exists", printer.out);
    if (link->lock.may_be_heir)
        fputs(" (perhaps left by an ended thread that had the holder's ident)", printer.out);
    return text_buffer_close(&buffer);
}
