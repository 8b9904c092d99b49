"""What a secret looks like. Redaction masks these and the safety scan reports them.

Patterns that search a whole text are RE2. Those given to `re` see a few bytes, or are anchored
and cannot backtrack far.
"""

import re

from myelinate.core.detection import Candidate, Detector

ASSIGNMENT = "password_assignment"

_PASSWORD_NAME = r"pass(?:word|wd|phrase|code)|pwd|[_.-]pass|(?-i:[a-z]Pass)"
_VARIANT = r"(?:_?\d|[_-]?(?:confirm(?:ation)?|hash|value))?"
SECRET_NAME = (
    rf"(?:{_PASSWORD_NAME}|secret|token|credentials?|(?:secret|key)[_-]?(?:base|string)"
    r"|(?:api|access|account|admin|app|auth|client|encryption|license|master|private|secret"
    rf"|signing|subscription)[_ -]?key){_VARIANT}"
)
HEADER_NAME = r"(?:authorization|cookie)"
_IS_PASSWORD_NAME = re.compile(rf"(?i)(?:{_PASSWORD_NAME}){_VARIANT}$")
_IS_SECRET_NAME = re.compile(
    rf"(?i)(?:{SECRET_NAME}|{HEADER_NAME}|^pass|(?:password|secret|cookie|api_?key)s)\Z"
)
# Cursors, tokeniser settings, prices, flags and the shell's working directory.
_IS_HARMLESS_NAME = re.compile(
    r"(?i:(?:page|next|continuation|cancellation|sync|design|publickey|(?<![a-z])(?:[be]os|pad|unk|sep|cls"
    r"|mask|stop|per|first|last|max))[_-]?token|(?:first|second|one|single|multi|low|high|band"
    r"|forward|backward|boarding|render)[_-]?pass)$|^(?:OLD)?PWD$"
)

_PLACEHOLDER = re.compile(
    rb"""
    ^(?: <[^>]*(?:>|$) | \$[{(] | \$[A-Z_][A-Z0-9_]*$ | \$[A-Za-z_:.]+$ | \$\d$ | [#@]?\{ | @\w+\(
       | %(?:s$|\(|\w+%) | \[[A-Za-z _-]*(?:\]|$) | (?:\.{1,2}|~)/ | /[a-z]+/ | [a-z]+:// | arn: )
    | \.\.\. | \xe2\x80\xa6 | \*\*\* | \$\{ | \{\{ | ^[^A-Za-z0-9\x80-\xff]*$ | ^(?:\xe2\x80\xa2)+$
    | (?i: xxxx | (?<![a-z])(?:xxx|your|example|placeholder|dummy|fake|redacted|replace|insert)
           (?![a-z0-9]) | ^your[a-z]+$ | change[_-]?(?:me|this) | [_-]here$ )
    """,
    re.VERBOSE,
)
_NOT_A_VALUE = re.compile(
    rb"(?i)(?:true|false|yes|null|none|undefined|empty|required|optional|string|bytes|number"
    rb"|boolean|text|secretstr|await|hidden|missing|invalid|expired|incorrect|unchanged|value"
    rb"|include|omit|same-origin|write|read|inherit)(?:[)\]|>].*)?"
)
_SAMPLE = re.compile(
    rb"(?i)(?:(?:my|test|some)[_-]?)?(?:pass|password|secret|token|(?:api[_-]?|secret[_-]?)?key)"
)
# What follows the closing quote of a prompt, as in `input("Password: ")`.
_AFTER_A_STRING = re.compile(rb"[\s),;\]}]|\.\w+\(|\*\*\w+\*\*$")
_CALL = re.compile(rb"(?:[a-z_][a-z0-9_.]*+|[A-Za-z_.:?]++)(?:[(\[]|<[A-Za-z])")
_EXPRESSION = re.compile(_CALL.pattern + rb"|[A-Za-z_]++(?:\??\.[A-Za-z_]++)++$")
_WORDS = re.compile(rb"[A-Za-z_\x80-\xff-]+[.:!?]?")
_VARIABLE = re.compile(rb"(?:_|[a-z](?=[A-Z]))(?i:pass(?:word)?|pwd|secret|token|key)$")
_ASSIGNED_NAME = re.compile(rb"""(?<![\w.-])([\w.-]++)[\\"'`*\]]*+([ \t:=>*]++)([\\"'`]*)$""")


