"""Flask under gunicorn's threads."""
from flask import Blueprint, Flask, Response, stream_with_context
from flask.views import MethodView

from cases import burn, case, query, serve_wsgi

app = Flask(__name__)
shop = Blueprint("shop", __name__, url_prefix="/shop/<region>")
carts = Blueprint("carts", __name__, url_prefix="/carts")


@app.get("/")
@case("/", "/")
def view_root():
    return burn()


@app.get("/users/<int:number>")
@case("/users/<int:number>", "/users/7")
def view_user(number):
    return burn()


@app.get("/café/<name>")
@case("/café/<name>", "/caf%C3%A9/secret")
def view_accent(name):
    return burn()


@carts.get("/<cart>")
@case("/shop/<region>/carts/<cart>", "/shop/eu/carts/secret")
def view_cart(region, cart):
    return burn()


@carts.before_request
@case("/shop/<region>/carts/<cart>")
def hook_cart():
    burn()


@case("/orders/<order>", "/orders/secret")
def view_order():
    return burn()


class Order(MethodView):
    def get(self, order):
        return view_order()


@case("/stream/<name>", "/stream/secret")
def stream_body():
    yield "first"
    yield burn()


@app.errorhandler(404)
@case("-", "404:/secret")
def view_missing(error):
    return burn(), 404


@app.get("/query/<key>")
@case("/query/<key>", certain=False)
def view_query(key):
    return query()


app.add_url_rule("/stream/<name>", "stream",
                 lambda name: Response(stream_with_context(stream_body())))
app.add_url_rule("/orders/<order>", view_func=Order.as_view("order"))
shop.register_blueprint(carts)
app.register_blueprint(shop)
serve_wsgi(app)
