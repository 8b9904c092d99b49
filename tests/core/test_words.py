import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from myelinate.core.words import general_terms, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Migrations", "migrating"),
        ("Rechnungen", "Rechnung"),
        ("Migrationen", "Migration"),
        ("Straße", "STRASSE"),
        ("migraciones", "migración"),
        ("café", "cafe\u0301"),
        ("миграции", "Миграцию"),
        ("الكتاب", "كتاب"),
        ("किताबें", "किताब"),
        ("환불을", "환불"),
        ("ＳＱＬ", "sql"),
        ("screens", "screen"),
    ],
)
def test_forms_of_a_word_are_one_term(one, other):
    assert terms(one) == terms(other)
    assert len(terms(one)) == 1


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("parse_http_header", "http header"),
        ("parseHTTPHeader", "parse http header"),
        ("src/billing.py", "billing"),
        ("GitHub", "github"),
        ("APIs", "api"),
        ("请帮我写一个数据库迁移", "数据库"),
        ("我喜欢喝茶", "茶"),
        ("データベースの移行を書いてください", "データベース 移行"),
        ("Djangoのテスト", "django"),
        ("ฉันต้องการคืนเงิน", "คืนเงิน"),
    ],
)
def test_words_are_found_inside_longer_runs(text, part):
    assert set() < set(terms(part)) <= set(terms(text))


def test_odd_capitals_do_not_make_one_word_count_thrice():
    assert terms("LaTeX") == terms("latex")


def test_languages_named_with_symbols_stay_apart():
    assert terms("C++ or C#") == ["c++", "c#"]


@pytest.mark.parametrize(
    "text",
    [
        "Hi, could you please do that for me? It's not what I'd have.",
        "Was ist das und wer war die",
        "der die das",
        "est-ce que c'est pour vous et pour nous",
        "de la que el en y los",
        "che cosa è questo per noi",
        "o que é isso para você",
        "het is een van de",
        "czy to jest dla nas",
        "bu ve şu için",
        "yang dan di ini",
        "и что это не так, пожалуйста",
        "في من على هذا",
        "यह और वह है",
        "这是我的，那是你的",
        "我们可以吗？为什么",
        "これはそれですか",
        "그리고 그것은 하지만",
        "... 🙂 \x00 \ud83d",
    ],
)
def test_filler_gives_no_terms(text):
    assert terms(text) == []


@pytest.mark.parametrize("word", ["die", "war", "man", "pod", "bin", "hat", "auth", "ai", "SES"])
def test_english_topics_survive_being_filler_elsewhere(word):
    assert len(terms(word)) == 1
    assert terms(f"What about the {word}?") == terms(word)


def test_several_such_topics_do_not_make_a_text_foreign():
    assert len(terms("pod die war man")) == 4
    assert len(terms("email design")) == len(terms("DAS enclosure")) == 2


def test_foreign_text_keeps_its_content():
    assert terms("Die Rechnung ist in der Datenbank") == terms("Rechnung Datenbank")
    assert terms("Katze und Hund") == terms("Katze Hund")


def test_encoded_data_is_dropped():
    assert terms("upload " + "aB3" * 1000) == ["upload"]


def test_general_terms_are_stems():
    assert set(terms("writing creates updates")) <= general_terms()
    assert general_terms().isdisjoint(terms("migration refund"))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text(st.characters()))
def test_any_text_gives_encodable_terms_without_spaces(text):
    found = terms(text)
    assert " ".join(found).encode().decode().split() == found
