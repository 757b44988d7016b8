/* Command lines lose their secrets, and nothing else. */
#include "base/secrets.h"
#include "support/test.h"

/* Arguments are separated by '|'. */
static const char *masked(const char *line, bool is_cut)
{
    char *arguments = textf("%s", line);
    for (char *at = arguments; (at = strchr(at, '|'));)
        *at++ = '\0';
    return keep(secrets_mask(arguments, strlen(line), is_cut));
}

Test(secrets, are_masked)
{
    static const char *const cases[][2] = {
        {"app|--password|two words|-v", "app --password *** -v"},
        {"app|--api-key=two words|--dbPass|-x|-v", "app --api-key=*** --dbPass *** -v"},
        {"app|--use-token|--secret|x", "app --use-token --secret ***"},
        {"app|-auth|-password|x", "app -auth *** ***"},
        {"env|DB_PASSWORD=a b|PGPASSWORD=x|AWS_SECRET_ACCESS_KEY=x|app",
         "env DB_PASSWORD=*** PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** app"},
        {"app|--db|postgres://shop:x@db/shop", "app --db postgres://shop:***@db/shop"},
        {"app|--db=redis://:a/b@c#d@db:6379/0", "app --db=redis://:***@db:6379/0"},
        {"app|amqp://me@corp:1234@mq", "app amqp://me@corp:***@mq"},
        {"pip|git+https://x@host/a.git", "pip git+https://***@host/a.git"},
        {"app|https://host/?token=x&page=2&sig=x", "app https://host/?token=***&page=2&sig=***"},
        {"app|host=db password=x user=me", "app host=db password=*** user=me"},
        {"app|host=db password = 'a \\' b' user=me", "app host=db password = *** user=me"},
        {"app|Server=db;Pwd=x", "app Server=db;Pwd=***"},
        {"sh|-c|TOKEN=x app --password 'a b' --key=\"a b\" --secret a\\ b -v",
         "sh -c TOKEN=*** app --password *** --key=*** --secret *** -v"},
        {"sh|-c|app '--password' x \\\n --token \\\n x -v",
         "sh -c app '--password' *** \\\n --token \\\n *** -v"},
        {"sh|-c|sh -c \"app --token \\\"a b\\\"\"", "sh -c sh -c \"app --token \\***"},
        {"app|{\"password\": \"a b\", \"n\": 1}", "app {\"password\": ***, \"n\": 1}"},
        {"app|-H|Authorization: Bearer x|-v", "app -H Authorization: *** -v"},
        {"app|-H|X-Api-Key:x|-H|Authorization:Bearer x",
         "app -H X-Api-Key:*** -H Authorization:***"},
        {"app|--api-keys|x|--access-tokens|x|--passcode|x",
         "app --api-keys *** --access-tokens *** --passcode ***"},
        {"app|--user|bob:x|--user=bob:x|HTTPS://x@h",
         "app --user bob:*** --user=bob:*** HTTPS://***@h"},
        {"worker: app --password x -v", "worker: app --password *** -v"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(masked(cases[i][0], false), cases[i][1]);
}

Test(secrets, other_arguments_stay)
{
    static const char *const lines[] = {
        "app --max-tokens 100 --tokenizer=bert --author me --keyboard us",
        "gunicorn auth:app --bind http://host:8000 token.py secret x",
        "app http://host:80/@me ssh://git@host/a http://[::1]:80/a@b",
        "app --password",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        cr_expect_str_eq(masked(lines[i], false), lines[i]);
}

Test(secrets, no_cut_reveals_a_part_of_one)
{
    const char *line = "app|--token|ZZ|db://me:ZZ@ZZ@host|https://ZZ@host|-c|app --key 'Z Z' pw=ZZ";
    for (int length = 0; length <= (int)strlen(line); length++) {
        const char *shown = masked(textf("%.*s", length, line), true);
        cr_expect_null(strchr(shown, 'Z'), "%s", shown);
    }
}
