"""Opening label files. Errors give the cause; the caller adds the file's name."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from bs4 import UnicodeDammit
from defusedxml import ElementTree

from tfsono.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    """A file's text, from UTF-16 with a byte-order mark, UTF-8, or else Windows-1252."""
    content = _read_bytes(path)
    return (content and UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup) or ""


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The number and text of each line that is neither blank nor a comment."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_json(path: Path) -> Any:
    """A JSON file's value."""
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from None


def read_xml(path: Path) -> Element:
    """An XML file's root, with tags in lower case and without namespaces."""
    content = _read_bytes(path)
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def json_object(value: Any) -> dict[str, Any]:
    """The value, which must be a JSON object."""
    if not isinstance(value, dict):
        raise InputError("must be an object, {...}")
    return value


def json_list(owner: dict[str, Any], key: str) -> list[Any]:
    """The list under a key; empty if the key is absent or null."""
    value = [] if owner.get(key) is None else owner[key]
    if not isinstance(value, list):
        raise InputError(f'"{key}" must be a list, [...]')
    return value


def _read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError("no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is over {MAX_FILE_BYTES // 2**20} MB, the limit for one label file; divide it")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
