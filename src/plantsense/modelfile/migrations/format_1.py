"""The JSON of format 1 as that of format 2. Each of its records becomes version 1 of a form."""

from typing import Any

from plantsense.modelfile.codec import FORM, VERSION, escape


def from_format_1(index: dict[str, Any]) -> Any:
    first, second = _converted(index["content"])
    if index["kind"] == "stream":
        return {FORM: "stream", VERSION: 2, "fingerprint": first, "state": second}
    return second | {"options": first}


def _converted(node: Any) -> Any:
    match node:
        case list(items) | {"tuple": list(items)}:
            return [_converted(item) for item in items]
        case {"seconds": seconds}:
            return f"{seconds:f}s"
        case {"dict": dict(items)}:
            return {escape(key): _converted(item) for key, item in items.items()}
        case {"type": name, "fields": dict(fields)}:
            return {FORM: name, VERSION: 1} | {key: _converted(v) for key, v in fields.items()}
        case dict():
            return {f"${key}": value for key, value in node.items()}  # an array, texts or a float
    return node
