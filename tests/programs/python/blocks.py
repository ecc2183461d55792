"""Usage: python blocks.py LOOP [fixed] CASE... Each case blocks the loop once, or with "fixed" follows the advice for that."""
import asyncio
import concurrent.futures
import gc
import gzip
import hashlib
import json
import os
import re
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
import urllib.request

FIXED = "fixed" in sys.argv
NOISE = os.urandom(10000000)


def for_a_while(step):
    deadline = time.monotonic() + 0.25
    while time.monotonic() < deadline:
        step()


async def in_a_thread(function, *arguments):
    return await asyncio.to_thread(function, *arguments) if FIXED else function(*arguments)


async def sleeps():
    await asyncio.sleep(0.25) if FIXED else time.sleep(0.25)


async def fetches():
    await in_a_thread(lambda: urllib.request.urlopen(f"http://127.0.0.1:{os.environ['UPSTREAM']}/"))


async def reads():
    os.mkfifo("fifo")
    threading.Timer(0.25, lambda: open("fifo", "w").close()).start()
    await in_a_thread(lambda: open("fifo").close())
    os.unlink("fifo")


async def queries():
    rows = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1500000) SELECT sum(i) FROM n"
    await in_a_thread(lambda: sqlite3.connect(":memory:").execute(rows))


async def spawns():
    if FIXED:
        return await (await asyncio.create_subprocess_exec("sleep", "0.25")).wait()
    subprocess.run(["sleep", "0.25"], capture_output=True)


async def locks():
    await in_a_thread(lambda: threading.Event().wait(0.25))


async def encodes():
    rows = [{"price": number / 7} for number in range(20000)]
    for_a_while(lambda: json.dumps(rows))


async def matches():
    re.match(r"^(a+)+$", "a" * 23 + "!")


async def hashes():
    await in_a_thread(lambda: hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 1000000))


async def trusts():
    for_a_while(ssl.create_default_context)


async def compresses():
    await in_a_thread(lambda: gzip.compress(NOISE))


async def imports():
    with open("slow_module.py", "w") as module:
        module.write("import time\nend = time.monotonic() + 0.25\nwhile time.monotonic() < end: pass\n")
    sys.path.append(os.getcwd())
    import slow_module  # noqa: F401


async def collects():
    if FIXED:
        gc.freeze()
        return gc.collect()
    for_a_while(gc.collect)


def crunch():
    sum(range(30000000))


async def shares():
    done = asyncio.get_running_loop().run_in_executor(pool, crunch)
    while not done.done():
        await asyncio.sleep(0.001)


def count_primes():
    return sum(all(number % factor for factor in range(2, number)) for number in range(2, 300))


async def computes():
    deadline = time.monotonic() + 0.25
    while time.monotonic() < deadline:
        count_primes()
        if FIXED:
            await asyncio.sleep(0)


async def main():
    await asyncio.sleep(float(os.environ.get("START_MS", 300)) / 1000)
    for case in sys.argv[2 + FIXED :]:
        await asyncio.create_task(globals()[case](), name=case)
        await asyncio.sleep(0.05)


if __name__ == "__main__":
    pool = concurrent.futures.ProcessPoolExecutor(1) if FIXED else None
    if pool:
        pool.submit(int).result()
    if sys.argv[1] == "uvloop":
        import uvloop

        asyncio.set_event_loop(uvloop.new_event_loop())
    else:
        asyncio.set_event_loop(asyncio.new_event_loop())
    asyncio.get_event_loop().run_until_complete(main())
