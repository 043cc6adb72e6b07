"""Keeping the credentials of a URL out of messages."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

# Shorter values of storage options, such as "true" or a region, are settings and not secrets.
_SHORTEST_SECRET = 10


def is_url(address: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", address) is not None


def without_credentials(text: str) -> str:
    """The text with each URL's password cut out, and its query, which may be a signature."""
    # A key can hold a slash, which is not that after a port.
    password = r"[^/\s:@]*:(?:[^/\s]*|(?!\d+/)[^\s@]*)"
    text = re.sub(rf"(://){password}@|(https?://)[^/\s]*@", r"\1\2", text)
    # Outside HTTP, a question mark can also be a wildcard.
    return re.sub(r"(https?://[^\s?]*)\?\S*|(://[^\s?]*)\?[\w-]+=\S*", r"\1\2", text)


def safe_cause(
    error: BaseException, address: str, storage_options: Mapping[str, Any] | None
) -> str:
    """Another library's error about `address`, on one line and with no secret."""
    # A store's XML reply can quote the key.
    message = re.sub(r"(?s)<(?:.*?<Code>(\w+)</Code>)?.*", r"\1", str(error))
    url = urlsplit(address)
    values = (str(it) for it in (storage_options or {}).values())
    secrets = [it for it in values if len(it) >= _SHORTEST_SECRET and not is_url(it)]
    for secret in filter(None, [url.query, unquote(url.query), url.password, *secrets]):
        message = message.replace(secret, "***")
    return " ".join(without_credentials(message).split())[:400]
