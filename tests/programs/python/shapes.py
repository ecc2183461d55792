"""Usage: python shapes.py SHAPE. Each shape reaches hold() in a way that is hard for a stack walker."""
import asyncio
import functools
import gc
import json
import os
import re
import sys
import threading
import time


def describe(frame):
    code = frame.f_code
    return {"function": getattr(code, "co_qualname", code.co_name), "file": code.co_filename, "line": frame.f_lineno}


def hold():
    """Prints Python's own account of the caller's stack, then stays there: asleep, or running if SPIN is set."""
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.append(describe(frame))
        frame = frame.f_back
    print(json.dumps({"frames": frames, "tid": threading.get_native_id()}), flush=True)
    while os.environ.get("SPIN"):
        for _ in range(1000000):
            pass
    time.sleep(1000)


class Account:
    def __init__(self, now=True):
        if now:
            self.balance

    @property
    def balance(self):
        return sorted([1], key=functools.partial(self.total, 0))

    @staticmethod
    def total(*amounts):
        return [
            hold()
            for _ in amounts
        ]


def methods():
    # Often enough for the interpreter to specialise the call.
    for turn in range(200):
        Account(turn == 199)


def generators():
    def inner():
        yield hold()

    def outer():
        yield from inner()

    list(outer())


def unicode():
    source = "\n" * 70000 + "def 計算𠮷():\n  café()\ndef café():\n" + "  pass\n" * 300 + "  hold()\n計算𠮷()"
    exec(compile(source, "/srv/注文 é😀.py", "exec"), {"hold": hold})


def thread():
    threading.Thread(target=threading.Event().wait).start()
    threading.Thread(target=generators).start()
    threading.Thread(target=threading.Event().wait).start()


def deep(depth=900):
    return deep(depth - 1) if depth else hold()


async def blocks():
    await asyncio.sleep(0.01)
    hold()


async def shielded():
    await asyncio.shield(asyncio.create_task(blocks(), name="blocker"))  # shields


async def limited():
    await asyncio.wait_for(shielded(), 1000)  # limits


async def waited():
    await asyncio.wait([asyncio.create_task(limited())])  # waits


async def grouped():
    if not hasattr(asyncio, "TaskGroup"):
        return await waited()
    async with asyncio.TaskGroup() as group:
        group.create_task(waited())


async def gathered():
    await asyncio.gather(asyncio.sleep(1000), grouped())  # gathers


async def delegated():
    await asyncio.create_task(gathered())  # delegates


async def outermost():
    await delegated()  # begins


def awaiting():
    asyncio.run(outermost())


async def application(scope, receive, send):
    await outermost()


def serving():
    asyncio.run(application({"type": "http", "method": "GET", "path": "/shops/7"}, None, None))


async def abandon():
    task = asyncio.create_task(blocks())
    await asyncio.sleep(1000)
    task.cancel()


def unawaited():
    asyncio.run(abandon())


def regex():
    print("ready", flush=True)
    re.compile(r"^(\w+\s?)+$").match("a" * 100 + "!")  # matches


def collecting():
    kept = [[number] for number in range(500000)]
    print("ready", flush=True)
    while kept:
        gc.collect()  # collects


def crunch():
    time.sleep(0.05)
    print("ready", flush=True)
    sum(range(10**15))  # crunches


def gil():
    threading.Thread(target=crunch, name="cruncher").start()
    while True:
        time.sleep(0.001)


globals()[sys.argv[1]]()
