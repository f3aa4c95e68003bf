"""Reading the address of a server, without looking up any name."""

import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

OPENAI = "https://api.openai.com/v1"
_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_web_address(url: str) -> bool:
    """Whether it is an HTTP or HTTPS address with no user name, password or query."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = not re.search(r"[\s\\@?#]", url)
        return plain and parts.scheme in _DEFAULT_PORTS and bool(parts.hostname) and parts.port != 0
    return False


def standard_spelling(address: str) -> str:
    """The address in a standard form, so that two ways of writing one server's address compare equal."""
    parts = urlsplit(address)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{parts.path.rstrip('/')}"


def is_loopback(host: str) -> bool:
    """Whether a host is this machine.

    No name is looked up, because one that resolves to this machine now may resolve to another when a request is sent.
    """
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
