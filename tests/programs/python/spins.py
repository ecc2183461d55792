"""A reader that takes no notice of the end of its stream, unless the argument is `fixed`."""
import asyncio
import socket
import sys


class Feed:
    def __init__(self, connection):
        self.connection = connection

    def on_readable(self):
        if not self.connection.recv(100) and "fixed" in sys.argv:
            asyncio.get_running_loop().remove_reader(self.connection)


async def main():
    near, far = socket.socketpair()
    asyncio.get_running_loop().add_reader(near, Feed(near).on_readable)
    far.close()
    await asyncio.sleep(0.6 if "fixed" in sys.argv else 3.2)


asyncio.run(main())
