"""JSON from outside, made safe to store and to send back."""

import json
import math
from typing import Any

from myelinate.core.errors import BadField
from myelinate.core.fields import text_clean

MAX_DEPTH = 64
_TOO_DEEP = f"JSON may be nested at most {MAX_DEPTH} deep"


def json_read(raw: bytes | str) -> Any:
    """Parse and clean. Raises BadField, located under `body`."""
    try:
        return _cleaned(json.loads(raw), 1)
    except RecursionError:
        raise BadField(("body",), _TOO_DEEP, "json_invalid") from None
    except json.JSONDecodeError as error:
        raise BadField(("body", error.pos), f"Invalid JSON: {error.msg}", "json_invalid") from None
    except ValueError as error:
        raise BadField(("body",), f"Invalid JSON: {error}", "json_invalid") from None
    except BadField as error:
        error.loc = ("body", *error.loc)
        raise


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return text_clean(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise BadField((), "Input should be a finite number", "finite_number")
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise BadField((), _TOO_DEEP, "too_deep")
    place: str | int = 0
    try:
        if isinstance(value, list):
            for place, item in enumerate(value):
                value[place] = _cleaned(item, depth + 1)
            return value
        cleaned = {}
        for key, item in value.items():
            place = text_clean(key)
            cleaned[place] = _cleaned(item, depth + 1)
        return cleaned
    except BadField as error:
        error.loc = (place, *error.loc)
        raise
