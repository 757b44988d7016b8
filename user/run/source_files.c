/* Decides which source files may be shown, and reads them. */
#include "run/source_files.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/capability.h"
#include "proc/folders.h"
#include "proc/lookup.h"
#include "proc/procfs.h"
#include "proc/slow_file.h"
#include "proc/space.h"
#include "profile/source_fit.h"
#include "run/caller.h"
#include "run/source_age.h"

#define MOST_FILE_BYTES (2 * MIB)
#define MOST_BYTES (32 * MIB)
#define MOST_TRIED_BYTES (8 * MIB)
#define MOST_UNREAD_BYTES MIB
#define MOST_AUXV_BYTES (4 * KIB)
#define MOST_USES 262144

#define NOTE_REPLACED "No text: this file was changed after the process loaded it."
#define NOTE_MISFIT "No text: this file's lines no longer match the code that ran."
#define NOTE_AMBIGUOUS "No text: the programs that ran had different files at this path."
#define NOTE_EDITED "No text: this file was changed after the recording began."
#define NOTE_ENDED "No text: the process ended before this file could be read."
#define NOTE_ANOTHERS "No text: only root and the process's own user are shown its files."
#define NOTE_PRIVILEGED "No text: the process runs a set-user-ID program, or one with capabilities."
#define NOTE_WITHHELD "No text: the owner of this page may not read this file."
#define NOTE_DENIED "No text: permission to read this file was denied."
#define NOTE_ABSENT "No text: there is no file at this path."
#define NOTE_UNPLACED "No text: this file has a relative name, and its folder was not found."
#define NOTE_UNREADABLE "No text: this file is empty, or could not be read."
#define NOTE_NOT_PYTHON "No text: only Python files are shown."
#define NOTE_LARGE "No text: this file is larger than 2 MiB."
#define NOTE_NO_ROOM "No text: other files have taken the 32 MiB that are kept for source."
#define NOTE_NEWER                                                                                 \
    "Not verified: this file was changed after the process started, so other text may have run."
#define NOTE_CHANGED                                                                               \
    "Not verified: this file changed or went out of reach while it was sampled, so other text "    \
    "may have run."
#define NOTE_RELATIVE                                                                              \
    "Not verified: the process named this file by a relative path, which may have meant another."
#define NOTE_STORED                                                                                \
    "Not verified: a stored profile has no source, so this is the file as it is on this host now."

/* What else is known of a text. */
struct source_state {
    const char **lines; /* array */
    bool is_unread;     /* it has only a note that says why; another process may yet give it */
    uint64_t hash;
    uint64_t stamp, changed; /* of the file that it was read from; the second is its ctime */
    pid_t ancestor;          /* of the last program that had it */
};

void source_files_deinit(struct source_files *files)
{
    array_each(source, files->texts) {
        free(source->path);
        free(source->text);
    }
    array_each(state, files->states)
        array_free(state->lines);
    array_free(files->states);
    map_free(&files->by_path);
    map_free(&files->uses);
    map_free(&files->missed);
    array_free(files->weights);
    array_free(files->texts);
    array_free(files->caller_groups);
    interner_free(&files->tried);
}

void source_files_protect(const struct source_files *files, struct output *output)
{
    array_each(source, files->texts) {
        if (!source->text && !files->states[source - files->texts].is_unread) {
            AUTO_FREE char *path = text_printable(source->path);
            log_warning("left out %s: %s", path, source->note + strlen("No text: "));
        }
    }
    if (files->has_private)
        output_keep_private(output, caller_owner());
    if (files->withheld)
        log_warning("left out %zu source file%s that the page's owner cannot read; for a page "
                    "that is root's, run 'sudo env -u SUDO_UID pybpf ...'",
                    files->withheld, files->withheld == 1 ? "" : "s");
}

