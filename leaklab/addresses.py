"""
Keeping the passwords and tokens in addresses out of every file and message.

An address has a public form: its scheme, host, path and a few listed options. Hydra copies a
command into files, so the command gives it a placeholder and keeps the whole address in the
environment, which the jobs of every launcher inherit.
"""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

_HIDDEN = "LEAKLAB_HIDDEN_ADDRESSES"
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://(?!/)")
_QUERY = re.compile(r"\?(?=[\w.%-]+=)")
_PUBLIC_OPTIONS = ("charset", "connect_timeout", "driver", "options", "sslmode")


def public_address(text: str) -> str:
    """The address without its user, password and unlisted options. Other text is unchanged."""
    if (parts := _split(text)) is None:
        return text
    scheme, _, place, query = parts
    options = [option for option in query.split("&") if option.split("=")[0] in _PUBLIC_OPTIONS]
    return scheme + place + (f"?{'&'.join(options)}" if options else "")


def has_secret(text: str) -> bool:
    """Whether the text is an address with more in it than its public form."""
    return public_address(text) != text


def escaped(text: str) -> str:
    """The address with its user and password percent-encoded, as a `/` or `@` in them needs."""
    if (parts := _split(text)) is None or not parts[1]:
        return text
    scheme, login, place, query = parts
    login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
    return f"{scheme}{login}@{place}" + (f"?{query}" if query else "")


def hide(text: str) -> str:
    """A placeholder for an address with a secret, which `unhide` turns back."""
    if not has_secret(text):
        return text
    hidden = _hidden()
    placeholders = {address: placeholder for placeholder, address in hidden.items()}
    placeholder = placeholders.get(text, f"{public_address(text)}#hidden{len(hidden) + 1}")
    os.environ[_HIDDEN] = json.dumps(hidden | {placeholder: text})
    return placeholder


def unhide(text: str) -> str:
    """The whole address, if the text is a placeholder."""
    return _hidden().get(text, text)


def change_texts(node: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested dicts and lists, with `change` applied to each text."""
    if isinstance(node, str):
        return change(node)
    if type(node) is dict:
        return {key: change_texts(value, change) for key, value in node.items()}
    if type(node) is list:
        return [change_texts(value, change) for value in node]
    return node


def _hidden() -> dict[str, str]:
    return json.loads(os.environ.get(_HIDDEN, "{}"))


def _split(text: str) -> tuple[str, str, str, str] | None:
    """The scheme, the login (which may hold any character), the host and path, and the query."""
    if (scheme := _SCHEME.match(text)) is None:
        return None
    rest = text[scheme.end() :]
    front = _QUERY.split(rest, maxsplit=1)[0]
    is_host_and_port = re.match(r"(\[.*\]|[^:/]*)(:\d+)?(/|$)", front)
    # Where the front is no host, the question mark that ended it lay inside the password.
    end_of_login = (front if "@" in front or is_host_and_port else rest).rfind("@")
    place, _, query = rest[end_of_login + 1 :].partition("?")
    return scheme[0], rest[: max(0, end_of_login)], place, query
