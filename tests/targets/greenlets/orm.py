"""SQLAlchemy's asyncio bridge over aiosqlite. Task "reader" waits for a query that never ends. With
"blocking", task "blocker" then sleeps inside ORM code, and the loop with it.
"""

import asyncio
import sys
import threading
import time

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

has_begun = threading.Event()


def stall():
    has_begun.set()
    time.sleep(3600)


async def load_orders(engine):
    async with AsyncSession(engine) as session:
        connection = await (await session.connection()).get_raw_connection()
        await connection.driver_connection.create_function("stall", 0, stall)
        await session.execute(select(func.stall()))


def migrate(_session):
    print("ready", flush=True)
    time.sleep(3600)


async def upgrade(engine):
    async with AsyncSession(engine) as session:
        await session.run_sync(migrate)


async def main():
    engine = create_async_engine("sqlite+aiosqlite://")
    tasks = [asyncio.create_task(load_orders(engine), name="reader")]
    while not has_begun.is_set():
        await asyncio.sleep(0.01)
    if "blocking" in sys.argv:
        tasks.append(asyncio.create_task(upgrade(engine), name="blocker"))
    else:
        print("ready", flush=True)
    await asyncio.sleep(3600)


asyncio.run(main())
