"""Reliable publishing, through libtrawl."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from ctypes import create_string_buffer
from typing import Self

from ._native import library
from .errors import Error, Rejected, TimedOut
from .events import Event, encode
from .http import FilePath

_OK, _INVALID, _TIMED_OUT = 0, 2, 3
_TAKEN, _ACKNOWLEDGED, _REJECTED = range(3)
_MOST_BOOKMARK = 64
# Python handles a signal only between calls into C, so no call waits longer than this.
_SLICE_MS = 50


class Publisher:
    """Sends events in order until the appliance has them on disk, each exactly once. `Client.publisher` makes one.

    Leaving its `with` block flushes it, unless by an exception. Threads may share it.
    """

    def __init__(self, settings: Mapping[str, FilePath | None]) -> None:
        self._native, self._lock = library(), threading.Lock()
        self._handle = self._native.trawl_publisher_new()
        if not self._handle:
            raise MemoryError
        self._free = weakref.finalize(self, self._native.trawl_publisher_free, self._handle)
        self._free.atexit = False
        for name, value in settings.items():
            if value:
                self._check(self._native.trawl_publisher_set(self._handle, name.encode(), os.fsencode(value)))
        self._check(self._native.trawl_publisher_open(self._handle))
        self._reported = self.rejected

    def publish(self, event: Event, *, type: str | None = None, bookmark: bytes = b"",
                timeout: float | None = None) -> None:
        """Puts the event in the spool, and waits only while that is full. The bookmark is stored with it."""
        if not isinstance(bookmark, bytes):
            raise TypeError("a bookmark is bytes; for a number or a string, write str(place).encode()")
        message = encode(event, type)
        self._wait(lambda ms: self._native.trawl_publish_with_bookmark(
            self._handle, message, len(message), bookmark, len(bookmark), ms), timeout)

    def flush(self, timeout: float | None = None) -> None:
        """Waits until every event is on the appliance's disk. Unreadable ones raise Rejected, once."""
        self._wait(lambda ms: self._native.trawl_publisher_flush(self._handle, ms), timeout)
        with self._lock:
            self._require_open()
            count = self._native.trawl_publisher_get(self._handle, _REJECTED) - self._reported
            self._reported += count
            latest = self._native.trawl_publisher_rejection(self._handle).decode(errors="replace")
        if count:
            raise Rejected(f"the appliance rejected {count} of the events; the latest: {latest}", count)

    def close(self) -> None:
        """Does not flush. A spool file keeps what is unacknowledged for the next publisher that opens it."""
        with self._lock:
            self._free()

    @property
    def taken(self) -> int:
        """The events that the spool has ever taken. After a crash, go on with the next."""
        return self._number(_TAKEN)

    @property
    def acknowledged(self) -> int:
        return self._number(_ACKNOWLEDGED)

    @property
    def rejected(self) -> int:
        return self._number(_REJECTED)

    @property
    def bookmark(self) -> bytes:
        """The latest bookmark, which a spool file keeps through a crash."""
        room = create_string_buffer(_MOST_BOOKMARK)
        with self._lock:
            self._require_open()
            length = self._native.trawl_publisher_bookmark(self._handle, room, len(room))
        return room.raw[:length]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None and self._free.alive:
                self.flush()
        finally:
            self.close()

    def _require_open(self) -> None:
        if not self._free.alive:
            raise ValueError("the publisher is closed")

    def _number(self, which: int) -> int:
        with self._lock:
            self._require_open()
            return int(self._native.trawl_publisher_get(self._handle, which))

    def _check(self, status: int) -> None:
        if status != _OK:
            message = self._native.trawl_publisher_error(self._handle).decode(errors="replace")
            raise {_INVALID: ValueError, _TIMED_OUT: TimedOut}.get(status, Error)(message)

    def _wait(self, attempt: Callable[[int], int], timeout: float | None) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            with self._lock:
                self._require_open()
                status = attempt(int(max(0, min(_SLICE_MS, (deadline - time.monotonic()) * 1000))))
                if status != _TIMED_OUT or time.monotonic() >= deadline:
                    return self._check(status)
