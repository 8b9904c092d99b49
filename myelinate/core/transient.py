"""Tells an outage, which teaches nothing, from a mistake."""

import re

from myelinate.core.complaints import MAX_LINE, complaints

_OUTAGE = re.compile(
    r"""
      \btimed[ -]out\b | deadline[ _]?exceeded | timeout(?:error|exception|expired)\b
    | \b(?:read|write|connect|connection|gateway|request|socket|pool|handshake|i/o|upstream)
      \ ?time-?out\b(?!\ (?:is|of|value|setting)\b)
    | ^time-?out\b(?!\ (?:is|value|setting|argument|parameter)\b)
    | \btime-?out\ (?:after|while|waiting|exceeded|reached|expired|error|of\ \S+\ exceeded)
    | \b(?:due\ to|with|hit|after)\ (?:a\ )?time-?out\.?$ | :\ time-?out\.?$
    | exceeded\ (?:the\ )?(?:time-?out|maximum\ execution\ time)
    | \b(?:http(?:/[\d.]+)?|status(?:[ _]code)?|error(?:\ code)?|returned|responded\ with|got
        |received)[ :='"]{1,3}(?:5\d\d|429)\b(?!\ (?:rows|items|results|char|lines|words|bytes))
    | ^assert\ (?:50[234]|429)\ ==
    | ^(?:5\d\d|429)(?:$|\ (?:server|error|from)) | internal\ server\ error | bad\ gateway
    | (?:service|temporarily|server)\ (?:is\ )?(?:currently\ )?unavailable | overloaded_?error
    | (?:server|service|api|model)\ (?:is\ )?(?:overloaded|down\b) | ^overloaded\.?$
    | too\ many\ requests | rate[ _-]?limit(?:ed|_?error|\ (?:exceeded|reached|hit)|_exceeded)
    | (?:hit|exceeded)\ (?:\w+\ ){0,2}rate\ limit | quota\ exceeded | throttl(?:ed|ingexception)
    | connection\ (?:was\ )?(?:refused|reset|aborted|closed|error|failed|lost)
    | connect(?:ion)?(?:refused|reset|aborted)?error | remote\ ?disconnected | socket\ hang\ up
    | (?:could\ not|couldn't|cannot|can't|failed\ to|unable\ to)\ (?:connect|resolve\ host|reach)
    | \bE(?:CONNRESET|CONNREFUSED|TIMEDOUT|AI_AGAIN|NOTFOUND|HOSTUNREACH)\b | broken\ pipe
    | network\ (?:is\ unreachable|error) | temporary\ failure | name\ or\ service\ not\ known
    | max\ retries\ exceeded | (?:try\ again|retry)\ (?:later|after|in\ \d) | ^retrying\b
    | no\ route\ to\ host | lost\ communication | received\ a\ shutdown\ signal
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A lint code or a demand makes it advice about outages, not the report of one.
_ADVICE = re.compile(
    r"^[A-Z]{1,5}\d{3,5}\b|\[[a-z@][a-z@/-]+\]$"
    r"|(?i:\b(?:must|should|without|missing|always|never|not handled?)\b)"
)
_LAST_LINES = 20


def is_outage(complaint: str) -> bool:
    return bool(_OUTAGE.search(complaint)) and not _ADVICE.search(complaint)


def looks_transient(text: str) -> bool:
    """Whether a run's error and verifier text report an outage and no other complaint."""
    found = complaints(text)
    if found:
        return all(map(is_outage, found))
    return any(is_outage(line.strip()[:MAX_LINE]) for line in text.splitlines()[-_LAST_LINES:])
