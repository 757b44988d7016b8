/* Folded stacks, "outer;inner COUNT", as pybpf, py-spy, Austin, pyflame, perf and Python's own
 * sampling profiler write them. */
#include <ctype.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/interner.h"
#include "base/text.h"
#include "formats/input.h"
#include "profile/labels.h"
#include "profile/names.h"

#define MAX_COMMAND_LINE (128 * KIB)
#define MAX_DIGITS 18
#define MAX_QUOTED 60

struct substring {
    const char *at;
    const char *end;
};

struct folded_reader {
    struct input *input;
    struct interner spellings; /* of the frames seen so far */
    frame_id *frames;          /* array, by spelling */
    frame_id *stack;           /* array, reused by each line */
    uint64_t interval;         /* Austin's, in microseconds */
    uint64_t count, value;
};

static size_t length_of(struct substring text)
{
    return text.end - text.at;
}

static bool take_prefix(struct substring *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length_of(*text) < length || memcmp(text->at, prefix, length) != 0)
        return false;
    text->at += length;
    return true;
}

static bool begins(struct substring text, const char *prefix)
{
    return take_prefix(&text, prefix);
}

static bool take_number(struct substring *text, uint64_t *number)
{
    size_t digits = 0;
    for (*number = 0; text->at < text->end && isdigit((uint8_t)*text->at); digits++)
        *number = *number * 10 + (*text->at++ - '0');
    return digits && digits <= MAX_DIGITS;
}

static struct substring trimmed(struct substring text)
{
    while (text.at < text.end && isspace((uint8_t)text.at[0]))
        text.at++;
    while (text.at < text.end && isspace((uint8_t)text.end[-1]))
        text.end--;
    return text;
}

/* Removes a final ":123". */
static bool take_line_number(struct substring *text, uint32_t *line)
{
    const char *colon = memrchr(text->at, ':', length_of(*text));
    if (!colon)
        return false;
    struct substring digits = {colon + 1, text->end};
    uint64_t number;
    if (!take_number(&digits, &number) || length_of(digits) || number > UINT32_MAX)
        return false;
    text->end = colon;
    *line = number;
    return true;
}

static string_id intern(struct profile *profile, struct substring text)
{
    return profile_intern_text(profile, text.at, length_of(text));
}

/* "name (file:line)" or "name (file)". Both the name and the file may hold parentheses. */
static bool split_parenthesised(struct substring text, struct substring *name,
                                struct substring *file)
{
    if (text.end[-1] != ')')
        return false;
    size_t open = 0;
    for (const char *at = text.end - 1; at > text.at; at--) {
        open += (*at == ')') - (*at == '(');
        if (!open) {
            *name = (struct substring){text.at, at - 1};
            *file = (struct substring){at + 1, text.end - 1};
            return at[-1] == ' ';
        }
    }
    return false;
}

/* "file:name:line", or "file.py:name". */
static bool split_at_colons(struct substring text, struct substring *name, struct substring *file,
                            uint32_t *line)
{
    bool numbered = take_line_number(&text, line);
    const char *colon = memrchr(text.at, ':', length_of(text));
    if (!colon || colon == text.at || colon[-1] == ':')
        return false;
    /* A line and a suffix, as in "main (app.py:5)_[j]", are no function's name. */
    if (colon + 1 < text.end && isdigit((uint8_t)colon[1]))
        return false;
    *file = (struct substring){text.at, colon};
    *name = (struct substring){colon + 1, text.end};
    return numbered || colon[-1] == '>' ||
           (length_of(*file) > 3 && memcmp(colon - 3, ".py", 3) == 0);
}

static bool is_process_frame(struct substring text)
{
    uint64_t pid;
    return take_prefix(&text, "process ") && take_number(&text, &pid) && begins(text, ":\"");
}

/* "KEY=VALUE", as --group-by and a request's labels are spelled; but not C++'s "operator=". */
static bool is_label_frame(struct substring text)
{
    const char *at = text.at;
    while (at < text.end && *at && strchr(LABEL_KEY_CHARACTERS, *at))
        at++;
    return at > text.at && at < text.end && *at == '=' && !begins(text, "operator=");
}

