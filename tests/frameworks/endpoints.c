/* --endpoints and --tests over releases and interpreters. */
#include "support/endpoints.h"

#include "support/test.h"

/* clang-format off */
#define CHECK_ALL(tag, set)                                                                        \
    Test(endpoints_##tag, flask) { check_web_app(python_require(set), "flask", NULL); }            \
    Test(endpoints_##tag, django_wsgi) { check_web_app(python_require(set), "django", NULL); }     \
    Test(endpoints_##tag, django_asgi) { check_web_app(python_require(set), "django", "asgi"); }   \
    Test(endpoints_##tag, django_mixed) { check_web_app(python_require(set), "django", "mixed"); } \
    Test(endpoints_##tag, fastapi) { check_web_app(python_require(set), "fastapi", NULL); }        \
    Test(endpoints_##tag, fastapi_mixed) { check_web_app(python_require(set), "fastapi", "mixed"); } \
    Test(endpoints_##tag, idle_workers) { check_idle_workers(python_require(set)); }               \
    Test(endpoints_##tag, aiohttp) { check_web_app(python_require(set), "aiohttp", NULL); }        \
    Test(endpoints_##tag, celery_prefork) { check_celery(python_require(set), "prefork"); }        \
    Test(endpoints_##tag, celery_threads) { check_celery(python_require(set), "threads"); }        \
    Test(endpoints_##tag, celery_solo) { check_celery(python_require(set), "solo"); }              \
    Test(endpoints_##tag, pytest) { check_pytest(python_require(set), "0"); }                      \
    Test(endpoints_##tag, pytest_xdist) { check_pytest(python_require(set), "2"); }

CHECK_ALL(3_8, "frameworks_4-3.8")
CHECK_ALL(3_9, "frameworks_4-3.9")
CHECK_ALL(3_10, "frameworks_3-3.10")
CHECK_ALL(3_11, "frameworks_3-3.11")
CHECK_ALL(3_12, "frameworks-3.12")
CHECK_ALL(3_13, "frameworks_2-3.13")
CHECK_ALL(3_14, "frameworks-3.14")
CHECK_ALL(3_14t, "frameworks-3.14t")
CHECK_ALL(3_15, "frameworks-3.15")
/* clang-format on */
