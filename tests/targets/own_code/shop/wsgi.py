import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path

settings.configure(SECRET_KEY="only for a test", ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__)
application = get_wsgi_application()

from shop import views  # noqa: E402

urlpatterns = [path(view.__name__, view) for view in (views.invoice, views.basket, views.clocks)]
os.write(1, b"ready\n")
