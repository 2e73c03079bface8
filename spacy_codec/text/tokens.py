"""Tokenising any language, and building Docs from character offsets."""

import gc
import weakref
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import regex
import spacy
from spacy.attrs import IDX, IS_PUNCT, LANG, LENGTH, SENT_START
from spacy.lang.char_classes import ALPHA
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import compile_infix_regex, compile_prefix_regex, compile_suffix_regex
from spacy.vocab import Vocab, create_vocab

from .. import languages
from ..records.record import Range
from .words import LETTER, TINY, UNSPACED, UNSPACED_SCRIPTS, find_words, is_spaced, split_ranges

# A Vocab never forgets a string, so it is replaced once it holds this many that nothing needs.
MAX_STALE_STRINGS = 50_000
MAX_LIVE_DOCS = 4  # A loop over a stream holds on to at most this many Docs.
# spaCy strips affixes one at a time, which takes minutes on a very long run of punctuation.
_SLOW = regex.compile(r"(?<!\S)\S{2000}|[^\w\s]{100}")
# Where a name's own letters visibly meet an affix's, as in `eGoli` and `Google에서`.
_AFFIX = regex.compile(r"\b\p{Ll}{1,4}(?=\p{Lu})|\p{Latin}(?=\p{Lo})|\p{Lo}\p{M}*(?=\p{Latin})")
# The blocks of the unspaced scripts, for spaCy's tokenizer, whose `re` knows no scripts.
_UNSPACED_BLOCKS = (
    r"[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f]"
)
_BY_CHARACTER = rf"(?<={_UNSPACED_BLOCKS})(?=.)|(?<=.)(?={_UNSPACED_BLOCKS})"
# Full stops, commas and the like. Unicode does not count the Armenian comma among them.
_NON_ASCII_STOP = r"(?!\p{ASCII})[\p{Terminal_Punctuation}\N{ARMENIAN COMMA}]"
# The letters and accents that spaCy's rules do not know, so that they leave a full stop on a word
# in Georgian or Gujarati, and on Yoruba's `Ọ̀yọ́`.
_UNLISTED_LETTER = rf"(?![{ALPHA}])\p{{L}}|\p{{M}}"


