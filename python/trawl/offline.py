"""Matching events in this process, with the code of `trawlctl run`."""

import os
import re
import threading
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from ctypes import c_char_p
from typing import Any

from ._native import library
from .errors import BadRules, Incomplete, TrawlWarning
from .events import Event, each, encode, encode_rules
from .match import Match, read_match

_USAGE = 2
_OPTION = re.compile(r"(?<![\w-])(?<!`trawlctl run )--([a-z][a-z-]*)=?")
_one_at_a_time = threading.Lock()


def _file(stack: ExitStack, lines: Iterable[bytes]) -> str:
    """A file in memory, since `run` reads its input twice to put it in order of time."""
    file = stack.enter_context(open(os.memfd_create("trawl"), "wb"))
    file.writelines(line + b"\n" for line in lines)
    file.flush()
    return f"/proc/self/fd/{file.fileno()}"


def _call(words: list[str]) -> tuple[int, bytes, str]:
    """The matcher runs on a thread of its own, so that this one can take Ctrl-C."""
    native, finished, outcome = library(), threading.Event(), []
    capture = native.trawl_run_new()
    if not capture:
        raise MemoryError

    def work() -> None:
        try:
            with _one_at_a_time:
                outcome.append(native.trawl_run(capture, len(words), (c_char_p * len(words))(*map(os.fsencode, words))))
        finally:
            finished.set()

    threading.Thread(target=work, daemon=True).start()
    try:
        finished.wait()
        matches, messages = native.trawl_run_matches(capture), native.trawl_run_messages(capture)
    finally:
        native.trawl_run_stop(capture)
        finished.wait()
        native.trawl_run_free(capture)
    if matches is None or messages is None:
        raise MemoryError
    return outcome[0], matches, messages.decode(errors="replace")


def run(rules: str, events: Event | Iterable[Event], *, type: str | None = None, drain: bool = False,
        tables: Mapping[str, Iterable[Mapping[str, Any]]] | None = None, **options: str | int | bool) -> list[Match]:
    """The matches of the rules, which are RDL, on the events. Events that have times are matched in their order.

    `type` makes every event one of that type, `drain` fires the deadlines that are left at the end, and `tables` has
    the rows of each table. Any other option of `trawlctl run` is given by its name, as in `time="created"`.
    """
    given = {"type": type, "drain": drain, **options}
    words = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
             for name, value in given.items() if value is not None and value is not False]
    with ExitStack() as stack:
        paths = {"rules": _file(stack, [encode_rules(rules)]), "events": _file(stack, map(encode, each(events)))}
        loaded = {name: _file(stack, map(encode, rows)) for name, rows in (tables or {}).items()}
        status, output, said = _call(["run", *words, *(f"--load={name}={path}" for name, path in loaded.items()),
                                      *paths.values()])
    names = {path: name for name, path in [*paths.items(), *loaded.items()]}
    said = re.sub(r"/proc/self/fd/\d+", lambda path: names.get(path[0], path[0]), said)
    said = re.sub(r"(?m)^trawlctl: (warning: )?", "", said).rstrip()
    if re.match(r"rules:(\d+:\d+: error:| )", said):
        raise BadRules(said)
    said = _OPTION.sub(lambda option: option[1].replace("-", "_") + "=", said)
    if status == _USAGE:
        raise ValueError(said)
    matches = [read_match(line) for line in output.splitlines()]
    if status:
        raise Incomplete(said, matches)
    for line in said.splitlines():
        warnings.warn(line, TrawlWarning, stacklevel=2)
    return matches
