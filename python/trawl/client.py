"""A running appliance."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import Rejected, Rejection, TrawlWarning
from .events import Event, each, encode, encode_rules, rule_names
from .http import FilePath, Server, segment
from .publisher import Publisher
from .watch import Watch

_BATCH_BYTES = 4 << 20


def _batches(events: Iterable[Event], type: str | None) -> Iterator[tuple[dict[int, bytes], bool]]:
    """The messages of each request by position, and whether they are lines. One that is no single line goes alone."""
    lines: dict[int, bytes] = {}
    size = 0
    for position, event in enumerate(events, 1):
        message = encode(event, type)
        if not message.strip():
            continue
        is_line = not isinstance(event, bytes) and b"\n" not in message
        if lines and (not is_line or size + len(message) > _BATCH_BYTES):
            yield lines, True
            lines, size = {}, 0
        if is_line:
            lines[position] = message
            size += len(message) + 1
        else:
            yield {position: message}, False
    if lines:
        yield lines, True


def _warn(answer: dict[str, Any]) -> dict[str, Any]:
    for warning in [*answer.get("warnings", []), *answer.get("state", {}).get("losses", [])]:
        warnings.warn(f"rule {warning['rule']}: {warning['message']}", TrawlWarning, stacklevel=3)
    return answer


class Client:
    """The defaults come from $TRAWL_SERVER, $TRAWL_TOKEN or $TRAWL_TOKEN_FILE, and $TRAWL_CA_FILE, as for trawlctl.

    `timeout` is the seconds that a request may go unanswered. Threads may share a client, and it needs no closing.
    """

    def __init__(self, server: str | None = None, *, token: str | None = None, token_file: FilePath | None = None,
                 ca_file: FilePath | None = None, timeout: float | None = 300) -> None:
        self._server = Server(server, token, token_file, ca_file, timeout)

    def publish(self, events: Event | Iterable[Event], *, type: str | None = None, format: str | None = None) -> int:
        """Returns how many events it sent, once they and their matches are on disk. Blank strings are left out.

        With a `format`, such as "syslog" or "text", they are read as a listener with that format and `type` would.
        After Unavailable some may have been matched, so use `publisher` where none may be doubled.
        """
        sent = rejected = 0
        rejections: list[Rejection] = []
        query = {"format": format, "type": type} if format else None
        try:
            for messages, are_lines in _batches(each(events), None if format else type):
                answer = self._server.json("POST", "/v1/events", query, b"\n".join(messages.values()),
                                           "application/x-ndjson" if are_lines else "text/plain")
                positions = list(messages)
                rejections += [Rejection(positions[one["line"] - 1 if are_lines else 0], one["reason"], one["error"])
                               for one in answer["rejected"]]
                rejected += answer["rejected_count"]
                sent += len(messages)
        except Exception as error:
            if sent:
                error.add_note(f"The events up to number {positions[-1]} had been published.")
            raise
        if rejected:
            raise Rejected(f"the appliance rejected {rejected} of {sent} events; number {rejections[0].position}: "
                           f"{rejections[0].message}", rejected, rejections)
        return sent

    def publisher(self, spool: FilePath | None = None, *, spool_size: int | str | None = None,
                  udp: str | None = None) -> Publisher:
        """A reliable publisher. With a `spool` file, its events outlive the process. The appliance need not be up."""
        return Publisher({"server": self._server.url, "token": self._server.token, "ca-file": self._server.ca_file,
                          "spool": spool, "spool-size": str(spool_size or ""), "udp": udp})

    def watch(self, *rules: str, start: str = "now", timeout: float | None = None) -> Watch:
        """The matches of these names or globs, or of all rules, after "now", "start" or a token.

        It ends when no match has come for `timeout` seconds, so 0 gives just those that are stored.
        """
        return Watch(self._server, rule_names(rules), start, timeout)

    def add_rules(self, rdl: str, *, replace: bool = False, since: str | None = None) -> dict[str, Any]:
        """Adds all of the declarations and rules, or none. The answer counts those added, replaced and unchanged."""
        return _warn(self._server.json("POST", "/v1/rules", {"replace": replace, "since": since}, encode_rules(rdl)))

    def apply_rules(self, rdl: str, *, prune: bool = False, dry_run: bool = False) -> dict[str, Any]:
        """Makes the rules equal the text, all or none. The answer's `changes` says what differs."""
        query = {"prune": prune, "dry_run": dry_run}
        return _warn(self._server.json("POST", "/v1/rules/apply", query, encode_rules(rdl)))

    def rules(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._server.request("GET", "/v1/rules")[0].splitlines()]

    def rule(self, name: str) -> dict[str, Any]:
        """Its counts, and its text as `source`."""
        return self._server.json("GET", f"/v1/rules/{segment(name)}")

    def remove_rules(self, *names: str) -> None:
        """Removes all of them, or none."""
        self._post_names("remove", names)

    def disable_rules(self, *names: str) -> None:
        """They keep their text and their subscriptions."""
        self._post_names("disable", names)

    def enable_rules(self, *names: str) -> None:
        self._post_names("enable", names)

    def event(self, id: str) -> dict[str, Any]:
        """A logged event, by an id from a match's `events`."""
        return self._server.json("GET", f"/v1/events/{segment(id)}")

    def why(self, rule: str, event: str | Mapping[str, Any]) -> dict[str, Any]:
        """Why the logged event with this id did or did not match, or why one that is given as a dict would."""
        path = f"/v1/rules/{segment(rule)}/why"
        if isinstance(event, str):
            return self._server.json("GET", path, {"event": event})
        return self._server.json("POST", path, body=encode(event))

    def stats(self) -> dict[str, Any]:
        return self._server.json("GET", "/v1/stats")

    def _post_names(self, action: str, names: Iterable[str]) -> None:
        body = json.dumps({"names": rule_names(names)}).encode()
        self._server.json("POST", f"/v1/rules/{action}", body=body, content_type="application/json")