def new_blank(lang: str, by_character: bool = False) -> Language:
    """Return a blank pipeline, with rule-based tokens where spaCy's need an extra package.

    by_character: Whether each character is a token, if the language is written without spaces.
    """
    code = languages.short(lang) if lang != "xx" else lang
    code = {"no": "nb", "fil": "tl"}.get(code, code)
    rules = {"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}}
    configs: list[dict] = [{}, rules]
    if by_character and lang != "xx" and set(languages.scripts(lang)) & set(UNSPACED_SCRIPTS):
        tokenizer_config = {"@tokenizers": "spacy.zh.ChineseTokenizer", "segmenter": "char"}
        configs = [{"nlp": {"tokenizer": tokenizer_config}}]
    for config in configs:
        try:
            return spacy.blank(code, config=config)
        except ImportError:
            continue
    return spacy.blank("xx", config=configs[-1])


def blank_for_tagging(langs: Sequence[str]) -> Language:
    """Return a blank pipeline for these languages, whose tokens a name never ends inside of.

    So it cuts off invisible characters, `'s` and every script's punctuation, and cuts unspaced
    scripts into characters.
    """
    nlp = new_blank(langs[0] if len(langs) == 1 else "xx", by_character=True)
    if isinstance(tokenizer := nlp.tokenizer, spacy.tokenizer.Tokenizer):
        rules, invisible = nlp.Defaults, r"[\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
        stops, letters = _character_class(_NON_ASCII_STOP), _character_class(_UNLISTED_LETTER)
        joiners = r"[\xad\u200c\u200d]"  # These may lie within a word.
        edges = [invisible, stops, joiners]
        suffixes = [*edges, r"(?<=\w)['’][sS]", rf"(?<={letters})\.", *(rules.suffixes or ())]
        between_words = rf"(?<={letters})[,/–—-](?=\w)"
        infixes = [invisible, stops, between_words, _BY_CHARACTER, *(rules.infixes or ())]
        tokenizer.prefix_search = compile_prefix_regex([*edges, *(rules.prefixes or ())]).search
        tokenizer.suffix_search = compile_suffix_regex(suffixes).search
        tokenizer.infix_finditer = compile_infix_regex(infixes).finditer
    return nlp


@cache
def _character_class(character: str) -> str:
    """Return what a `regex` pattern matches in Unicode's basic plane, as a class for `re`."""
    runs = regex.findall(f"(?:{character})+", "".join(map(chr, range(0x10000))))
    return "[" + "".join(f"{run[0]}-{run[-1]}" for run in runs) + "]"


def renewing(load: Callable[..., Language]) -> Callable[..., Language]:
    """Cache a pipeline loader, but load again once the Vocab has taken in too many strings."""
    loaded: dict[tuple[str, ...], tuple[Language, int]] = {}

    def get(*key: str) -> Language:
        nlp, limit = loaded.get(key, (None, 0))
        if nlp is not None and len(nlp.vocab.strings) > limit:
            nlp = None
            loaded.pop(key, None)
            gc.collect()  # A pipeline may refer to itself, and two large ones may not fit.
        if nlp is None:
            nlp = load(*key)
            loaded[key] = nlp, len(nlp.vocab.strings) + MAX_STALE_STRINGS
        return nlp

    return get


blank = renewing(new_blank)  # For tokenising; never add a component to it.


def new_vocab(lang: str, is_bare: bool = False) -> Vocab:
    """Return an empty Vocab. A bare one has only the attributes that splitting sentences needs."""
    nlp = blank(lang)
    vocab: Any = create_vocab(nlp.lang, nlp.Defaults)
    if is_bare:
        vocab.lex_attr_getters = {key: vocab.lex_attr_getters[key] for key in (LANG, IS_PUNCT)}
    return vocab


class SharedVocab:
    """The one Vocab of all the Docs that this package returns, as `Doc.from_docs` requires.

    It is replaced when freed Docs have left too many strings in it, unless the caller is keeping
    other Docs, which it may yet merge.
    """

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab
        self._stale = self._counted = self._alive = 0

    def track(self, doc: Doc) -> Doc:
        before, self._counted = self._counted, len(self.vocab.strings)
        self._alive += 1
        weakref.finalize(doc, self._release, self._counted - before)
        return doc

    def is_stale(self) -> bool:
        return self._stale > MAX_STALE_STRINGS and self._alive <= MAX_LIVE_DOCS

    def _release(self, strings: int) -> None:
        self._stale += strings
        self._alive -= 1


_shared: dict[tuple[str, bool], SharedVocab] = {}
_is_bare = ContextVar("bare vocabs", default=False)


def shared_vocab(lang: str) -> SharedVocab:
    """Return the Vocab for a language's next Doc, which the caller must pass to `track`."""
    key = lang, _is_bare.get()
    if key not in _shared or _shared[key].is_stale():
        _shared[key] = SharedVocab(new_vocab(*key))
    return _shared[key]


@contextmanager
def bare_vocabs() -> Iterator[None]:
    """Build Docs without lexical attributes such as `shape_`, which take most of a Doc's time.

    This is for Docs that only carry a record from a reader or to a writer, and reach no user.
    """
    before = _is_bare.set(True)
    try:
        yield
    finally:
        _is_bare.reset(before)


def token_ranges(doc: Doc) -> list[Range]:
    return [(at, at + length) for at, length in doc.to_array([IDX, LENGTH]).tolist()]


def tokenize(text: str, lang: str) -> list[Range]:
    """Return token ranges. Rules cannot segment unspaced scripts, so those go by character."""
    if _SLOW.search(text):
        runs = [run.span() for run in regex.finditer(r"\S+|(?!(?<=\S) )\s+", text)]
        return split_ranges(runs, (edge for word in find_words(text) for edge in word))
    tokenizer = blank(lang).tokenizer
    doc = tokenizer(text)
    if doc.text != text:  # Some third-party segmenters rewrite white space.
        tokenizer = blank("xx").tokenizer
        doc = tokenizer(text)
    tokens = token_ranges(doc)
    if isinstance(tokenizer, spacy.tokenizer.Tokenizer) and not is_spaced(text):
        words = [word for word in find_words(text) if UNSPACED.match(text, word[0])]
        return split_ranges(tokens, (edge for word in words for edge in word))
    return tokens


def find_units(text: str, tokens: Sequence[Range]) -> list[Range]:
    """Return the units that a span is made of: words, also split at token starts and affixes.

    A token that starts between two letters is ignored, as spaCy's Chinese tokenizer starts one at
    every letter of a Latin name.
    """
    cuts = [at for at, _ in tokens if not (at and text[at - 1].isalnum() and text[at].isalnum())]
    return split_ranges(find_words(text), [*cuts, *(at.end() for at in _AFFIX.finditer(text))])


def stop_words(lang: str) -> Collection[str]:
    return blank(lang).Defaults.stop_words


def function_words(words: Iterable[str], lang: str) -> set[str]:
    """Return the function words among these: short stop words, or very short words if no list."""
    vocab, stops = blank(lang).vocab, stop_words(lang)

    def is_function_word(word: str) -> bool:
        listed = word in stops and len(word) <= 5 if stops else len(word) <= TINY
        return listed and bool(LETTER.match(word)) and not vocab[word].like_num

    return {word for word in words if is_function_word(word.lower())}


def make_doc(
    vocab: Vocab, text: str, tokens: Sequence[Sequence[int]], sentences: Iterable[int] | None = None
) -> Doc:
    """Build a Doc from token ranges, which must cover all the text but single trailing spaces.

    A sentence starts with the first token at or after each offset in `sentences`.
    """
    starts = [start for start, _ in tokens] + [len(text)]
    words = [text[start:end] for start, end in tokens]
    spaces = [end < following for (_, end), following in zip(tokens, starts[1:], strict=True)]
    doc = Doc(vocab, words=words, spaces=spaces)
    if sentences is None or not words:
        return doc
    # Setting `is_sent_start` token by token would take quadratic time.
    flags: Any = np.full(len(starts), -1)
    flags[[0, *(bisect_left(starts, offset, hi=len(words)) for offset in sentences)]] = 1
    return doc.from_array([SENT_START], flags[:-1].astype(np.uint64))
