#include "cpython/copy_compiler.h"

#include <limits.h>

#include "base/text.h"
#include "base/util.h"

#define NAME_START LETTERS "_"
#define NAME_REST NAME_START DIGITS

struct compiler {
    struct copy_program *program;
    const char *at;
    struct error *err;
};

static bool refuse_size(struct compiler *compiler)
{
    return error_set(compiler->err, "there are too many paths");
}

static struct copy_name make_name(const char *text, size_t length, size_t width)
{
    struct copy_name name = {length, {0}};
    for (size_t i = 0; i < length; i++)
        ((char *)name.words)[i * width] = text[i];
    return name;
}

/* 0 when there is no room. */
static uint16_t append_name(struct copy_program *program, struct copy_name name)
{
    program->name_count = MAX(program->name_count, 1U);
    if (program->name_count == PROGRAM_NAMES_MOST)
        return 0;
    program->names[program->name_count] = name;
    return program->name_count++;
}

static bool is_plain(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~' || text[i] == '\\')
            return false;
    return true;
}

/* 0 on failure. */
static uint16_t add_name(struct compiler *compiler, const char *text, size_t length)
{
    struct copy_program *program = compiler->program;
    if (length >= NAME_BYTES)
        return error_set(compiler->err, "a name or key has over %d characters", NAME_BYTES - 1);
    if (!is_plain(text, length))
        return error_set(compiler->err, "a key must be printable ASCII, with no backslash");
    struct copy_name name = make_name(text, length, 1);
    for (size_t i = 1; i < program->name_count; i++)
        if (memcmp(&program->names[i], &name, sizeof(name)) == 0)
            return i;
    return append_name(program, name) ?: refuse_size(compiler);
}

/* Wider characters leave room for fewer of them. */
static uint16_t add_ending(struct compiler *compiler, const char *text)
{
    uint16_t last = 0;
    for (size_t width = 1; width <= 4; width *= 2) {
        size_t length = MIN(strlen(text), (NAME_BYTES - 1) / width);
        last = append_name(compiler->program, make_name(strchr(text, 0) - length, length, width));
    }
    return last ? last - 2 : refuse_size(compiler);
}

static bool add_op(struct compiler *compiler, enum copy_op_kind kind, int16_t operand)
{
    struct copy_program *program = compiler->program;
    if (program->op_count == PROGRAM_OPS_MOST)
        return refuse_size(compiler);
    program->ops[program->op_count++] = (struct copy_op){kind, operand};
    program->op_kinds |= 1U << kind;
    return true;
}

static bool add_named_op(struct compiler *compiler, enum copy_op_kind kind, size_t length)
{
    uint16_t name = add_name(compiler, compiler->at, length);
    compiler->at += length;
    return name && add_op(compiler, kind, (int16_t)name);
}

static bool take(struct compiler *compiler, const char *token)
{
    bool is_there = text_starts_with(compiler->at, token);
    compiler->at += is_there ? strlen(token) : 0;
    return is_there;
}

static bool refuse_token(struct compiler *compiler, const char *wanted)
{
    if (!*compiler->at)
        return error_set(compiler->err, "the path ends where %s should follow", wanted);
    if (*compiler->at & 0x80)
        return error_set(compiler->err, "names must be ASCII");
    return error_set(compiler->err, "the path has '%s' where %s should be", compiler->at, wanted);
}

static bool parse_name(struct compiler *compiler, enum copy_op_kind kind)
{
    if (!strspn(compiler->at, NAME_START))
        return refuse_token(compiler, "a name");
    return add_named_op(compiler, kind, strspn(compiler->at, NAME_REST));
}

static bool parse_index(struct compiler *compiler)
{
    char *end;
    long index = strtol(compiler->at, &end, 10);
    if (end == compiler->at)
        return refuse_token(compiler, "an index or a key");
    if (labs(MAX(index, -LONG_MAX)) > INT16_MAX)
        return error_set(compiler->err, "an index must be within %d of either end", INT16_MAX);
    compiler->at = end;
    return add_op(compiler, OP_INDEX, (int16_t)index);
}

/* A key may lack its quotes, since a shell takes them off. */
static bool parse_item(struct compiler *compiler)
{
    const char *quote = take(compiler, "\"") ? "\"" : take(compiler, "'") ? "'" : NULL;
    bool is_parsed;
    if (quote)
        is_parsed = add_named_op(compiler, OP_KEY, strcspn(compiler->at, quote)) &&
                    (take(compiler, quote) || refuse_token(compiler, "a closing quote"));
    else if (strspn(compiler->at, NAME_START))
        is_parsed = add_named_op(compiler, OP_KEY, strcspn(compiler->at, "[]\"'"));
    else
        is_parsed = parse_index(compiler);
    return is_parsed && (take(compiler, "]") || refuse_token(compiler, "']'"));
}

