#include "formats/dump_lock_text.h"

#include "base/array.h"
#include "base/text.h"

static const char *name_of(const struct dump *dump, pid_t tid)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            if (thread->tid == tid && thread->name)
                return thread->name;
        }
    }
    return NULL;
}

void put_thread_by_id(const struct printer *printer, pid_t tid)
{
    const char *name = name_of(printer->dump, tid);
    put_number(printer, "thread ", BOLD_YELLOW, tid);
    if (name)
        put(printer, " \"", PLAIN, name, "\"");
}

void put_lock(const struct printer *printer, const struct dump_wait *wait)
{
    fputs(wait->lock.kind, printer->out);
    if (wait->lock.role)
        put(printer, " (", PLAIN, wait->lock.role, ")");
    if (wait->object)
        put(printer, " ", PLAIN, wait->object, "");
}

const char *holder_proviso(const struct dump_lock *lock)
{
    if (lock->may_be_heir)
        return ", or by an ended thread that had its ident";
    return lock->is_by_with ? ", going by its `with`" : "";
}

static void put_holder(const struct printer *printer, const struct dump_lock *lock)
{
    if (lock->holder_is_gone) {
        put(printer, "held by ", RED, "a thread that no longer exists", "");
    } else if (lock->holder) {
        fputs("held by ", printer->out);
        put_thread_by_id(printer, lock->holder);
        fputs(holder_proviso(lock), printer->out);
    } else if (lock->holder_pid) {
        put_number(printer, "held by process ", BOLD_YELLOW, lock->holder_pid);
        if (lock->other_holders)
            fprintf(printer->out, " and %u more", lock->other_holders);
        if (lock->is_inherited)
            fputs(", by an inherited descriptor", printer->out);
    } else {
        fputs("holder unknown", printer->out);
    }
}

void put_lock_wait(const struct printer *printer, const struct dump_wait *wait)
{
    const struct dump_lock *lock = &wait->lock;
    if (lock->is_for_work || lock->is_for_result) {
        fputs(lock->is_for_work ? "awaits work: " : "awaits: ", printer->out);
        put_lock(printer, wait);
        if (lock->joined) {
            fputs(" of ", printer->out);
            put_thread_by_id(printer, lock->joined);
        }
        return;
    }
    fprintf(printer->out, "%s: ", wait->state);
    if (text_equal(wait->state, "lock")) {
        put_lock(printer, wait);
        fputs(", ", printer->out);
    }
    put_holder(printer, lock);
}
