"""A task that blocks its loop inside SQLAlchemy's greenlet."""
import asyncio
import time

from sqlalchemy.ext.asyncio import create_async_engine


def migrate(connection):
    print("ready", flush=True)
    time.sleep(3600)


async def handle():
    async with create_async_engine("sqlite+aiosqlite://").connect() as connection:
        await connection.run_sync(migrate)


asyncio.run(handle())
