import asyncio
import socket

from distributed import Security
from distributed.comm import connect, listen

from gwdask.cluster.tls import isolate_failures


async def lose_one_of_two_connections():
    """Gives whether each is closed."""
    security, accepted = Security.temporary(), asyncio.Queue()
    listening = listen("tls://127.0.0.1", accepted.put, **security.get_listen_args("scheduler"))
    async with listening as server:
        options = security.get_connection_args("client")
        ours = [await connect(server.contact_address, **options) for _ in range(2)]
        theirs = [await accepted.get() for _ in ours]
        lost, kept = (comm.stream for comm in ours)
        socket.socket.shutdown(lost.socket, socket.SHUT_WR)
        waits = [lost.write(b"to no one"), kept.read_bytes(1)]
        closed = lost.closed(), kept.closed()
        for comm in ours + theirs:
            comm.abort()
        await asyncio.gather(*waits, return_exceptions=True)
        return closed


def test_a_failed_write_leaves_other_connections_open():
    isolate_failures()
    assert asyncio.run(lose_one_of_two_connections()) == (True, False)