def is_secret_name(name: str) -> bool:
    """Whether a field of this name holds a secret: `dbPassword` does, `max_tokens` does not."""
    name = name[-64:].rstrip(": ")
    return bool(_IS_SECRET_NAME.search(name)) and not _IS_HARMLESS_NAME.search(name)


def is_password_name(name: str) -> bool:
    return bool(_IS_PASSWORD_NAME.search(name[-64:]))


def is_sample(value: bytes) -> bool:
    """Whether a value is the stock word of a manual, such as `my-token`."""
    return bool(_SAMPLE.fullmatch(value))


def _is_literal(found: Candidate) -> bool:
    return not (_PLACEHOLDER.search(found.value[:200]) or _NOT_A_VALUE.fullmatch(found.value))


def _is_not_words(found: Candidate) -> bool:
    """For places where prose or code is as likely as a secret, as after "Bearer"."""
    value = found.value
    is_random = len(re.findall(rb"[a-z][A-Z]", value[:64])) >= 4 or re.match(rb"[a-z]{20}", value)
    words = _WORDS.fullmatch(value) and not is_random
    return not words and not _EXPRESSION.match(value) and _is_literal(found)


def _is_key(found: Candidate) -> bool:
    """Tells `sk-` keys from names such as `sk-learn-model-selection`."""
    return bool(re.search(rb"[A-Za-z0-9]{12}", found.value)) and (
        not re.fullmatch(rb"[a-z]{1,15}(?:[_-][a-z]{1,15})++", found.value) and _is_filled_in(found)
    )


def _is_filled_in(found: Candidate) -> bool:
    return not re.search(rb"(?i)x{12}$|[_-]your[_-]|[_-]here$", found.value)


def _is_header_secret(found: Candidate) -> bool:
    is_variable = _WORDS.fullmatch(found.value) and _VARIABLE.search(found.value)
    return len(found.value) >= 6 and _is_literal(found) and not is_variable


def _is_assigned_secret(found: Candidate) -> bool:
    assigned = _ASSIGNED_NAME.search(found.before)
    if not assigned:
        return _is_not_words(found)
    name, operator, quote = (part.decode() for part in assigned.groups())
    value = found.value
    if _IS_HARMLESS_NAME.search(name) or not _is_literal(found):
        return False
    if _AFTER_A_STRING.match(value) or (not quote and name.encode().endswith(value)):
        return False
    password = is_password_name(name)
    if len(value) < (4 if password else 6) or (b" " in value and not password):
        return False
    if quote or (name.isupper() and operator == "=" and not _CALL.match(value)):
        return True
    if not _WORDS.fullmatch(value):
        return not (_EXPRESSION.match(value) or (operator == " = " and b"(" in value))
    # A bare word is a value in `password=swordfish` or alone on a YAML line, but not in a sentence.
    ends_line = found.after[:1] in b"\r\n\f" and value[-1:].isalpha()
    stands_alone = operator == "=" or (ends_line and (password or len(value) >= 12))
    return (stands_alone and not _VARIABLE.search(value)) or _is_not_words(found)


