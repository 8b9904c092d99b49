import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from myelinate.core.redaction import redact, redact_json
from tests.core.sample_secrets import (
    ASSIGNMENTS,
    BODY,
    PASSWORD,
    PEM,
    PEM_BEGIN,
    PLACEHOLDERS,
    TOKENS,
)

MARK = "[REDACTED password_assignment]"
CARD = "4111" + "1111" * 3
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.mark.parametrize(("kind", "token"), TOKENS)
@pytest.mark.parametrize("frame", ["use {} now", "鍵は{}です", "log\\n{}\\n", "API_KEY={}"])
def test_a_token_is_masked_whole(kind, token, frame):
    assert redact(frame.format(token)) == frame.format(f"[REDACTED {kind}]")


@pytest.mark.parametrize("frame", ASSIGNMENTS)
def test_only_the_assigned_value_is_masked(frame):
    masked = redact(frame.format(PASSWORD))
    assert masked in (frame.format(MARK), frame.format("[REDACTED api_key]"))


@pytest.mark.parametrize(
    "value", ["swordfish", "secret", "p&ss;w0rd!", "Xk9(a]#2", "a.b.c", "пароль"]
)
def test_a_password_of_any_shape_is_masked(value):
    assert redact(f"DB_PASSWORD={value} run") == f"DB_PASSWORD={MARK} run"


def test_cookies_and_signed_links_are_masked():
    assert redact(f"Cookie: sid={BODY}; a=b") == "Cookie: [REDACTED api_key]"
    assert redact(f"/f?v=2&sig={BODY}&a=b") == "/f?v=2&sig=[REDACTED api_key]&a=b"


def test_a_private_key_that_was_cut_short_is_masked():
    assert redact(f"{PEM_BEGIN}\n{BODY}\n{BODY[:20]} (cut)") == "[REDACTED private_key] (cut)"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to o'neil+x@mail.example.co.uk.", "Write to [EMAIL]."),
        ("連絡先はtaro@example.jpです", "連絡先は[EMAIL]です"),
        ("jürgen@müller.example", "[EMAIL]"),
        ("/find?to=ann%40example.com", "/find?to=[EMAIL]"),
        (f"pay with {CARD}.", "pay with [CARD]."),
        ("4111 1111 1111 1111 123", "[CARD] 123"),
        ("amex 3782-822463-10005", "amex [CARD]"),
        ("DE89 3704 0044 0532 0130 00 FROM ME", "[IBAN] FROM ME"),
        ("GB82WEST12345698765432, be68 5390 0754 7034", "[IBAN], [IBAN]"),
        ("078-05-1120 or SSN: 078051120", "[SSN] or SSN: [SSN]"),
        ("(415) 555-0171, 1-415-555-0171, 415.555.0171", "[PHONE], [PHONE], [PHONE]"),
        ("+14155550171 or +44 (0) 20 7946 0958", "[PHONE] or [PHONE]"),
        ("電話は090-1234-5678です", "電話は[PHONE]です"),
        ("my phone number is 4155550171", "my phone number is [PHONE]"),
    ],
)
def test_personal_data_is_masked(text, masked):
    assert redact(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        *PLACEHOLDERS,
        "at 1715000000, 1715000000123 and 1715000000123456",
        "2024-05-15T10:00:00+05:30 2024-05-15 10:00:00 +2024-05-15 10",
        "192.168.100.200:8080 v10.15.7 react@18.2.0 logo@2x.png",
        "41111111-1111-1111-8111-111111111111",
        f"order {CARD}, Order #{CARD}, tracking number: {CARD}, ORD-{CARD}",
        "order 415-555-0171, 112-4155550-1710171",
        f"read {CARD} bytes, +2147483648",
        f"loss=0.4827193650182736 gain=0.{CARD} +12.3456789012",
        "4111 1111 1111 1112 DE88 3704 0044 0532 0130 00",
        "flight HAT170 costs $1,234.56, doi 10.1016/j.cell.2023.01.001",
        '{"Smartphone": "1801728040", "Headphones": "6992792935"}',
        "git clone git@example.com:team/repo.git",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "dbPass",
        "pass",
        "api_key",
        "X-Api-Key",
        "accessToken",
        "Authorization",
        "cookie",
    ],
)
def test_a_value_is_masked_for_its_key(key):
    data, masked = {"a": [{key: "open sesame"}]}, {"a": [{key: MARK}]}
    assert redact_json(data) == masked
    assert redact(json.dumps(data)) == json.dumps(masked)
    assert redact_json({"arguments": json.dumps(data)}) == {"arguments": json.dumps(masked)}


