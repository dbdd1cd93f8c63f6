"""Python's values as events, rules and names."""

import json
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from math import inf
from typing import Any
from uuid import UUID

# A mapping becomes JSON. Text and bytes are a message in any of Trawl's encodings.
Event = Mapping[str, Any] | str | bytes


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        if value != value:  # pandas' NaT
            return None
        # With no zone, Python means local time, and Trawl would read UTC.
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        # A database's long ids come as these, and a float would round them.
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, UUID | IPv4Address | IPv6Address):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"an event cannot hold this {type(value).__name__}; convert it to a string, number, list or dict")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _read_constant(name: str) -> float | None:
    return None if name == "NaN" else inf


def _json(event: Mapping[str, Any]) -> str:
    try:
        return _encoder.encode(event)
    except ValueError:
        # NaN is how NumPy and pandas write a missing value. An infinity is still an error.
        return _encoder.encode(json.loads(json.dumps(event, default=_plain), parse_constant=_read_constant))


def encode(event: Event, type: str | None = None) -> bytes:
    """With `type`, a mapping's own member of that name is an ordinary attribute."""
    if isinstance(event, Mapping):
        return _json({"trawl:type": type, **event} if type else event).encode()
    if not isinstance(event, str | bytes):
        raise TypeError(f"an event is a dict, a string or bytes, not {event.__class__.__name__}")
    if type:
        raise ValueError("type= is for events that are dicts; a message names its own type")
    # A file's lines come with their ends.
    return event.removesuffix("\n").removesuffix("\r").encode() if isinstance(event, str) else event


def encode_rules(rdl: str) -> bytes:
    if not isinstance(rdl, str):
        raise TypeError(f"rules are given as text, not {type(rdl).__name__}; for a file, use Path.read_text()")
    return rdl.encode()


def rule_names(names: Iterable[str]) -> list[str]:
    listed = list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError("give each rule's name as an argument of its own; for a list, write *names")
    return listed


def each(events: Event | Iterable[Event]) -> Iterable[Event]:
    """One event stands for a list of one, and not for its keys or its characters."""
    return [events] if isinstance(events, Mapping | str | bytes) else events
