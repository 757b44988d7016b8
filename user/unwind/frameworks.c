/* Where frameworks keep the name of what they are working on. Rows for one function are
 * alternatives, for different releases or classes. None may lead to text that a client has sent. */
#include "unwind/label_plan.h"

#define ENDPOINT(framework, in, file_ending, from)                                                 \
    .owner = (framework), .key = LABEL_ENDPOINT, .function = (in), .file = (file_ending),          \
    .path = (from)
#define DJANGO(in, file) ENDPOINT("Django", in, "django/core/handlers/" file, "request" ROUTE)
#define STARLETTE(in, file, from) ENDPOINT("FastAPI or Starlette", in, file, from)
#define AIOHTTP(name)                                                                              \
    ENDPOINT("aiohttp", "_handle", "aiohttp/web_app.py", "match_info._route._resource." name)
#define WORKER(in, file, future)                                                                   \
    ENDPOINT("asyncio", in, file, future "@awaiter"), .is_optional = true

#define ROUTE ".resolver_match.route"
/* From an executor's job to the future that run_in_executor has made for it. */
#define WRAPPED "self.future._done_callbacks[0].__closure__[2]"
/* From a future to the one that asyncio.shield or asyncio.wait awaits in its place. */
#define RELAYED "@callback.__closure__[-1]"

const struct label_rule endpoint_rules[] = {
    {ENDPOINT("Flask", "dispatch_request", "flask/app.py", "rule.rule")},
    /* Hooks and streams. A request that has no rule has no such attribute. */
    {ENDPOINT("Flask", "wsgi_app", "flask/app.py", "ctx.request.url_rule.rule"),
     .is_optional = true},
    {ENDPOINT("Flask", "generator", "flask/helpers.py", "req_ctx.request.url_rule.rule"),
     .is_optional = true},
    {ENDPOINT("Flask", "generator", "flask/helpers.py", "ctx.request.url_rule.rule"),
     .is_optional = true},

    {DJANGO("_get_response", "base.py")},
    {DJANGO("_get_response_async", "base.py")},
    /* Middleware and streams. */
    {DJANGO("get_response", "base.py")},
    {DJANGO("process_request", "asgi.py")},
    {DJANGO("handle", "asgi.py")},
    /* A sync view under ASGI, which may begin before its task has come to wait for it. */
    {ENDPOINT("Django", "thread_handler", "asgiref/sync.py", "args[0].args[0]" ROUTE),
     .is_optional = true},

    /* Code has no qualified name before 3.11, so attributes tell Route, Mount and Host apart. */
    {STARLETTE("handle", "starlette/routing.py", "self.endpoint and self.path")},
    {STARLETTE("handle", "starlette/routing.py", "self._base_app and self.path"),
     .role = ROLE_PREFIX},
    {STARLETTE("handle", "starlette/routing.py", "self.host"), .role = ROLE_PREFIX},
    {STARLETTE("__call__", "starlette/routing.py", "self is scope['router']"), .role = ROLE_ROOT},
    /* Streams, and what is behind a BaseHTTPMiddleware, run in a task group's child. */
    {STARLETTE("_run_coro", "anyio/_core/_tasks.py",
               "self._cancel_scope._parent_scope._host_task@task"),
     .role = ROLE_PARENT},
    /* Since FastAPI stopped copying included routes, only their context has the whole path. */
    {STARLETTE("handle", "fastapi/routing.py", "app is self.app and self.path"),
     .has_namesakes = true},
    {STARLETTE("handle", "fastapi/routing.py",
               "methods is effective_context.methods and effective_context.path"),
     .has_namesakes = true},

    {AIOHTTP("_formatter")},
    {AIOHTTP("_path")},
    {AIOHTTP("_prefix")},

    {ENDPOINT("Celery", "trace_task", "celery/app/trace.py", "name")},

    /* Threads that work for a task. */
    {WORKER("run", "anyio/_backends/_asyncio.py", "future"), .not_above = "/queue.py"},
    {WORKER("_run_job", "anyio/_backends/_asyncio.py", "future" RELAYED)},
    {WORKER("run", "concurrent/futures/thread.py", WRAPPED), .has_namesakes = true},
    {WORKER("run", "concurrent/futures/thread.py", WRAPPED RELAYED), .has_namesakes = true},
    {WORKER("run", "asgiref/current_thread_executor.py", WRAPPED RELAYED)},
    {0},
};

#define PYTEST(label, from)                                                                        \
    "pytest", label, ROLE_VALUE, "call_and_report", "_pytest/runner.py", .path = (from)

const struct label_rule test_rules[] = {
    {PYTEST(LABEL_TEST, "item._id._str_cache")},
    {PYTEST(LABEL_TEST, "item._nodeid")},
    {PYTEST(LABEL_PHASE, "when")},
    {0},
};
