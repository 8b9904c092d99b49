"""Turns text in any language into the terms that search compares."""

import unicodedata
from collections import Counter
from functools import cache, lru_cache
from itertools import chain, pairwise

import regex
from Stemmer import Stemmer
from stop_words import get_stop_words

# Published English lists either miss conversation ("please") or drop topics ("auth", "ai", "ad").
_ENGLISH_FILLER = frozenset(
    """
    a about above actually after again against all almost already also although always am an and
    another any anyone anything are aren around as at be because been before being below between
    both but by can cannot could couldn did didn do does doesn doing don done down during each eg
    either else etc even ever every everything few for from further had hadn has hasn have haven
    having he hello her here hers herself hey hi him himself his how however i ie if in into is isn
    it its itself just let lets ll many may maybe me might more most much must my myself neither no
    nor not nothing now of off oh ok okay on once only onto or other others our ours ourselves out
    over own per please quite rather re really same shall she should shouldn since so some someone
    something still such sure than thank thanks that the their theirs them themselves then there
    these they this those though through to too under unless until up upon us ve very via was wasn
    we were weren what whatever when whenever where whether which while who whom whose why will
    with within without would wouldn yes yet you your yours yourself yourselves
    """.split()  # noqa: SIM905
)
# Words that turn up in requests and instructions on any subject.
_GENERAL_WORDS = """
    able access account action add allow alternative answer apply approach area ask automatic
    available avoid back bad base basic best better big break bring build call case cause change
    check choose clear close code come common compare complete configure consider contain content
    context continue correct cover create current custom data day default define describe detail
    determine different direct document easy effective enable end ensure entry error example exist
    expect explain feature field file find first five fix follow form format four full function
    general generate get give go good got group guidance guide handle hard help high idea identify
    implement important improve include information input instead issue item keep key kind know
    large last later learn leave level like line list little long look lot low made main make
    manage mean mention method minute mode month move multiple name need never new next note number
    old one open option output part pass pattern people place point possible practice prefer
    problem process produce project proper provide put question read ready real reason recommend
    reference related remove report request require result return right rule run said say second
    see select send set setup several share short show simple single skill small solution source
    specific standard start state step stop structure suggest support system take task tell thing
    think three time today tomorrow tool top trigger try turn two type understand update use user
    value version want way week well word work workflow write wrong year
"""
# Filler in some language, but a topic in English, so no sign that a text is not English.
_ENGLISH_TOO = frozenset(
    """
    ad ai ale amp anterior asia asian aura bare bin bland cam car care cat chose cite col com come
    comment con conform dag dare dell den design dice die dies dig dir dire dock dog door dove due
    email end environ era exact face fan fare fine font force go god ham hat hay hit ill infra inn
    io ir jest lite lot man mate mayor men met min mine mint mod mode multi net non num one op os
    pan par parole plus pod point pour primer pro proc proto sale sang sap sea seas sedan sense
    sent ser ses sex sin sine sit solo son soy state sub tag take tan tempo ten tin todo todos ton
    total ui vain van var vars vase vi vice want war www
    """.split()  # noqa: SIM905
)
# What the published lists of other languages lack.
_MORE_FILLER = """
    吗 呢 啊 呀 什 请 帮 要 想 会 能 就 都 没 谢 样 里 您 這 個 們 嗎 麼 為 請 幫 會 沒 謝 樣 與
    şu bitte danke merci gracias grazie obrigado 그것 이것 저것
"""
_LATIN_LANGUAGES = "ca cs da de es fi fr hu id it nb nl pl pt ro sk sv tr vi".split()  # noqa: SIM905
_OTHER_LANGUAGES = "ar bg el fa gu he hi ja ko ru uk zh".split()  # noqa: SIM905
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_LONGEST_WORD = 48  # Anything longer is a hash or encoded data.

_UNSPACED = r"\p{Han}\p{Katakana}\p{Hiragana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED}]+")
# Hiragana is left out: it spells the particles and endings between Japanese content words.
_ONE_SCRIPT = regex.compile(r"\p{Han}+|[\p{Katakana}ー]+|[^\p{Han}\p{Kana}\p{Hira}ー]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:\+\+|#)?")
_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")


