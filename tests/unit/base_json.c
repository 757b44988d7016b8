/* The JSON writer. */
#include "base/json.h"
#include "base/text.h"
#include "support/test.h"

static const char *document_in(struct json json)
{
    struct text_buffer buffer;
    json.out = text_buffer_open(&buffer);
    json_begin_object(&json, NULL);
    json_begin_array(&json, "rows");
    json_begin_object(&json, NULL);
    json_put_uint(&json, "id", UINT64_MAX);
    json_put_nonzero(&json, "line", 0);
    json_end(&json);
    json_put_bool(&json, NULL, true);
    json_end(&json);
    json_begin_array(&json, "none");
    json_end(&json);
    json_end(&json);
    return keep(text_buffer_close(&buffer));
}

Test(json, layouts)
{
    cr_assert_str_eq(document_in((struct json){.compact = true}),
                     "{\"rows\":[{\"id\":18446744073709551615,\"line\":null},true],\"none\":[]}\n");
    cr_assert_str_eq(
        document_in((struct json){.compact = true, .line_depth = 1}),
        "{\"rows\":[{\"id\":18446744073709551615,\"line\":null},true],\n\"none\":[]}\n");
    cr_assert_str_eq(document_in((struct json){.line_depth = 2}),
                     "{\n  \"rows\": [\n    {\"id\": 18446744073709551615, \"line\": null},\n"
                     "    true\n  ],\n  \"none\": []\n}\n");
}

Test(json, text_cannot_end_a_string_a_script_or_cdata)
{
    struct text_buffer buffer;
    struct json json = {.out = text_buffer_open(&buffer)};
    json_put_string(&json, NULL, "\"\\</script>]]>&\n\x7f\xff é\xe2\x80\xa8\xef\xbf\xbf");
    cr_assert_str_eq(keep(text_buffer_close(&buffer)),
                     "\"\\\"\\\\\\u003c/script\\u003e]]\\u003e\\u0026\\u000a\\u007f\xef\xbf\xbd "
                     "é\\u2028\\uffff\"");
}
