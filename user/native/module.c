/* Opens a binary's tables on demand, and keeps the rule for each address. */
#include "native/module.h"

#include "base/array.h"
#include "base/text.h"
#include "elf/debug_file.h"
#include "native/builtins.h"
#include "native/plumbing.h"
#include "native/stubs.h"

static void site_destroy(struct site *site)
{
    free(site->rule.frame);
    array_free(site->places);
    free(site);
}

static void module_destroy(void *attachment)
{
    struct module *module = attachment;
    for (size_t i = 0; i < map_length(&module->sites); i++)
        site_destroy(map_pointer_at(&module->sites, i));
    map_free(&module->sites);
    map_free(&module->builtins);
    interner_free(&module->strings);
    cython_sources_deinit(&module->cython);
    function_index_deinit(&module->functions);
    dwarf_cfi_end(module->eh_frame);
    debug_info_destroy(module->debug_info);
    elf_file_destroy(module->debug_file);
    elf_file_destroy(module->mini_debug_file);
    free(module);
}

const char *module_keep_text(struct module *module, const char *text)
{
    return interner_keep_text(&module->strings, text, strlen(text));
}

static const char *find_evaluator(struct elf_file *file)
{
    /* From 3.6 the second only calls the first. */
    if (elf_file_exported_symbol(file, "_PyEval_EvalFrameDefault"))
        return "_PyEval_EvalFrameDefault";
    return elf_file_exported_symbol(file, "PyEval_EvalFrameEx") ? "PyEval_EvalFrameEx" : NULL;
}

struct module *module_of(struct binary *binary, const char *path)
{
    struct module *module = binary_attachment(binary);
    if (module)
        return module;
    module = xcalloc(1, sizeof(*module));
    module->file = binary_file(binary);
    module->path = module_keep_text(module, path);
    elf_file_build_id(module->file, module->build_id);
    module->evaluator = find_evaluator(module->file);
    module->is_c_library = plumbing_is_c_library(path);
    module->eh_frame = cfi_open(module->file);
    binary_attach(binary, module, module_destroy);
    return module;
}

static bool has_dwarf(struct elf_file *file)
{
    return elf_file_section(file, ".debug_info");
}

static struct elf_file *separate_debug_file(struct module *module, struct space *space)
{
    if (!module->debug_file_sought && !has_dwarf(module->file))
        module->debug_file = debug_file_find(module->file, module->path, space);
    module->debug_file_sought = true;
    return module->debug_file;
}

struct debug_info *module_debug_info(struct module *module, struct space *space)
{
    if (!module->debug_info_sought) {
        struct elf_file *separate = separate_debug_file(module, space);
        module->debug_info = debug_info_create(separate ? separate : module->file, space);
    }
    module->debug_info_sought = true;
    return module->debug_info;
}

static void index_functions(struct module *module, struct space *space)
{
    struct symbol_table full = symbol_table_full(module->file);
    if (!full.count && separate_debug_file(module, space))
        full = symbol_table_full(module->debug_file);
    if (!full.count && (module->mini_debug_file = debug_file_unpack_mini(module->file)))
        full = symbol_table_full(module->mini_debug_file);
    function_index_add(&module->functions, full);
    function_index_add(&module->functions, symbol_table_dynamic(module->file));
    bool serves_python =
        module->evaluator || strstr(module->path, ".cpython-") || strstr(module->path, ".abi3.");
    if (!full.count && serves_python)
        builtins_find(module->file, &module->builtins);
    module->functions_indexed = true;
}

const char *module_symbol(struct module *module, uint64_t address, struct space *space,
                          uint64_t *start)
{
    if (!module->functions_indexed)
        index_functions(module, space);
    return function_index_find(&module->functions, address, start);
}

/* Older start-up files have no call frame information for _start. */
static bool is_near_entry(struct module *module, uint64_t address)
{
    const Elf64_Ehdr *header = elf64_getehdr(module->file->elf);
    return header && header->e_entry && address - header->e_entry < ENTRY_CODE_SIZE;
}

static struct rule find_rule(struct module *module, uint64_t address, struct space *space)
{
    struct rule rule = cfi_rule(module->eh_frame, address);
    if (rule.kind != RULE_NONE)
        return rule;
    if (is_near_entry(module, address))
        return (struct rule){.kind = RULE_OUTERMOST};
    if (stub_start(module->file, address))
        return rule_at_entry();
    struct debug_info *info = module_debug_info(module, space);
    return cfi_rule(info ? debug_info_cfi(info) : NULL, address);
}

void module_enter_era(struct module *module, uint64_t era)
{
    if (module->era == era)
        return;
    module->era = era;
    for (size_t i = map_length(&module->sites); i-- > 0;) {
        struct site *site = map_pointer_at(&module->sites, i);
        if (site->is_used) {
            site->is_used = false;
        } else {
            map_remove(&module->sites, site->address);
            site_destroy(site);
        }
    }
}

struct site *module_site(struct module *module, uint64_t address, struct space *space)
{
    struct site *site = map_get_pointer(&module->sites, address);
    if (!site) {
        site = xcalloc(1, sizeof(*site));
        *site = (struct site){
            .rule = find_rule(module, address, space), .module = module, .address = address};
        map_put_pointer(&module->sites, address, site);
    }
    site->is_used = true;
    return site;
}
