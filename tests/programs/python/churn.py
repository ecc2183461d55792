"""Stalls over and over while functions, frames and coroutines are made and freed.

Each stall runs one family of functions, in which left() and right() each call a leaf of their own. So a frame
from another family, under the wrong caller or on the wrong line was never on the stack.
"""
import asyncio
import random
import sys
import time

STALLS = int(sys.argv[1]) if len(sys.argv) > 1 else sys.maxsize
STALL_SECONDS = 0.008
SOURCE = """\
def left_leaf{0}(): kept[int(random() * len(kept))] = [{{"a": [0] * 30}}, (kept,)]
def right_leaf{0}(): kept[int(random() * len(kept))] = [{{"b": [1] * 300}}, (kept,)]
def left{0}(): left_leaf{0}()
async def right{0}(): right_leaf{0}()
async def outer{0}(deadline):
    while monotonic() < deadline:
        left{0}()
        await right{0}()
"""
kept = [None] * 20000


async def main():
    print("ready", flush=True)
    for count in range(STALLS):
        family = count % 7
        names = {"kept": kept, "random": random.random, "monotonic": time.monotonic}
        exec(compile(SOURCE.format(family), f"/srv/family{family}.py", "exec"), names)
        await asyncio.create_task(names[f"outer{family}"](time.monotonic() + STALL_SECONDS))
        names.clear()
        await asyncio.sleep(0.001)


asyncio.run(main())
