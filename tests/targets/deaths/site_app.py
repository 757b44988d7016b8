"""`flask_app` is for gunicorn, and `asgi_app` for uvicorn."""
import time

from flask import Flask

flask_app = Flask(__name__)


@flask_app.route("/report/<int:number>")
def slow_report(number):
    time.sleep(600)


@flask_app.route("/")
def index():
    return "served"


async def asgi_app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"served"})
