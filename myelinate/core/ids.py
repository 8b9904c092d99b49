"""Public ids, and what makes two texts the same."""

import hashlib
import secrets
import unicodedata


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def new_rule_id() -> str:
    return f"b-{secrets.token_hex(4)}"


def digest(*parts: str) -> str:
    """A fixed-length stand-in for the parts, for use in keys and unique constraints."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def uniform(*parts: str) -> float:
    """A draw from 0 up to 1 that is the same for the same parts."""
    return int(digest(*parts)[:13], 16) / 16**13


def wording(text: str) -> str:
    """The text without the differences that do not make it another text: case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
