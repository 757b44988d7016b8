"""A WSGI application."""
from pace import burn, say


def application(environment, start_response):
    burn(0.1)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]


say("ready")
