"""Django under gunicorn's threads; with `asgi` under uvicorn; with `mixed` also sync middleware."""
from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, StreamingHttpResponse
from django.template.response import TemplateResponse
from django.urls import include, path, re_path
from django.views import View

from cases import burn, case, has_option, serve_asgi, serve_wsgi

ASGI = has_option("asgi") or has_option("mixed")


@case("/", "/")
def view_root(request):
    return HttpResponse(burn())


@case("users/<int:number>/", "/users/7/")
def view_user(request, number):
    return HttpResponse(burn())


@case("shop/<region>/carts/<cart>/", "/shop/eu/carts/secret/")
def view_cart(request, region, cart):
    return HttpResponse(burn())


@case("^years/(?P<year>[0-9]{4})/$", "/years/2024/")
def view_year(request, year):
    return HttpResponse(burn())


@case("orders/<order>/", "/orders/secret/")
def view_order():
    return HttpResponse(burn())


class Order(View):
    def get(self, request, order):
        return view_order()


@case("async/<name>/", "/async/secret/", certain=ASGI)
async def view_async(request, name):
    return HttpResponse(burn())


@case("orm/<name>/", "/orm/secret/", kind="job")
def called_from_async():
    return burn()


async def view_orm(request, name):
    return HttpResponse(await sync_to_async(called_from_async)())


@case("page/<name>/", "/page/secret/", kind="job")
def render_page():
    return burn()


class Page(TemplateResponse):
    rendered_content = property(lambda self: render_page())


@case("stream/<name>/", "/stream/secret/", certain=ASGI)
def stream_part():
    return burn()


async def stream_body():
    yield stream_part()


def view_stream(request, name):
    return StreamingHttpResponse(stream_body() if ASGI else (stream_part() for _ in "1"))


@case("-", "404:/secret")
def handler404(request, exception):
    return HttpResponse(burn(), status=404)


def sync_only(get_response):
    return lambda request: get_response(request)


urlpatterns = [
    path("", view_root),
    path("users/<int:number>/", view_user),
    path("shop/<region>/", include([path("carts/", include([path("<cart>/", view_cart)]))])),
    re_path(r"^years/(?P<year>[0-9]{4})/$", view_year),
    path("orders/<order>/", Order.as_view()),
    path("async/<name>/", view_async),
    path("orm/<name>/", view_orm),
    path("page/<name>/", lambda request, name: Page(request, "page")),
    path("stream/<name>/", view_stream),
]
settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="test",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"]
    + ["__main__.sync_only"] * has_option("mixed"))
if ASGI:
    serve_asgi(get_asgi_application())
else:
    serve_wsgi(get_wsgi_application())
