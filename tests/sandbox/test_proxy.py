import asyncio
import socket

import pytest

from aces_ci.sandbox.proxy import Proxy, may_reach, rule_for

ALLOW = ["Api.Shop.test", "*.cdn.test", "db.test:5432", "https://docs.test/", "own.cdn.test", "bad:port"]


def exchange(proxy, sent):
    async def run():
        ours, theirs = socket.socketpair()
        serving = asyncio.create_task(proxy.serve(theirs))
        reader, writer = await asyncio.open_connection(sock=ours)
        writer.write(sent.encode())
        received = await reader.read()
        writer.close()
        await serving
        return received.decode()

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("host", "port", "rule"),
    [
        ("api.shop.test", 443, "api.shop.test"),
        ("api.shop.test", 22, None),
        ("x.api.shop.test", 443, None),
        ("a.b.cdn.test", 80, "*.cdn.test"),
        ("own.cdn.test", 80, "own.cdn.test"),
        ("cdn.test", 443, None),
        ("evilcdn.test", 443, None),
        ("db.test", 5432, "db.test"),
        ("db.test", 443, None),
        ("docs.test", 443, "docs.test"),
    ],
)
def test_rules_match_whole_names_and_ports(host, port, rule):
    assert rule_for(ALLOW, host, port) == rule


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.17.0.1", "192.168.0.1", "100.64.0.1", "169.254.1.1", "224.0.0.1"),
        *("::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"),
    ],
)
def test_a_wildcard_opens_no_private_address(address):
    assert not may_reach("*.cdn.test", address)


def test_a_named_host_may_be_private_but_not_link_local():
    assert may_reach("*.cdn.test", "93.184.216.34")
    assert may_reach("db.test", "10.1.2.3")
    assert not may_reach("db.test", "169.254.1.1")
    assert not may_reach("db.test", "::ffff:169.254.1.1")


def test_a_wildcard_does_not_reach_a_server_on_loopback(site):
    proxy = Proxy([f"*:{site.server_port}"])
    assert " 403 " in exchange(proxy, f"GET http://{site.address}/ HTTP/1.1\r\n\r\n")
    assert site.visits == []
    assert set(proxy.blocked) == {site.address}


def test_a_plain_request_goes_to_the_host_in_its_url(site):
    head = f"GET http://{site.address}/?q=1 HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: keep\r\nAccept: a\r\n\r\n"
    exchange(Proxy([site.address]), head)
    assert site.visits == [("/?q=1", {"Host": site.address, "Connection": "close", "Accept": "a"})]


def test_a_tunnel_carries_bytes_both_ways(site):
    received = exchange(Proxy([site.address]), f"CONNECT {site.address} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n")
    assert received.startswith("HTTP/1.1 200")
    assert received.endswith("hello")


@pytest.mark.parametrize(
    "head", ["nonsense", "GET / HTTP/1.1", "CONNECT a.test:port HTTP/1.1", "GET http://[ HTTP/1.1"]
)
def test_a_malformed_request_is_refused(head):
    assert " 400 " in exchange(Proxy([]), f"{head}\r\n\r\n")
