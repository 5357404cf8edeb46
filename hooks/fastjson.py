"""The C core of the `json` module, without the wrapper that imports `re`."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Object = dict[str, Any]


class _Defaults:
    strict = False
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


_scan = _json.make_scanner(_Defaults)  # type: ignore[arg-type]


def parse(source: str | bytes) -> Any:
    """The value, or None if `source` is not JSON."""
    text = (source if isinstance(source, str) else source.decode("utf-8-sig", "replace")).strip()
    try:
        value, end = _scan(text, 0)
    except Exception:  # which one depends on the fault and on the Python release
        return None
    return value if end == len(text) else None


def write(value: object) -> str:
    encode = _json.make_encoder(None, str, _json.encode_basestring_ascii, None, ":", ",", False, False, False)
    return "".join(encode(value, 0))


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""