static bool parse_step(struct compiler *compiler, const struct copy_source *source)
{
    if (take(compiler, "."))
        return parse_name(compiler, OP_ATTRIBUTE);
    if (take(compiler, "["))
        return parse_item(compiler);
    if (source->is_built_in && take(compiler, "@callback"))
        return add_op(compiler, OP_CALLBACK, 0);
    if (*compiler->at == '(')
        return error_set(compiler->err, "a path cannot call anything");
    return refuse_token(compiler, "'.' or '['");
}

static bool parse_steps(struct compiler *compiler, const struct copy_source *source)
{
    if (!parse_name(compiler, OP_LOCAL))
        return false;
    for (int steps = 1; *compiler->at; steps++) {
        if (source->is_built_in && (*compiler->at == ' ' || text_equal(compiler->at, "@awaiter") ||
                                    text_equal(compiler->at, "@task")))
            return true;
        if (steps == PATH_STEPS_MOST)
            return error_set(compiler->err, "a path has at most %d steps", PATH_STEPS_MOST);
        if (!parse_step(compiler, source))
            return false;
    }
    return true;
}

static bool parse_path(struct compiler *compiler, const struct copy_source *source)
{
    if (!parse_steps(compiler, source))
        return false;
    if (take(compiler, " is ")) {
        if (!parse_steps(compiler, source) || !add_op(compiler, OP_IS, !*compiler->at))
            return false;
        if (!*compiler->at)
            return true;
    }
    if (take(compiler, " and ")) {
        /* This lets the walk start a second path. */
        compiler->program->op_kinds |= 1U << OP_IS;
        if (!parse_steps(compiler, source))
            return false;
    }
    if (take(compiler, "@awaiter"))
        return add_op(compiler, OP_AWAITER, 0);
    if (take(compiler, "@task")) {
        compiler->program->op_kinds |= 1U << OP_AWAITER;
        return add_op(compiler, OP_TASK, 0);
    }
    if (*compiler->at)
        return refuse_token(compiler, "its end");
    return add_op(compiler, source->is_only_text ? OP_TEXT : OP_TEXT_OR_NUMBER, 0);
}

static bool add_function(struct compiler *compiler, const struct copy_source *source,
                         struct copy_rule *rule)
{
    const char *function = source->function, *dot = strrchr(function, '.');
    const char *name = dot ? dot + 1 : function;
    if (!*name || *function == '.' || function[strspn(function, NAME_REST ".<>")])
        return error_set(compiler->err, "'%s' is not a function's name in ASCII", function);
    rule->function = add_name(compiler, name, strlen(name));
    rule->qualified = dot ? add_name(compiler, function, strlen(function)) : 0;
    rule->file = source->file ? add_ending(compiler, source->file) : 0;
    return rule->function && (rule->qualified || !dot) && (rule->file || !source->file);
}

bool copy_program_add(struct copy_program *program, const struct copy_source *source,
                      struct error *err)
{
    struct compiler compiler = {program, source->path, err};
    struct copy_rule rule = {.first_op = program->op_count};
    if (program->rule_count == PROGRAM_RULES_MOST)
        return refuse_size(&compiler);
    if (!add_function(&compiler, source, &rule) || !parse_path(&compiler, source))
        return false;
    uint64_t bit = 1ULL << program->rule_count;
    program->rules_by_length[program->names[rule.function].length] |= bit;
    program->rule_by_bit[BIT_HASH(bit)] = program->rule_count;
    program->rules[program->rule_count++] = rule;
    return true;
}

bool copy_program_add_running_task(struct copy_program *program, struct error *err)
{
    static const char module[] = "_asyncio", dict[] = "_current_tasks";
    struct compiler compiler = {program, .err = err};
    program->tasks_module = add_name(&compiler, module, strlen(module));
    program->tasks_dict = add_name(&compiler, dict, strlen(dict));
    program->op_kinds |= 1U << OP_RUNNING_TASK;
    return program->tasks_module && program->tasks_dict;
}

struct op_text copy_op_spell(const struct copy_program *program, size_t op)
{
    struct copy_op found = program->ops[op % PROGRAM_OPS_MOST];
    struct op_text spelled = {"callback"};
    if (found.kind == OP_INDEX)
        snprintf(spelled.text, sizeof(spelled.text), "[%d]", found.operand);
    else if (found.kind <= OP_KEY)
        snprintf(spelled.text, sizeof(spelled.text), "'%.*s'", NAME_BYTES - 1,
                 (const char *)program->names[found.operand].words);
    return spelled;
}
