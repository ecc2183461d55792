"""Usage: python exports.py SOCKET. An aiohttp service whose one handler blocks its loop."""
import asyncio
import sys
import time

from aiohttp import web


async def export(request):
    await asyncio.sleep(0)
    time.sleep(1000)  # sleeps


reports = web.Application()
reports.router.add_put("/exports/{id:[0-9]+}", export)
app = web.Application()
app.add_subapp("/reports", reports)
web.run_app(app, path=sys.argv[1], print=lambda _: print("ready", flush=True))
