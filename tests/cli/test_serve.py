"""What `stackdeck serve` accepts as an address and as a link. Nothing here opens a socket."""

from urllib.parse import parse_qsl

import pytest

from engine.model.errors import StackdeckError
from tui.models.link import Link
from tui.serve.address import Address, load_tls


@pytest.mark.parametrize(
    ("host", "options", "complaint"),
    [
        ("0.0.0.0", {}, "needs TLS"),
        ("192.0.2.1", {"public_url": "https://a.test"}, "needs TLS"),
        ("::", {"has_tls": True}, "needs --public-url"),
        ("127.0.0.1", {"behind_proxy": True}, "needs --public-url"),
        ("127.0.0.1", {"public_url": "https://a.test"}, "or --behind-proxy"),
        ("0.0.0.0", {"behind_proxy": True, "public_url": "http://a.test"}, "must start with https"),
        ("0.0.0.0", {"behind_proxy": True, "public_url": "https://a.test/deck"}, "with no path"),
        ("0.0.0.0", {"behind_proxy": True, "public_url": "https://me:pw@a.test"}, "https://HOST"),
        ("a.test", {}, "must be an IP address"),
    ],
)
def test_an_unsafe_or_incomplete_address_is_refused(host, options, complaint):
    with pytest.raises(StackdeckError, match=complaint):
        Address(host, 1, **options)


def test_hosts_are_written_as_browsers_send_them():
    assert Address("::1", 0).site(81).hosts == ("[::1]:81", "localhost:81")
    assert Address("0.0.0.0", 0, True, public_url="https://A.test:443/").site(81).url == "https://a.test"


def test_tls_needs_a_certificate_and_its_key(tmp_path):
    (file := tmp_path / "x.pem").write_text("text")
    for key, complaint in (None, "give both"), (file, "not a certificate"):
        with pytest.raises(StackdeckError, match=complaint):
            load_tls(file, key)


def test_a_link_reads_back_as_it_was_written():
    link = Link("shop", "acme/dev", "history", 12)

    assert Link.parse(parse_qsl(link.query)) == link
    assert Link.parse([("update", "3")]).tab == "history"


@pytest.mark.parametrize(
    "query",
    [
        "stack=..",
        "stack=../dev",
        "stack=a b",
        "stack=dev%0A",
        "stack=a&stack=b",
        "tab=shell",
        "update=0",
        "update=٣",
        "update=1&tab=config",
        "project=shop",
        "other=1",
    ],
)
def test_a_malformed_link_is_refused(query):
    with pytest.raises(StackdeckError, match="link"):
        Link.parse(parse_qsl(query))
