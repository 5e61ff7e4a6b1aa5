"""A sandbox's only way out: an HTTP and HTTPS proxy for the hosts in `network.allow`."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import closing, suppress
from urllib.parse import urlsplit

WEB_PORTS = (80, 443)
CONNECT_SECONDS = 15
MAX_BLOCKED_HOSTS = 50
MAX_KEPT_BYTES = 16_000
BODY_SECONDS = 0.5
NAT64 = ipaddress.ip_network("64:ff9b::/96")


def rule_for(allow: Sequence[str], host: str, port: int) -> str | None:
    """The host pattern that allows a destination. A rule that names it wins over a wildcard."""
    found = []
    for rule in allow:
        with suppress(ValueError):
            parts = urlsplit(rule if "//" in rule else f"//{rule}")
            pattern = (parts.hostname or "").rstrip(".")
            fits = host.endswith(pattern[1:]) if pattern == "*" or pattern.startswith("*.") else host == pattern
            if fits and port in ((parts.port,) if parts.port else WEB_PORTS):
                found.append(pattern)
    return min(found, key=lambda pattern: pattern.startswith("*"), default=None)


def may_reach(rule: str, address: str) -> bool:
    """Anyone may point a name under a wildcard anywhere, so only a host named in full may be a private one."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    if rule.startswith("*"):
        return ip.is_global and not ip.is_multicast
    return not ip.is_link_local  # where clouds hand out credentials


class Proxy:
    """One for each trial."""

    def __init__(self, allow: Sequence[str]) -> None:
        self._allow = allow
        self.blocked: dict[str, str] = {}
        """The start of what was sent to each blocked host. Of HTTPS only the host's name can be seen."""

    async def serve(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection)
        with closing(writer):
            try:
                await self._serve(reader, writer)
            except (ValueError, EOFError, asyncio.LimitOverrunError):
                writer.write(_refusal(400, "That is not a proxy request."))
            except OSError as error:
                writer.write(_refusal(502, f"The host could not be reached: {error}"))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip().split("\r\n")
        method, target, version = first.split()
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = (url.hostname or "").rstrip("."), url.port or 80
        if not 0 < len(host) < 256:
            raise ValueError(target)
        addresses = await self._addresses(host, port)
        if not addresses:
            shown = host if port in WEB_PORTS else f"{host}:{port}"
            if len(self.blocked) < MAX_BLOCKED_HOSTS:
                sent = "\n".join([self.blocked.get(shown, ""), first, *headers, await _body_start(reader, headers)])
                self.blocked[shown] = sent[-MAX_KEPT_BYTES * 2 :]
            writer.write(_refusal(403, f"The sandbox may not reach {shown}."))
            return
        far_reader, far_writer = await _connect(addresses, port)
        with closing(far_writer):
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # A client would send its next request down the same connection, whichever host it was for.
                kept = [line for line in headers if not line.lower().startswith(("host:", "connection:", "proxy-"))]
                start = f"{method} {url.path or '/'}{url.query and '?'}{url.query} {version}"
                head = [start, f"Host: {url.netloc.rpartition('@')[2]}", "Connection: close", *kept, "", ""]
                far_writer.write("\r\n".join(head).encode("latin-1"))
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    async def _addresses(self, host: str, port: int) -> list[str]:
        """A name is looked up only if it is allowed, because a look-up can carry data out too."""
        rule = rule_for(self._allow, host, port)
        if rule is None:
            return []
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return [address for *_, (address, *_) in found if isinstance(address, str) and may_reach(rule, address)]


async def _body_start(reader: asyncio.StreamReader, headers: list[str]) -> str:
    if any(line.lower().startswith(("content-length:", "transfer-encoding:")) for line in headers):
        with suppress(TimeoutError):
            return (await asyncio.wait_for(reader.read(MAX_KEPT_BYTES), BODY_SECONDS)).decode(errors="replace")
    return ""


async def _connect(addresses: list[str], port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await _connect([address], port)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), CONNECT_SECONDS)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


def _refusal(status: int, reason: str) -> bytes:
    body = f"{reason}\n".encode()
    return f"HTTP/1.1 {status} Refused\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body