/* FRAME_PYTHON unless the frame is only a name. */
static enum frame_kind kind_by_spelling(struct substring text)
{
    if (is_process_frame(text) || is_label_frame(text))
        return FRAME_PROCESS;
    if (begins(text, "thread (") || begins(text, "tid:"))
        return FRAME_THREAD;
    if (begins(text, "[gc]") || begins(text, ":GC:") || begins(text, "<GC>"))
        return FRAME_GC;
    if (begins(text, "[truncated]") || begins(text, "[unknown]") || begins(text, "[changing]") ||
        begins(text, ":INVALID:"))
        return FRAME_MARKER;
    if (begins(text, WORKERS_PREFIX))
        return FRAME_NATIVE;
    if (begins(text, NATIVE_THREAD_PREFIX) || begins(text, INTERPRETER_START_NAME) ||
        begins(text, INTERPRETER_EXIT_NAME) || begins(text, IMPORT_PREFIX) ||
        begins(text, CHILD_PREFIX))
        return FRAME_NATIVE;
    if (begins(text, NO_OWN_CODE_PREFIX))
        return FRAME_NATIVE;
    return text.at[0] == '[' && text.end[-1] == ']' ? FRAME_WAIT : FRAME_PYTHON;
}

static struct frame parse_frame(struct profile *profile, struct substring text)
{
    struct frame frame = {.kind = kind_by_spelling(text)};
    struct substring name, file;
    bool located = frame.kind == FRAME_PYTHON;
    if (located && split_parenthesised(text, &name, &file))
        take_line_number(&file, &frame.line);
    else if (!located || !split_at_colons(text, &name, &file, &frame.line))
        return (struct frame){.kind = frame.kind, .name = intern(profile, text)};

    frame.name = intern(profile, name);
    frame.file = frame.short_file = intern(profile, file);
    const char *path = profile_string(profile, frame.file);
    if (text_ends_with(path, ".so") || strstr(path, ".so."))
        frame.kind = FRAME_NATIVE;
    return frame;
}

static frame_id frame_of(struct folded_reader *reader, struct substring text)
{
    uint32_t spelling = interner_add(&reader->spellings, text.at, length_of(text));
    if (spelling == array_length(reader->frames)) {
        struct frame frame = parse_frame(reader->input->profile, text);
        array_push(reader->frames, profile_intern_frame(reader->input->profile, &frame));
    }
    return reader->frames[spelling];
}

/* py-spy's process frames quote a command line, semicolons and all. */
static struct substring take_frame(struct substring *stack)
{
    struct substring frame = *stack;
    const char *end;
    if (is_process_frame(frame)) {
        end = memmem(frame.at, length_of(frame), "\";", 2);
        end = end ? end + 1 : NULL;
    } else {
        end = memchr(frame.at, ';', length_of(frame));
    }
    frame.end = end ?: stack->end;
    stack->at = end ? end + 1 : stack->end;
    return trimmed(frame);
}

/* Austin starts each stack with "P<pid>;T<thread>". */
static bool take_austin_origin(struct substring *stack, struct origin *origin)
{
    struct substring rest = *stack;
    uint64_t pid;
    if (!take_prefix(&rest, "P") || !take_number(&rest, &pid) || !take_prefix(&rest, ";T") ||
        !length_of(rest) || !isxdigit((uint8_t)*rest.at))
        return false;
    take_frame(&rest);
    origin->pid = pid;
    *stack = rest;
    return true;
}

/* Austin weighs a stack in microseconds, which `--full` follows with ",idle,memory". */
static bool parse_weight(const struct folded_reader *reader, struct substring text, bool is_austin,
                         struct sample *sample)
{
    uint64_t number;
    if (!take_number(&text, &number))
        return false;
    if (!is_austin) {
        if (!take_prefix(&text, ".00"))
            take_prefix(&text, ".0");
        sample->count = number;
        return !length_of(text);
    }
    uint64_t ticks = reader->interval ? (number + reader->interval / 2) / reader->interval : 0;
    sample->count = number ? MAX(ticks, 1) : 0;
    return !__builtin_mul_overflow(number, MICROSECOND, &sample->value) &&
           (!length_of(text) || begins(text, ",0,") || begins(text, ",1,"));
}

static bool parse_stack(struct folded_reader *reader, struct substring text, stack_id *stack,
                        struct error *err)
{
    array_clear(reader->stack);
    while (length_of(text)) {
        struct substring frame = take_frame(&text);
        if (length_of(frame))
            array_push(reader->stack, frame_of(reader, frame));
        if (array_length(reader->stack) > READ_MAX_DEPTH)
            return error_set(err, "a stack is deeper than the limit of %d", READ_MAX_DEPTH);
    }
    *stack =
        profile_intern_stack(reader->input->profile, reader->stack, array_length(reader->stack));
    return true;
}

