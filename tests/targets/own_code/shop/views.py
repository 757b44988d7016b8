import collections
import functools
import time

from django.http import HttpResponse, JsonResponse
from django.template import Context, Engine

ROWS = Engine().from_string("{% for row in rows %}{{ row|floatformat:2 }} {% endfor %}")
spent = collections.Counter()


def timed(view):
    @functools.wraps(view)
    def timer(request):
        began = time.thread_time()
        response = view(request)
        spent[view.__name__] += time.thread_time() - began
        return response
    return timer


@timed
def invoice(request):
    return HttpResponse(ROWS.render(Context({"rows": range(900)})))


@timed
def basket(request):
    return HttpResponse(ROWS.render(Context({"rows": range(300)})))


def clocks(request):
    return JsonResponse(spent)