def _languages_by_filler() -> dict[str, tuple[str, ...]]:
    languages: dict[str, tuple[str, ...]] = {}
    for language in _LATIN_LANGUAGES:
        for word in set(get_stop_words(language)):
            if word.isalpha() and len(word) > 1 and word not in _ENGLISH_FILLER:
                languages[word] = (*languages.get(word, ()), language)
    return languages


_FILLER_IN = _languages_by_filler()
_FILLER = _ENGLISH_FILLER.union(_MORE_FILLER.split(), *map(get_stop_words, _OTHER_LANGUAGES))


def terms(text: str) -> list[str]:
    """The stemmed content words of `text`, with identifiers split and filler dropped.

    Scripts that are written without spaces give overlapping slices, listed last.
    """
    runs = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        runs = _UNSPACED_RUN.findall(text)
        text = _UNSPACED_RUN.sub(" ", text) if runs else text
    words = [word for word in _WORD.findall(text) if len(word) <= _LONGEST_WORD]
    if filler := _foreign_filler({word.lower() for word in set(words) if not word.isupper()}):
        words = [word for word in words if word.lower() not in filler]
    return [*chain.from_iterable(map(_word_terms, words)), *chain(*map(_run_terms, runs))]


def is_english(text: str) -> bool:
    """False of a text that is mostly in another script, or has another language's filler."""
    words = _WORD.findall(text)
    foreign = _foreign_filler({word.lower() for word in words if not word.isupper()})
    letters = "".join(words)
    is_latin = 2 * len(letters.encode("ascii", "ignore")) > len(letters)
    return is_latin and not any(map(str.isascii, foreign))


@cache
def general_terms() -> frozenset[str]:
    """Terms that say little about a text's subject, which a small library cannot tell by itself."""
    return frozenset(map(_stem, _GENERAL_WORDS.split()))


def _foreign_filler(words: set[str]) -> set[str]:
    """Those of `words` that are filler in their language, unless that seems to be English."""
    suspects = words & _FILLER_IN.keys()
    votes = Counter(language for word in suspects - _ENGLISH_TOO for language in _FILLER_IN[word])
    most = max(votes.values(), default=0)
    if 2 * most <= len(words & _ENGLISH_FILLER) + 1:
        return {word for word in suspects if not word.isascii()}
    return {word for word in suspects if any(votes[each] == most for each in _FILLER_IN[word])}


@lru_cache(maxsize=1 << 15)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = _HUMP.split(word)
    if len(parts) > 1:
        # "GitHub" has to meet "github", and "LaTeX" is not three words.
        parts = [part for part in parts if len(part) > 2 or part.isupper()] + [word]
    lowered = (part.lower() for part in parts if len(part) > 1)
    return tuple(filter(None, (_stem(part) for part in lowered if part not in _FILLER)))


def _stem(word: str) -> str:
    # A stemmer must not be shared between threads, and is cheap to make without its cache.
    if not word.isascii():
        script = _script(word)
        if script == "HANGUL":
            root = word[:2]  # Most Korean roots have two syllables; particles follow them.
            return "" if root in _FILLER else root
        if script in _STEMMERS:
            return str(Stemmer(_STEMMERS[script], 0).stemWord(word))
        word = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    # A few words do not reveal their language, so all Latin text is stemmed alike. English rules
    # cover the Romance plurals; German and Dutch ones end in "en".
    english = Stemmer("english", 0)
    stem: str = english.stemWord(word)
    return english.stemWord(stem[:-2]) if len(stem) > 5 and stem.endswith("en") else stem


def _run_terms(run: str) -> list[str]:
    found = []
    for part in _ONE_SCRIPT.findall(run):
        script = _script(part)
        if script == "CJK":
            found += [a + b for a, b in pairwise(part) if a not in _FILLER or b not in _FILLER]
            found += part  # One ideograph can be a word.
        else:
            # Two letters of an alphabet would meet by chance, unlike two syllables.
            width = 2 if script.startswith("KATAKANA") else 4
            found += [part[at : at + width] for at in range(max(len(part) - width, 0) + 1)]
    return [term for term in found if term not in _FILLER]


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]
