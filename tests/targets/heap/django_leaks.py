"""django_leaks.py KIND: serves its own requests through Django's WSGI handler, and leaks."""

import io
import sys

import django
from django.conf import settings
from django.core.cache import cache
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, models
from django.dispatch import Signal
from django.http import HttpResponse
from django.template import Context, Template
from django.urls import path

KIND = sys.argv[1]
LOCAL_MEMORY = "django.core.cache.backends.locmem.LocMemCache"
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="hunter2",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", f"{__name__}.audit"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    CACHES={"default": {"BACKEND": LOCAL_MEMORY, "OPTIONS": {"MAX_ENTRIES": 10**9}}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()
AUDITED = []
ordered = Signal()


class Product(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


def audit(get_response):
    def middleware(request):
        if KIND == "middleware":
            AUDITED.append(request)
        return get_response(request)

    return middleware


def catalogue(request):
    products = list(Product.objects.all()[:50])
    page = Template("{% for p in all %}<li>{{ p.name }}{% endfor %}").render(
        Context({"all": products})
    )
    if KIND == "cache":
        cache.set(request.GET["visit"], page, None)
    if KIND == "signal":
        ordered.connect(lambda **_: products, weak=False)
    return HttpResponse(page)


urlpatterns = [path("", catalogue)]


def serve():
    application = WSGIHandler()
    for visit in range(10**9):
        environ = {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": "/",
            "QUERY_STRING": f"visit={visit}",
            "SERVER_NAME": "localhost",
            "SERVER_PORT": "80",
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(),
        }
        response = application(environ, lambda *_: None)
        assert response.status_code == 200
        response.close()
        if visit == 100:
            print("ready", flush=True)


with connection.schema_editor() as editor:
    editor.create_model(Product)
Product.objects.bulk_create(Product(name=f"product {n:>100}") for n in range(1000))
serve()