@pytest.mark.parametrize(
    ("data", "masked"),
    [
        ({"password": 1234}, {"password": MARK}),
        ({"api_keys": ["one", "two"]}, {"api_keys": [MARK, MARK]}),
        ({"secrets": {"db": "one"}}, {"secrets": {"db": MARK}}),
        ({"name": "DB_PASSWORD", "value": "x"}, {"name": "DB_PASSWORD", "value": MARK}),
        ({"homePhone": 4155550171, "n": int(CARD)}, {"homePhone": "[PHONE]", "n": "[CARD]"}),
        ({"token": "ghp_" + BODY}, {"token": "[REDACTED github_token]"}),
        ({"a@example.com": 1, "b@example.com": 2}, {"[EMAIL]": 1, "[EMAIL] (2)": 2}),
    ],
)
def test_data_and_its_text_are_masked_alike(data, masked):
    original = json.dumps(data)
    assert redact_json(data) == masked
    assert redact(original) == json.dumps(masked)
    assert json.dumps(data) == original


def test_harmless_fields_are_kept():
    data = {
        "max_tokens": 1024,
        "token_count": "12",
        "token": 7,
        "key": "Enter",
        "nextPageToken": BODY,
        "has_password": True,
        "secret": None,
        "api_key": "",
        "password": {"type": "string"},
        "order_id": CARD,
    }
    assert redact_json(data) == data


def test_json_text_keeps_its_layout_numbers_and_repeated_keys():
    text = '{ "password":"%s",\n  "password":"", "n":[1.10,1e999,NaN], "s":"\\u00e9\\/" }'
    assert redact(text % "x") == text % MARK
    assert redact(text % "") == text % ""


def test_escapes_hide_nothing_and_stay_whole():
    assert redact('["a\\nann\\u0040example.com \\ud83d é"]') == '["a\\n[EMAIL] \\ud83d é"]'
    assert redact('got {"to": "a\\nann@example.com"}') == 'got {"to": "a\\n[EMAIL]"}'


def test_json_too_deep_to_parse_is_masked_as_text():
    frame = "[" * 50_000 + '"{}"' + "]" * 50_000
    assert redact(frame.format("ann@example.com")) == frame.format("[EMAIL]")


def test_a_chain_that_uncovers_itself_is_masked_whole():
    assert redact("+14155550171" * 2) == "[PHONE][PHONE]"
    assert redact("+14155550171" * 5000) == MARK


fragments = st.sampled_from(
    [
        *(PASSWORD, CARD, PEM, PEM_BEGIN, MARK, "sk-" + BODY, "ann@example.com", "+14155550171"),
        *("password", "token", "phone", "value", "name", "Bearer ", "://", "\\n", "\\u00e9", "é"),
        *"\"'\\=:@ \n,-[]{}a1",
    ]
)
texts = st.lists(fragments, max_size=10).map("".join)
documents = st.recursive(
    texts | st.integers() | st.booleans() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(texts, inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=5,
)


@seeded
@given(texts)
def test_redacting_twice_changes_nothing_more(text):
    masked = redact(text)
    assert redact(masked) == masked


@seeded
@given(st.lists(documents, max_size=2), st.booleans())
def test_json_text_stays_json(data, ensure_ascii):
    masked = redact_json(data)
    assert redact_json(masked) == masked
    assert json.loads(redact(json.dumps(data, ensure_ascii=ensure_ascii))) == masked
