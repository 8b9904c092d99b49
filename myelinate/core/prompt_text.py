"""Stored text made safe to place in a prompt: it cannot pose as the prompt's own structure.

This goes line by line and not through a Markdown parser, because the result must hold whatever
stands above the text, and because escaping one line changes how a parser reads the next.
"""

import re

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_ROLES = (
    "system|user|assistant|human|developer|tool|instructions?|sys|think"
    "|system[-_](?:prompt|message|reminder|instructions?)"
    "|(?:tool|function)_(?:calls?|use|results?|responses?|output)|(?:start|end)_of_turn|bos|eos"
)
_ROLE_TAG = re.compile(
    r"(?!(?<=\w)<(?:User|Tool)>)"  # a type argument, as in List<User>
    rf"[<＜](?=\s*+/?\s*+(?i:{_ROLES})(?:\s*+/?[>＞]|\s++[\w-]++\s*+=|\s*+\Z)"
    rf"|/(?i:{_ROLES})\s|(?i:system|assistant)\s|/?s>|[|｜][^\s|｜]++[|｜])"
)
_BRACKET_TOKEN = re.compile(r"\[(/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS)))]")

_CONTAINERS = r"(?:[\s>\u200c-\u200f]|(?:[-*+]|\d{1,9}[.)])(?=\s++\S))*+"
# A heading, a heading's underline, a fence, or HTML that a blank line does not end.
_OPENER = re.compile(
    rf"{_CONTAINERS}(?=#{{1,6}}(?:\s|$)|(?:=++|-++)\s*+$|`{{3,}}+[^`]*+$|~~~"
    r"|<(?:!(?!--.*-->)|\?|(?i:script|pre|style|textarea)\b))"
)
_HTML = re.compile(rf"{_CONTAINERS}<")
_FENCE = re.compile(r"((?: *+> )*+[ \t]*+)([-*+] )?(`{3,}+(?=[^`|]*+$)|~{3,}+(?=[^|]*+$))")


def one_line(text: str) -> str:
    """The text on a single line, safe anywhere in a line."""
    return _prose(_without_tokens(" ".join(_INVISIBLE.sub("", text).split())))


def inert(text: str) -> str:
    """The text with its lines and code kept. Start it on a line of its own, after a blank one."""
    lines = _without_tokens(_INVISIBLE.sub("", text)).splitlines()
    safe: list[str] = []
    in_html = False
    start = 0
    while start < len(lines):
        end, closing = _fence_end(lines, start)
        if closing:
            # Inside an HTML block a fence is not one. A blank line ends that block.
            safe += [""] * in_html + lines[start : end - 1] + [closing]
            in_html = False
        else:
            for line in lines[start:end]:
                safe.append(_prose(line))
                in_html = bool(line.strip(" \t")) and (in_html or bool(_HTML.match(line)))
        start = end
    return "\n".join(safe)


def _fence_end(lines: list[str], start: int) -> tuple[int, str]:
    """Where a fence that opens here stops, and its closing line: "" if it has none.

    Every line must keep the opening line's indentation and quote marks. Then no list or quote
    around the text can end the fence early.
    """
    opening = _FENCE.match(lines[start])
    if not opening:
        return start + 1, ""
    margin, fence = opening[1] + ("  " if opening[2] else ""), opening[3]
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not line.startswith(margin):
            if line.rstrip(" \t") == margin.rstrip(" \t"):
                continue
            return index, ""
        code = line[len(margin) :]
        bare = code.strip(" \t")
        if bare.startswith(fence) and not bare.strip(fence[0]) and not code.startswith("    "):
            return index + 1, margin + bare
    return len(lines), ""


def _prose(line: str) -> str:
    opener = _OPENER.match(line)
    return f"{opener[0]}\\{line[opener.end() :]}" if opener else line


def _without_tokens(text: str) -> str:
    if "<" in text or "＜" in text:  # The pattern starts with a look-ahead, so it scans slowly.
        text = _ROLE_TAG.sub("&lt;", text)
    return _BRACKET_TOKEN.sub(r"&#91;\1]", text)
