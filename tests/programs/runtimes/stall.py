"""Usage: stall.py asyncio|uvloop.  Once the file "go" exists: a stall, a name lookup, and a pause after the loop."""
import asyncio
import os
import sys
import time


async def main():
    open("ready", "w").close()
    while not os.path.exists("go"):
        await asyncio.sleep(0.01)
    time.sleep(0.15)
    await asyncio.get_running_loop().getaddrinfo("localhost", 80)
    await asyncio.sleep(0.05)


if sys.argv[1] == "uvloop":
    import uvloop

    uvloop.install()
asyncio.run(main())
time.sleep(0.3)