static bool refuse_line(const struct folded_reader *reader, struct substring line,
                        struct error *err)
{
    size_t shown = MIN(length_of(line), MAX_QUOTED);
    error_set(err, "'%s%.*s' does not end in a space and a whole count%s",
              shown < length_of(line) ? "..." : "", (int)shown, line.end - shown,
              reader->count ? "" : ", so this is not a pprof or folded file");
    return error_remedy(err, "%swrite 'outer;inner 12', or start the line with # to skip it",
                        reader->count ? "" : "record with -f pprof or -f raw, ");
}

static bool read_sample(struct folded_reader *reader, struct substring line, struct error *err)
{
    struct substring weight = {line.end, line.end};
    while (weight.at > line.at && !isblank((uint8_t)weight.at[-1]))
        weight.at--;
    struct substring stack = {line.at, weight.at};
    struct origin origin = {0};
    struct sample sample = {0};
    if (!parse_weight(reader, weight, take_austin_origin(&stack, &origin), &sample))
        return refuse_line(reader, line, err);
    if (!parse_stack(reader, trimmed(stack), &sample.stack, err) ||
        !weight_accumulate(&reader->count, sample.count, err) ||
        !weight_accumulate(&reader->value, sample.value, err))
        return false;
    sample.origin = profile_intern_origin(reader->input->profile, &origin);
    if (sample.count)
        profile_add(reader->input->profile, &sample);
    return profile_check_room(reader->input->profile, err);
}

/* Austin's comments say what was measured. */
static bool read_comment(struct folded_reader *reader, struct substring line, struct error *err)
{
    struct profile_info *info = profile_edit_info(reader->input->profile);
    uint64_t number;
    if (take_prefix(&line, "# interval: ") && take_number(&line, &number) && number) {
        reader->interval = number;
        info->rate = SECOND / MICROSECOND / number;
    } else if (take_prefix(&line, "# duration: ") && take_number(&line, &number)) {
        info->duration = MIN(number, INT64_MAX / MICROSECOND) * MICROSECOND;
    } else if (take_prefix(&line, "# mode: ")) {
        if (begins(line, "memory"))
            return error_set(err, "it measures memory, not time");
        info->mode = begins(line, "cpu") ? PROFILE_CPU : PROFILE_WALL;
    }
    return true;
}

static const char *end_of_line(struct substring text)
{
    while (text.at < text.end && *text.at != '\n' && *text.at != '\r')
        text.at++;
    return text.at;
}

/* Whether a command line in py-spy's quotes is still open at the end of `text`. */
static bool ends_in_quotes(struct substring text, bool open)
{
    for (; text.at < text.end; text.at++) {
        struct substring rest = text;
        uint64_t count;
        if (!open)
            open = is_process_frame(text);
        else if (take_prefix(&rest, "\" ") && take_number(&rest, &count))
            open = length_of(trimmed(rest));
        else if (begins(text, "\";"))
            open = false;
    }
    return open;
}

/* Such a command line may run over several lines, as after `python -c`. */
static struct substring take_line(struct substring *text, size_t *number)
{
    const char *start = text->at;
    bool names_process = is_process_frame(*text);
    for (bool open = false;;) {
        struct substring part = {text->at, end_of_line(*text)};
        text->at = part.end;
        take_prefix(text, "\r");
        take_prefix(text, "\n");
        ++*number;
        open = names_process && ends_in_quotes(part, open);
        if (!open || !length_of(*text) || (size_t)(part.end - start) > MAX_COMMAND_LINE)
            return (struct substring){start, part.end};
    }
}

static bool read_line(struct folded_reader *reader, struct substring line, struct error *err)
{
    line = trimmed(line);
    /* The second is what py-spy mixes in when it writes to standard output. */
    if (!length_of(line) || begins(line, "py-spy> "))
        return true;
    return begins(line, "#") ? read_comment(reader, line, err) : read_sample(reader, line, err);
}

static void folded_reader_deinit(struct folded_reader *reader)
{
    interner_free(&reader->spellings);
    array_free(reader->frames);
    array_free(reader->stack);
}

bool read_folded(struct input *input, const char *text, size_t size, struct error *err)
{
    AUTO(folded_reader_deinit) struct folded_reader reader = {.input = input};
    struct substring rest = {text, text + size};
    for (size_t number = 0; length_of(rest);) {
        take_prefix(&rest, "\xef\xbb\xbf"); /* on any line, since files get concatenated */
        if (!read_line(&reader, take_line(&rest, &number), err))
            return error_prefix(err, "line %zu", number);
    }
    return true;
}