static bool is_python_source(const char *path, const char *text)
{
    static const char *const endings[] = {".py", ".pyw", ".pyx", ".pxd", ".pxi"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return text_starts_with(text, "#!") &&
           memmem(text, strcspn(text, "\n"), "python", strlen("python"));
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static struct source_text *find_source(const struct source_files *files, const char *path)
{
    const uint64_t *index = map_find(&files->by_path, hash_text(path));
    return index && !files->states[*index].is_unread ? &files->texts[*index] : NULL;
}

/* Adds one that is unread, if there is none. */
static struct source_text *entry_for(struct source_files *files, const char *path)
{
    if (!map_find(&files->by_path, hash_text(path))) {
        map_put(&files->by_path, hash_text(path), array_length(files->texts));
        array_push(files->states, (struct source_state){.is_unread = true});
        array_push(files->texts, (struct source_text){.path = xstrdup(path)});
    }
    return &files->texts[*map_find(&files->by_path, hash_text(path))];
}

/* The last reason stands, since the earlier ones did not keep us from trying again. */
static void explain(struct source_files *files, const char *path, const char *note)
{
    bool is_new = !map_find(&files->by_path, hash_text(path));
    if (is_new ? files->unread_bytes > MOST_UNREAD_BYTES : find_source(files, path) != NULL)
        return;
    files->unread_bytes += is_new ? strlen(path) + strlen(note) : 0;
    entry_for(files, path)->note = note;
}

/* Why opening `path` failed with `code`. */
static const char *failure_note(const char *path, int code)
{
    if (strchr(text_base_name(path), '.') && !is_python_source(path, ""))
        return NOTE_NOT_PYTHON;
    if (code == ENOENT || code == ENOTDIR)
        return path[0] == '/' ? NOTE_ABSENT : NOTE_UNPLACED;
    return code == EACCES ? NOTE_DENIED : NOTE_UNREADABLE;
}

static struct source_state *state_of(struct source_files *files, const struct source_text *source)
{
    return &files->states[source - files->texts];
}

/* A text that is kept is wanted again, to compare it with another process's. */
static bool is_wanted(const struct source_files *files, const char *path)
{
    uint32_t id;
    const struct source_text *known = find_source(files, path);
    if (known)
        return known->text;
    return path[0] && path[0] != '<' && files->tried.bytes < MOST_TRIED_BYTES &&
           !interner_find(&files->tried, path, strlen(path), &id);
}

/* Files of the kernel's, such as those under /proc, have no size and so no text. */
static char *read_source(const char *path, int fd, size_t room, const char **why_not)
{
    struct statx status;
    size_t size = stat_cached(fd, &status) ? status.stx_size : 0;
    *why_not = size > MOST_FILE_BYTES ? NOTE_LARGE : size > room ? NOTE_NO_ROOM : NOTE_UNREADABLE;
    if (!size || size > MIN(MOST_FILE_BYTES, room))
        return NULL;
    AUTO_FREE char *bytes = slow_file_read(fd, &size);
    if (!size)
        return NULL;
    *why_not = NOTE_NOT_PYTHON;
    return is_python_source(path, bytes) ? utf8_clean(bytes, size) : NULL;
}

static void withdraw(struct source_files *files, struct source_text *source, const char *note)
{
    array_free(state_of(files, source)->lines);
    free(TAKE(source->text));
    source->note = note;
}

/* `fd` may be -1, and `why_not` then says why. Gives the source if it has text. */
static struct source_text *take_file(struct source_files *files, const char *path, int fd,
                                     const char *why_not)
{
    struct source_text *known = find_source(files, path);
    size_t room = known ? MOST_BYTES : MOST_BYTES - MIN(MOST_BYTES, files->bytes);
    AUTO_FREE char *text = fd < 0 ? NULL : read_source(path, fd, room, &why_not);
    interner_add(&files->tried, path, strlen(path));
    if (!text) {
        explain(files, path, why_not);
        return NULL;
    }
    if (known && state_of(files, known)->hash != hash_text(text))
        withdraw(files, known, NOTE_AMBIGUOUS);
    if (known)
        return known->text ? known : NULL;
    files->has_private = files->has_private || !lookup_is_public(fd);
    files->bytes += strlen(text);
    struct source_text *source = entry_for(files, path);
    *state_of(files, source) =
        (struct source_state){.lines = source_lines(text), .hash = hash_text(text)};
    source->text = TAKE(text);
    source->note = NULL;
    return source;
}

/* The first reason stands. */
static void doubt(struct source_text *source, const char *note)
{
    source->note = source->note ?: note;
}

/* A process that ended before we could look may have run the file's earlier text. */
static bool may_have_missed_change(struct source_files *files, const struct source_text *source)
{
    const uint64_t *since = map_find(&files->missed, hash_text(source->path));
    return since && state_of(files, source)->changed > *since;
}

static void check_frame(struct source_files *files, const struct profile *profile,
                        const struct frame *frame)
{
    struct source_text *source = find_source(files, profile_string(profile, frame->file));
    if (!source || !source->text)
        return;
    if (!source_fits_frame(state_of(files, source)->lines, profile, frame))
        withdraw(files, source, NOTE_MISFIT);
    else if (frame->is_placed || source->path[0] != '/')
        doubt(source, NOTE_RELATIVE);
    else if (may_have_missed_change(files, source))
        doubt(source, NOTE_CHANGED);
}

static const char *label_of(const struct profile *profile, origin_id origin, const char *key)
{
    struct labels labels = profile_labels(profile, profile_origin(profile, origin)->labels);
    for (size_t i = 0; i < labels.count; i++) {
        if (text_equal(profile_string(profile, labels.items[i].key), key))
            return profile_string(profile, labels.items[i].value);
    }
    return "";
}

static bool ignores_file_permissions(void)
{
    return geteuid() == 0 || capability_is_held(CAP_DAC_OVERRIDE) ||
           capability_is_held(CAP_DAC_READ_SEARCH);
}

/* Only root can take on another user's rights. */
static bool can_read_as(pid_t pid)
{
    struct task_status status;
    return geteuid() == 0 ||
           (!ignores_file_permissions() && procfs_status(pid, &status) && status.uid == geteuid());
}

/* A process could name a file, and then run a set-user-ID program to lend us that one's rights. */
static bool has_own_rights(pid_t pid)
{
    size_t size = 0;
    AUTO_FREE Elf64_auxv_t *entries = (void *)procfs_read(pid, "auxv", MOST_AUXV_BYTES, &size);
    for (size_t i = 0; entries && i < size / sizeof(*entries); i++)
        if (entries[i].a_type == AT_SECURE)
            return !entries[i].a_un.a_val;
    return false;
}

static bool has_ended(pid_t pid)
{
    AUTO_FREE char *line = procfs_read(procfs_living_thread(pid), "cmdline", 1, NULL);
    return !line || !line[0];
}

/* Notes why not. */
static bool may_read_through(struct source_files *files, pid_t pid, const char *path)
{
    bool is_ours = can_read_as(pid);
    if (is_ours && has_own_rights(pid))
        return true;
    explain(files, path, has_ended(pid) ? NOTE_ENDED : is_ours ? NOTE_PRIVILEGED : NOTE_ANOTHERS);
    return false;
}

/* Only the lookup of an absolute path is confined to the process's root. */
static char *absolute_path(pid_t pid, const char *path)
{
    if (path[0] == '/')
        return xstrdup(path);
    AUTO_FREE char *folder = folder_now(pid);
    return folder ? xasprintf("%s/%s", folder, path) : NULL;
}

/* Whether the caller could open the same file, if they were in the process's root. */
static bool caller_can_read(const struct source_files *files, pid_t pid, const char *path, int fd)
{
    struct owner caller = caller_owner();
    struct credentials rights = {caller.uid, caller.gid, files->caller_groups,
                                 array_length(files->caller_groups), false};
    AUTO_CLOSE int root = procfs_open(pid, "root", O_PATH);
    AUTO(slow_file_close) int theirs = root < 0 ? -1 : lookup_open(root, path, &rights);
    struct statx first, second;
    return theirs >= 0 && stat_cached(fd, &first) && stat_cached(theirs, &second) &&
           is_same_file(&first, &second);
}

static void judge(struct source_files *files, struct source_text *source, enum source_age age)
{
    if (age == SOURCE_REPLACED)
        withdraw(files, source, NOTE_REPLACED);
    else if (age == SOURCE_NEWER)
        doubt(source, NOTE_NEWER);
}

/* False when this process cannot give us the file, which another may. `file` is left alone if it
 * has none. */
static bool read_as_process(struct source_files *files, pid_t pid, const char *path,
                            struct source_use use, struct statx *file)
{
    if (!may_read_through(files, pid, path))
        return false;
    struct live_space live;
    live_space_init(&live, pid);
    AUTO_FREE char *absolute = absolute_path(pid, path);
    AUTO_CLOSE int fd = absolute ? live.space.open_path(&live.space, absolute) : -1;
    const char *why_not = failure_note(path, absolute ? errno : ENOENT);
    if (fd >= 0 && files->caller_groups && !caller_can_read(files, pid, absolute, fd)) {
        cleanup_close(&fd);
        why_not = NOTE_WITHHELD;
        files->withheld += !find_source(files, path);
    }
    if (fd >= 0)
        stat_cached(fd, file);
    use.space = &live.space;
    use.path = absolute;
    enum source_age age = fd < 0 ? SOURCE_OLDER : source_age_of(fd, &use);
    /* Last, so that it is known to have lived through the rest. */
    if (!may_read_through(files, pid, path))
        return false;
    struct source_text *source = take_file(files, path, fd, why_not);
    if (source)
        judge(files, source, age);
    return true;
}

/* One pass over a live profile's new samples. */
struct visit {
    const struct profile *profile;
    struct map asked; /* by pid and file */
    bool *is_used;    /* by frame */
};

static uint64_t key_of_use(const char *path, uint64_t user)
{
    uint64_t parts[] = {hash_text(path), user};
    return hash_bytes(parts, sizeof(parts));
}

/* Gives the stamp of the file that the program has, or 0. */
static uint64_t note_use(struct source_files *files, const char *path, struct program program,
                         const struct statx *file)
{
    const struct source_text *source = find_source(files, path);
    uint64_t stamp = source && file->stx_mask ? source_stamp(file) : 0;
    if (stamp) {
        struct source_state *state = state_of(files, source);
        state->stamp = stamp;
        state->changed = file_time(file->stx_ctime);
        state->ancestor = program.ancestor;
    }
    map_put(&files->uses, key_of_use(path, program.id), stamp);
    return stamp;
}

/* Workers that were forked from one program share its imports, so one of them answers for all.
 * Gives the stamp of the file that was judged, or 0. */
static uint64_t judge_use(struct source_files *files, const struct visit *visit, origin_id origin,
                          const char *path, bool is_script)
{
    pid_t pid = (pid_t)profile_origin(visit->profile, origin)->pid;
    struct program program = program_of(pid);
    const uint64_t *known = map_find(&files->uses, key_of_use(path, program.id));
    if (known)
        return *known;
    struct source_use use = {.version = label_of(visit->profile, origin, "python"),
                             .start = program.start,
                             .is_script = is_script};
    struct statx file = {0};
    return read_as_process(files, pid, path, use, &file) ? note_use(files, path, program, &file)
                                                         : 0;
}

/* Marks the text unless the process still has the file of that stamp; for 0, the one last read. */
static bool confirm(struct source_files *files, pid_t pid, const char *path, uint64_t stamp)
{
    struct source_text *source = find_source(files, path);
    if (!source || path[0] != '/')
        return true;
    const struct source_state *state = state_of(files, source);
    if (source_is_unchanged(path, stamp ?: state->stamp, pid, state->ancestor))
        return true;
    doubt(source, NOTE_CHANGED);
    return false;
}

/* The process has new samples in the file, which it may have loaded again since we read it. */
static void visit_file(struct source_files *files, const struct visit *visit, origin_id origin,
                       const char *path, bool is_script)
{
    pid_t pid = (pid_t)profile_origin(visit->profile, origin)->pid;
    if (map_length(&files->uses) >= MOST_USES)
        map_free(&files->uses);
    const uint64_t *known = map_find(&files->uses, key_of_use(path, pid));
    if (known && confirm(files, pid, path, *known))
        return;
    uint64_t stamp = judge_use(files, visit, origin, path, is_script);
    if (stamp)
        map_put(&files->uses, key_of_use(path, pid), stamp);
    else if (!map_find(&files->missed, hash_text(path)) && map_length(&files->missed) < MOST_USES)
        map_put(&files->missed, hash_text(path), profile_info(visit->profile)->start_unix);
    confirm(files, pid, path, stamp);
}

static void visit_total(struct source_files *files, struct visit *visit, const struct sample *total)
{
    const struct profile *profile = visit->profile;
    struct stack stack = profile_stack(profile, total->stack);
    bool is_outermost = true;
    for (size_t depth = 0; depth < stack.depth; depth++) {
        const struct frame *frame = profile_frame(profile, stack.frames[depth]);
        const char *path = profile_string(profile, frame->file);
        uint64_t asker = (uint64_t)profile_origin(profile, total->origin)->pid << 32 | frame->file;
        if (!map_find(&visit->asked, asker) && is_wanted(files, path))
            visit_file(files, visit, total->origin, path,
                       is_outermost &&
                           text_equal(profile_string(profile, frame->name), "<module>"));
        map_put(&visit->asked, asker, 0);
        is_outermost &= frame->kind != FRAME_PYTHON && frame->kind != FRAME_MARKER;
        visit->is_used[stack.frames[depth]] = true;
    }
}

/* New code can have the very frames of the old, so it need not make a new total. */
static bool has_grown(struct source_files *files, size_t index, const struct sample *total)
{
    if (index == array_length(files->weights))
        array_push(files->weights, UINT64_MAX);
    uint64_t before = files->weights[index];
    files->weights[index] = total->count + total->value;
    return files->weights[index] != before;
}

size_t source_files_read_live(struct source_files *files, const struct profile *profile,
                              size_t first)
{
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    AUTO_FREE bool *is_used = xcalloc(profile_frame_count(profile), sizeof(*is_used));
    struct visit visit = {profile, .is_used = is_used};
    if (!first)
        array_clear(files->weights);
    for (size_t i = 0; i < count; i++) {
        if (has_grown(files, i, &totals[i]))
            visit_total(files, &visit, &totals[i]);
    }
    for (frame_id id = 0; id < profile_frame_count(profile); id++) {
        if (is_used[id])
            check_frame(files, profile, profile_frame(profile, id));
    }
    map_free(&visit.asked);
    return count;
}

/* Another host's files have dates of their own, such as that of a checkout. */
static bool was_recorded_here(const struct source_files *files, const struct profile *profile)
{
    if (files->is_of_this_host)
        return true;
    struct utsname host = {0};
    uname(&host);
    for (origin_id id = 0; id < profile_origin_count(profile); id++) {
        if (text_equal(label_of(profile, id, "host"), host.nodename))
            return profile_info(profile)->start_unix;
    }
    return false;
}

static void judge_stored(struct source_files *files, struct source_text *source, int fd,
                         uint64_t recorded)
{
    struct statx status;
    if (stat_cached(fd, &status) && file_time(status.stx_mtime) > recorded)
        withdraw(files, source, NOTE_EDITED);
    else
        doubt(source, NOTE_STORED);
}

bool source_files_may_read_stored(void)
{
    return !ignores_file_permissions();
}

bool source_files_read_stored(struct source_files *files, const struct profile *profile,
                              struct error *err)
{
    if (!source_files_may_read_stored()) {
        error_set(err, "the files that a stored profile names are not read with root's rights");
        return error_remedy(err, "run this as an ordinary user");
    }
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    uint64_t recorded =
        was_recorded_here(files, profile) ? profile_info(profile)->start_unix : NEVER;
    for (frame_id id = 0; id < profile_frame_count(profile); id++) {
        const char *path = profile_string(profile, profile_frame(profile, id)->file);
        if (!find_source(files, path) && is_wanted(files, path)) {
            AUTO_CLOSE int fd = lookup_open(path[0] == '/' ? root : here, path, NULL);
            struct source_text *source = take_file(files, path, fd, failure_note(path, errno));
            if (source)
                judge_stored(files, source, fd, recorded);
        }
        check_frame(files, profile, profile_frame(profile, id));
    }
    return true;
}

struct viewer_data source_files_view_stored(struct source_files *files,
                                            const struct profile *profile)
{
    bool were_read = source_files_read_stored(files, profile, &(struct error){0});
    return (struct viewer_data){
        .profile = profile,
        .sources = files->texts,
        .no_source = were_read ? NO_SOURCE_READ
                               : "Serve stored profiles as an ordinary user to see the code here.",
    };
}
