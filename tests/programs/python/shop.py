"""A FastAPI service whose routes block its loop. UPSTREAM is the port of a server that answers slowly."""
import asyncio
import os
import time

import requests
from fastapi import APIRouter, FastAPI

app = FastAPI()
shops = APIRouter(prefix="/{shop}")
admin = FastAPI()


def fetch_price(item):
    return requests.get(f"http://127.0.0.1:{os.environ['UPSTREAM']}/{item}", timeout=60).text  # fetches


@shops.get("/prices/{item}")
async def price(shop: str, item: str):
    await asyncio.sleep(0)
    return fetch_price(item)


async def recount():
    time.sleep(float(os.environ.get("SLEEP", 0.2)))


@admin.post("/stock/{item}")
async def stock(item: str):
    await asyncio.gather(recount(), asyncio.sleep(0))  # gathers


@app.middleware("http")
async def audit(request, call_next):
    if request.url.path.startswith("/audited"):
        await recount()
    return await call_next(request)


app.include_router(shops, prefix="/shops")
app.mount("/admin", admin)
