/* Text cut to a terminal's width. */
#include "base/fit.h"

#include <uniwidth.h>

#include "support/made_profile.h"
#include "support/test.h"

#define PYTHON "SQLCompiler.get_default_columns (django/db/models/sql/compiler.py:912)"
#define RUST "rayon::join<core::Map<I, fn(A) -> B>, polars::Sum<f64>>::call (_polars.so)"

static const char *fitted(const char *label, int columns)
{
    return keep(label_fit(label, columns));
}

Test(fit, a_label_loses_what_says_least)
{
    cr_assert_str_eq(fitted(PYTHON, 0), PYTHON);
    cr_assert_str_eq(fitted(PYTHON, 70), PYTHON);
    cr_assert_str_eq(fitted(PYTHON, 60),
                     "SQLCompiler.get_default_columns (.../sql/compiler.py:912)");
    cr_assert_str_eq(fitted(PYTHON, 42), "SQ...get_default_columns (compiler.py:912)");
    cr_assert_str_eq(fitted("create_subprocess_shell (asyncio/subprocess.py)", 30),
                     "create_subprocess_shell");
    cr_assert_str_eq(fitted(RUST, 42), "rayon::join<>::call (_polars.so)");
    cr_assert_str_eq(fitted("f.<locals>.<lambda> (one/two/app.py)", 30),
                     "f.<locals>.<lambda> (app.py)");
}

Test(fit, a_native_function_matters_more_than_its_binary)
{
    const char *const cases[][2] = {
        {"rayon::iter::plumbing::bridge_producer_consumer::helper::<A<B>>",
         "...bridge_producer_consumer::helper"},
        {"rayon::slice::sort::par_merge::<(u32, f64)>", "rayon::slice::sort::par_merge"},
        {"polars_core::frame::group_by::group_by_threaded::{closure#0}",
         "...group_by_threaded::{closure#0}"},
        {"<&polars_core::hashing::group_by_slice<u64>::{closure#0}::{closure#0} as "
         "core::ops::function::FnMut<(usize,)>>::call_mut",
         "...hashing::group_by_slice<>::{closure#0}"},
        {"<polars_utils::idx_vec::UnitVec<u32>>::reserve",
         "polars_utils::idx_vec::UnitVec<>::reserve"},
        {"random_bounded_fill", "random_bounded_fill (_polars_runtime)"},
        {"sort", "sort (.../_polars_runtime.abi3.so)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(
            fitted(textf("%s (_polars_runtime_32/_polars_runtime.abi3.so)", cases[i][0]), 42),
            cases[i][1]);
}

Test(fit, no_label_is_wider_than_its_room)
{
    const char *const labels[] = {PYTHON,
                                  RUST,
                                  textf("%s (名前/名前名前名前.py)", HOSTILE_NAME),
                                  "a<b<c (",
                                  "a::b::<>::名前名前名前名前名前::{closure#0}:: (/.so.1/)",
                                  "a/long/name/with/slashes/in/it (x)",
                                  " ()",
                                  ")",
                                  ""};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        for (int columns = 1; columns < 90; columns++) {
            const char *text = fitted(labels[i], columns);
            cr_assert(utf8_is_clean(text, strlen(text)) && !strchr(text, '\x1b'));
            cr_assert_leq(u8_strwidth((const uint8_t *)text, "UTF-8"), columns, "%s", text);
        }
    }
}

Test(fit, a_heading_is_wrapped_and_loses_nothing)
{
    struct text_buffer buffer;
    cr_assert_eq(put_wrapped("one two three unbreakable", 7, text_buffer_open(&buffer)), 4);
    cr_assert_str_eq(keep(text_buffer_close(&buffer)), "one two\nthree\nunbreak\nable\n");
}
