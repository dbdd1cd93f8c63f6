"""Requests to the HTTP API. They follow no redirect and use no proxy, so the token goes only to the server."""

import json
import os
import ssl
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from .errors import BadRules, Conflict, Error, NotFound, TokenExpired, Unauthorized, Unavailable

FilePath = str | os.PathLike[str]

_ERRORS: dict[str, type[Error]] = {
    "unauthorized": Unauthorized, "forbidden": Unauthorized, "not_found": NotFound, "conflict": Conflict,
    "token_expired": TokenExpired, "bad_rules": BadRules, "unavailable": Unavailable, "raced": Unavailable,
}


def error_from(answer: Mapping[str, Any]) -> Error:
    details = [f"{each['line']}:{each['column']}: {each['message']}\n{each['excerpt']}".rstrip()
               for each in answer.get("diagnostics", [])]
    message = "\n".join(details) or answer["message"]
    error = _ERRORS.get(answer["code"], Error)(message.replace(" --replace", " replace=True"))
    error.code = answer["code"]
    return error


def segment(name: str) -> str:
    """A name within a path. Even dots are escaped, since a rule may be called `..`."""
    return "".join(chr(byte) if bytes([byte]).isalnum() else f"%{byte:02X}" for byte in name.encode())


class Server:
    def __init__(self, url: str | None, token: str | None, token_file: FilePath | None, ca_file: FilePath | None,
                 timeout: float | None) -> None:
        url = url or os.environ.get("TRAWL_SERVER") or "http://127.0.0.1:7401"
        self.url = url if "://" in url else f"http://{url}"
        self.parts = urlsplit(self.url)
        if self.parts.scheme not in ("http", "https") or not self.parts.hostname or self.parts.username:
            raise ValueError("the server is a URL such as http://127.0.0.1:7401, with no user or password")
        if not token and not token_file:
            token, token_file = os.environ.get("TRAWL_TOKEN"), os.environ.get("TRAWL_TOKEN_FILE")
        self.token = (token or (Path(token_file).read_text(encoding="utf-8-sig") if token_file else "")).strip()
        if not (self.token.isascii() and self.token.isprintable()) or " " in self.token:
            raise ValueError("a token is one word of ASCII, as `trawlctl token add` prints it")
        self.ca_file = ca_file or os.environ.get("TRAWL_CA_FILE") or None
        self.tls = ssl.create_default_context(cafile=self.ca_file) if self.parts.scheme == "https" else None
        self.timeout = timeout

    def request(self, method: str, path: str, query: Mapping[str, Any] | None = None, body: bytes | None = None,
                content_type: str = "text/plain", timeout: float | None = None) -> tuple[bytes, HTTPMessage]:
        """The answer's body and headers. An answer that is an error object is raised."""
        given = {name: str(value).lower() if isinstance(value, bool) else value
                 for name, value in (query or {}).items() if value is not None}
        target = self.parts.path.rstrip("/") + path + "?" * bool(given) + urlencode(given, doseq=True)
        headers = {"Content-Type": content_type} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        timeout = timeout or self.timeout
        connection = HTTPSConnection(self.parts.netloc, timeout=timeout, context=self.tls) if self.tls \
            else HTTPConnection(self.parts.netloc, timeout=timeout)
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            answer = response.read()
        except ssl.SSLCertVerificationError as error:
            raise Error(f"cannot trust {self.url}: {error.verify_message}; give its authority as ca_file") from error
        except (OSError, HTTPException) as error:
            raise Unavailable(f"no answer from {self.url}: {error}") from error
        finally:
            connection.close()
        if answer.startswith(b'{"error":'):
            raise error_from(json.loads(answer)["error"])
        # Only a list of rejected events has this status and no error object.
        if response.status >= 300 and response.status != 422:
            kind = Unavailable if response.status in (502, 503, 504) else Error
            raise kind(f"{self.url} answered {response.status} {response.reason}")
        return answer, response.headers

    def json(self, method: str, path: str, query: Mapping[str, Any] | None = None, body: bytes | None = None,
             content_type: str = "text/plain") -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.request(method, path, query, body, content_type)[0])
        return answer
