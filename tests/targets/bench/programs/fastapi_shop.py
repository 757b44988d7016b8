"""FastAPI under uvicorn: middleware, a dependency, SQLAlchemy, validation and a template."""
from typing import Annotated

import jinja2
import uvicorn
from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from pydantic import BaseModel
from sqlalchemy import ForeignKey, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from meter import Meter, listen

BLURB = jinja2.Template("<b>{{ product.name|title }}</b> by {{ product.maker.name }}",
                        autoescape=True)


class Table(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Maker(Table):
    __tablename__ = "maker"


class Product(Table):
    __tablename__ = "product"
    price: Mapped[float]
    maker_id: Mapped[int] = mapped_column(ForeignKey("maker.id"))
    maker: Mapped[Maker] = relationship()


class Offer(BaseModel):
    id: int
    price: float
    blurb: str


engine = create_engine("sqlite://")
Table.metadata.create_all(engine)
with Session(engine) as filling, filling.begin():
    filling.add_all(Product(name=f"product {i}", price=i, maker=Maker(name=f"maker {i}"))
                    for i in range(100))

app = FastAPI()
app.add_middleware(GZipMiddleware)
app.add_middleware(CORSMiddleware)
app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1"])


async def open_session():
    with Session(engine) as session:
        yield session
    meter.step_done()


@app.get("/products")
async def products(session: Annotated[Session, Depends(open_session)],
                   count: int = 10) -> list[Offer]:
    query = select(Product).where(Product.price > 5).order_by(Product.name).limit(count)
    return [Offer(id=product.id, price=product.price, blurb=BLURB.render(product=product))
            for product in session.scalars(query)]


@app.get("/catalogue")
def catalogue() -> str:
    """Runs in a worker thread."""
    return "".join(BLURB.render(product={"name": f"product {i}", "maker": {"name": f"maker {i}"}})
                   for i in range(300))


listener, port = listen()
meter = Meter(port)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
