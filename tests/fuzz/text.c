/* What people type, and names. The input's first byte picks a parser. */
#include "base/text.h"
#include "analysis/match.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/units.h"
#include "cli/parse.h"
#include "cpython/copy_compiler.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "native/cython.h"
#include "native/demangle.h"
#include "servers/server.h"
#include "store/dates.h"
#include "store/load.h"
#include "store/store.h"
#include "unwind/label_plan.h"
#include "web/address.h"

#define NOW (UINT64_C(1773500000) * SECOND)

/* One word on each line. The command is not run. */
static void parse_command_line(char *text)
{
    if (strstr(text, "--match")) /* its parser is the C library's */
        return;
    AUTO_ARRAY char **words = NULL;
    while (text)
        array_push(words, strsep(&text, "\n"));
    int count = array_length(words);
    array_push(words, NULL);
    const struct command *command = command_named(words[0]);
    AUTO(options_deinit) struct options options = count % 2 ? py_spy_defaults : (struct options){0};
    struct error err = {0};
    if (!command || command->parse ? !pyflame_parse(&options, count, words, &err)
                                   : !options_parse(&options, command, count, words, &err))
        expect_cause(&err);
}

/* One --label-from on each line. */
static void parse_paths(char *text)
{
    AUTO_ARRAY const char **lines = NULL;
    while (text)
        array_push(lines, strsep(&text, "\n"));
    struct unwind_options options = {.endpoints = true, .tests = true, .labels_from = lines};
    AUTO(label_plan_deinit) struct label_plan plan = {0};
    struct error err = {0};
    if (!label_plan_build(&plan, &options, &err)) {
        expect_cause(&err);
        return;
    }
    const struct copy_program *program = &plan.program;
    for (size_t i = 0; i < array_length(lines); i++) {
        size_t op = program->rules[i].first_op;
        expect(program->ops[op].kind == OP_LOCAL);
        while (program->ops[++op].kind != OP_TEXT_OR_NUMBER)
            expect(program->ops[op].kind > OP_LOCAL && program->ops[op].kind <= OP_INDEX);
        expect(op - program->rules[i].first_op <= PATH_STEPS_MOST);
    }
    for (size_t op = 0; op < program->op_count; op++)
        expect_clean(copy_op_spell(program, op).text);
}

static void parse_date(char *text)
{
    uint64_t moment, again;
    char spelled[DATE_TEXT_SIZE];
    struct error err = {0};
    if (!date_parse(text, NOW, &moment, &err)) {
        expect_cause(&err);
        return;
    }
    expect(date_parse(date_format(moment, spelled), NOW, &again, &err));
    expect(again == moment - moment % SECOND);
}

static void parse_quantities(char *text)
{
    uint64_t value;
    struct error err;
    struct py_version version;
    parse_number(text, &value);
    expect(!parse_duration(text, &value, &err) || value <= INT64_MAX);
    expect(!parse_size(text, &value, &err) || value <= INT64_MAX);
    py_version_parse(&version, text, &err);
}

static void parse_addresses(char *text)
{
    struct error err;
    union web_address address;
    web_host_is_ours(text);
    if (web_address_parse(text, &address, &err)) {
        AUTO_FREE char *spelled = web_address_spell(&address);
        expect(web_host_is_ours(spelled));
    }
    AUTO(server_destroyp) struct server *server = server_create(text, "", &err);
    expect(!server || (location_is_url(text) && !strpbrk(server->path, "'\"`\\ \n?#")));
}

static void parse_credentials(char *text)
{
    AUTO(auth_deinit) struct auth auth;
    struct error err;
    if (!auth_init(&auth, file_holding(text, strlen(text)), &err))
        return;
    expect(!auth.token || !strpbrk(auth.token, "\r\n"));
    auth_redact(&auth, text);
}

static void parse_file_names(char *text)
{
    struct window_file window;
    expect(!window_from_name(text, &window) || text_equal(window.name, text));
    AUTO_FREE char *clean = utf8_clean(text, strlen(text));
    AUTO_FREE char *path = path_without_releases(clean);
    expect_clean(path);
    AUTO_FREE char *printable = text_printable(text);
    expect_printable(printable, strlen(printable));
}

static void parse_symbol(char *text)
{
    char name[FUNCTION_NAME_MAX];
    demangle(text, name);
    expect(strnlen(name, sizeof(name)) < sizeof(name));
    cython_function_name(text, &(struct function_index){0});
}

void fuzz_text(const uint8_t *data, size_t size)
{
    static void (*const parsers[])(char *text) = {
        parse_command_line, parse_date,       parse_quantities, parse_addresses,
        parse_credentials,  parse_file_names, parse_symbol,     parse_paths,
    };
    if (!size)
        return;
    AUTO_FREE char *text = input_as_string(data + 1, size - 1);
    parsers[(uint8_t)(data[0] - '0') % COUNT_OF(parsers)](text);
}