_QUOTED = r"""\\+"([^"\\\n]*)|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|`([^`\n]*)`"""
# A bare value keeps its inner punctuation, but stops before the next `&name=` or `;name=`.
_STOPS = r"""\s"'`,;&"""
_CLOSERS = rf"{_STOPS}\\)\]}}"
_BARE = (
    rf"([^{_CLOSERS}=](?:[^{_STOPS}]*[^{_CLOSERS}])?(?:[;&]+[^{_CLOSERS}=:]+)*)(?:[{_CLOSERS}]|$)"
)
_VALUE = rf"""(?:{_QUOTED}|["']?{_BARE})"""
_ASSIGN = r"""(?:\\*["'`]\]?|\*\*)?[ \t]*(?::=|=>|[:=])(?:\*\* )?[ \t]*"""
_TOKEN = r"([\w.~+/=-]*[\w=])"
_PEM_EDGE = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"

DETECTORS = [
    # The body stops at the first dashes, so a block that was cut short is still masked and many
    # unclosed blocks cost no more than one.
    Detector(
        "private_key",
        rf"-----BEGIN{_PEM_EDGE}(?:(?:-?[^-])*-----END{_PEM_EDGE}"
        r"|(?:[\s\\]*(?:(?:Proc-Type|DEK-Info): \S+|[A-Za-z0-9+/=]{16,}))*)",
    ),
    Detector("aws_access_key", r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b", _is_filled_in),
    Detector("github_token", r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})", _is_filled_in),
    Detector("slack_token", r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}", _is_filled_in),
    Detector("slack_token", r"hooks\.slack\.com/services/(T\w+/B\w+/\w{16,})", _is_filled_in),
    Detector("jwt", r"\beyJ[\w-]{7,}\.[\w-]{8,}\.[\w-]*(?:\.[\w-]{8,})*"),
    Detector("api_key", r"\b[spr]k(?:-|_live_|_test_)[\w-]{16,}", _is_key),
    Detector(
        "api_key",
        r"myl_[\w-]{40,}|\b(?:AIza[\w-]{30,}|(?:ya29\.|GOCSPX-|glpat-|pypi-AgE|hvs\.)[\w-]{20,}"
        r"|(?:hf_|npm_|gsk_|xai-|pplx-|r8_|whsec_|shpat_|dop_v1_|lin_api_|ntn_|dapi)[A-Za-z0-9]{30,}"
        r"|SG\.[\w-]{16,}\.[\w-]{16,})",
        _is_filled_in,
    ),
    Detector(
        "api_key",
        rf"""(?i)authorization{_ASSIGN}\\*["']?(?:bearer|basic|token|apikey|bot) +{_TOKEN}""",
        _is_header_secret,
    ),
    Detector(
        "api_key",
        rf"""(?i)(?:\bbearer +|authorization{_ASSIGN}\\*["']?){_TOKEN}""",
        lambda found: len(found.value) >= 12 and _is_not_words(found),
    ),
    Detector(
        "api_key",
        r"""(?i)\bcookie: *([\w.-]+=[^\s"'`\\;]{8,}(?:; *[\w.-]+=[^\s"'`\\;]+)*)""",
        _is_literal,
    ),
    Detector(
        "api_key", r"(?i)[?&](?:key|sig|(?:x-amz-)?signature)=([\w%+/=-]{20,})", _is_not_words
    ),
    Detector(ASSIGNMENT, r"""://[^\s:/"'\[]*:([^\s/"\\]+)@""", _is_literal),
    Detector(ASSIGNMENT, r"""\s(?:-u|--user) +["']?[\w.@-]+:([^\s"'`\\]{4,})""", _is_not_words),
    Detector(ASSIGNMENT, rf"(?i){SECRET_NAME}{_ASSIGN}{_VALUE}", _is_assigned_secret),
    Detector(ASSIGNMENT, rf"(?i)<\w*{SECRET_NAME}>([^<\s]{{4,}})</", _is_literal),
    Detector(
        ASSIGNMENT,
        rf"(?i)(?:--(?:[a-z]+-)?{SECRET_NAME}|\b(?:password|passphrase|api key) is:?) +{_VALUE}",
        lambda found: len(found.value) >= 6 and b" " not in found.value and _is_not_words(found),
    ),
]
