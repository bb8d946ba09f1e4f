"""Answers for every Pod of bench/busy. The address that a client connects to says which Pod it asks."""

import asyncio
import ipaddress
import json
import sys
import time
from collections import Counter
from pathlib import Path

PORT = 9102
FIRST = int(ipaddress.ip_address("10.77.0.1"))
# While this file exists, each Pod changes its state once a minute. Each does so at a second of its own.
CHANGING = Path(sys.argv[1])
HEAD = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n"

busy: dict[int, tuple[int, bool]] = {}
asked: dict[int, float] = {}
counts: Counter[str] = Counter()
longest_gap = 0.0


async def misbehave(pod: int, writer: asyncio.StreamWriter) -> None:
    writer.write(HEAD + (b"\xff\x00 nonsense\n" if pod == 2 else b""))
    while pod != 2:
        writer.write(b"#" if pod == 0 else b"other_metric 1\n" * 4096)
        await writer.drain()
        await asyncio.sleep(0.5 if pod == 0 else 0)


def state(pod: int) -> bool:
    global longest_gap
    now = time.monotonic()
    minute = int(now + pod) // 60
    last_minute, is_busy = busy.get(pod, (minute, False))
    if CHANGING.exists():
        longest_gap = max(longest_gap, now - asked.get(pod, now))
        if minute != last_minute:
            is_busy = not is_busy
            counts["changes"] += 1
    busy[pod], asked[pod] = (minute, is_busy), now
    return is_busy


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        await reader.readuntil(b"\r\n\r\n")
        pod = int(ipaddress.ip_address(writer.get_extra_info("sockname")[0])) - FIRST
        if pod > 1 << 16:
            writer.write(HEAD + json.dumps({"changes": counts["changes"], "longestGap": longest_gap}).encode())
        elif pod < 3:
            await misbehave(pod, writer)
        else:
            writer.write(HEAD + b"jobs_running %d\n" % state(pod))
    except (OSError, asyncio.IncompleteReadError):
        pass
    finally:
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(answer, "0.0.0.0", PORT, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
