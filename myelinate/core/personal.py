"""What personal data looks like: addresses, and card, bank, phone and social security numbers."""

import re

from myelinate.core.detection import Candidate, Detector

_IBAN_COUNTRIES_BY_LENGTH = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL",
    19: "MK SI",
    20: "AT BA EE KZ LT LU XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "PT",
    26: "IS TR",
    27: "FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB PL",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT",
}
# A number's label decides when its shape cannot: "order 4111111111111111" is not a card.
_OTHER_LABEL = re.compile(
    rb"(?:(?i:(?<![a-z])(?:order|invoice|tracking|ticket|booking|reservation|shipment|transaction"
    rb"|ref|reference|serial|sku|part|isbn|imei|build|version|seed|size|bytes|count|offset|time"
    rb"|timestamp|id)s?)|[a-z]I[dD]s?)(?i:[ _-]?(?:number|num|no|is)){0,2}[\s\"'\\:=#./_-]*$"
)
_PERSONAL_LABEL = re.compile(rb"(?i)(?:card|tax|national|caller)[ _-]?id\W*$")
_JOINED_BEFORE = re.compile(rb"(?:\d\.|\w-)$")
_JOINED_AFTER = re.compile(rb"\.\d|-\w| ?(?:bytes|[nm]s)\b")
_NOT_A_PHONE = re.compile(rb"\+?(?:\d{4}-\d\d-\d\d\b|\d+\.\d+$|\d{1,3}(?:\.\d{1,3}){3}$)")
_FILE_SUFFIX = re.compile(rb"\.(?:png|jpe?g|gif|svg|webp|js|css|json|ya?ml|service)$")
_URL_AUTHORITY = re.compile(rb"://[^\s/\"',]*$")


def _digits(found: Candidate) -> bytes:
    return re.sub(rb"\D", b"", found.value)


def _stands_alone(found: Candidate) -> bool:
    """Not part of a decimal, a UUID or a longer id, and not labelled as something else."""
    if _JOINED_BEFORE.search(found.before[-2:]) or _JOINED_AFTER.match(found.after):
        return False
    label = found.before[-32:]
    return not _OTHER_LABEL.search(label) or bool(_PERSONAL_LABEL.search(label))


def _is_card(found: Candidate) -> bool:
    digits = [digit - ord("0") for digit in reversed(_digits(found))]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return luhn % 10 == 0 and _stands_alone(found)


def _is_iban(found: Candidate) -> bool:
    if re.fullmatch(rb"[a-f]{2}\d+[a-f][0-9a-f]*", found.value):  # a hash or a span id
        return False
    compact = re.sub(rb"\W", b"", found.value).decode()
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1


def _is_phone(found: Candidate) -> bool:
    return 7 <= len(_digits(found)) <= 15 and not _NOT_A_PHONE.match(found.value)


def _is_international_phone(found: Candidate) -> bool:
    is_sum = found.before[-1:].isalnum()
    is_long = len(found.value) >= 12 and len(_digits(found)) >= 10
    return is_long and not is_sum and _is_phone(found) and _stands_alone(found)


def _is_email(found: Candidate) -> bool:
    return not (
        found.value.startswith(b"git@")
        or _FILE_SUFFIX.search(found.value[-8:])
        or _URL_AUTHORITY.search(found.before)
    )


# Alphabets only: Chinese and Japanese put no space between an address and the words around it.
_LETTER = r"A-Za-z\x{C0}-\x{24F}\x{370}-\x{4FF}"
_EMAIL = (
    rf"[{_LETTER}0-9_](?:'?[{_LETTER}0-9_.%+-])*(?:@|＠|%40)"
    rf"(?:[{_LETTER}0-9-]+\.)+[{_LETTER}]{{2,}}"
)
_GAP = r"[ \x{A0}-]?"
_ISSUER = r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6011|6[245]\d\d|35\d\d)"
_CARD = rf"\b(?:{_ISSUER}(?:{_GAP}\d{{4}}){{3}}|3[04678]\d\d{_GAP}\d{{6}}{_GAP}\d{{4,5}})\b"
_IBAN = "|".join(
    rf"(?:{countries.replace(' ', '|')})\d\d(?:{_GAP}[A-Z0-9]){{{length - 4}}}"
    for length, countries in _IBAN_COUNTRIES_BY_LENGTH.items()
)
_LABEL_END = r"""(?:[ _-]?(?:numbers?|no|is|me|at|on))*(?:[\s"'\\:=#\[]|\. |：|は)*"""
PHONE_LABEL = (
    r"(?:(?:\b|_)(?:(?:tele|cell)?phones?|telefon|tel|mobile|cell|fax|whatsapp|call (?:me|us))"
    r"|(?-i:Phone)|電話(?:番号)?|电话)"
)
_PHONE_DIGITS = r"\d(?:[ .-]?\d| ?\(\d+\) ?\d){6,}"

DETECTORS = [
    Detector("EMAIL", _EMAIL, _is_email),
    Detector("CARD", _CARD, _is_card),
    Detector("IBAN", rf"(?i)\b(?:{_IBAN})\b", _is_iban),
    Detector("SSN", r"\b[0-8]\d\d-\d\d-\d{4}\b", _stands_alone),
    Detector(
        "SSN", rf"(?i)(?:ssn|social[ _]?security){_LABEL_END}(\d{{3}}[ -]?\d\d[ -]?\d{{4}})\b"
    ),
    Detector("PHONE", rf"\+{_PHONE_DIGITS}\b", _is_international_phone),
    Detector(
        "PHONE",
        r"(?:(?:\b1[ -])?(?:\(\d{3}\) ?\d{3}[ .-]|\b[2-9]\d\d-\d{3}-)|\b[2-9]\d\d\.\d{3}\.)\d{4}\b"
        r"|\b0[1-9]\d{0,2}(?:-\d{3,4}-| \d{3,4} )\d{4}\b",
        _stands_alone,
    ),
    Detector(
        "PHONE",
        rf"(?i){PHONE_LABEL}{_LABEL_END}(\+?{_PHONE_DIGITS})\b",
        _is_phone,
    ),
]
