"""Truecasing: a sentence all in capitals or in lower case is shown to a model in normal case."""

import regex

from ...models.vocabulary import Vocabulary

_WORD = regex.compile(r"(?<![\p{L}\p{M}\d])[\p{L}\p{M}]+(?![\p{L}\p{M}\d])")
_UNCASED = regex.compile(r"\p{Lo}")
_STOP = regex.compile(r"\s*\p{Sentence_Terminal}$")


def has_one_case(text: str) -> bool:
    """Return whether a text of several words is all in upper case or all in lower case."""
    is_sentence = len(_WORD.findall(text)) > 1 and not _UNCASED.search(text)
    return is_sentence and (text.isupper() or text.islower())


class Recased:
    """A sentence with an initial capital and a full stop, or in lower case for an uncased model.

    If the sentence has one case, each word takes the case in which it has the fewest subwords:
    `Paris`, but `in`. `restore` puts the translation back into the source's style.

    unconstrained: The sentence without its constraints, which may have any case.
    """

    def __init__(self, text: str, unconstrained: str, vocabulary: Vocabulary | None) -> None:
        self._unconstrained, is_cased = unconstrained, not vocabulary or vocabulary.is_cased
        words = _WORD.findall(text) if has_one_case(unconstrained) or not is_cased else []
        usual = {word: _likeliest_case(word, vocabulary if is_cased else None) for word in words}
        self._originals = {new: old for old, new in usual.items() if new not in usual}
        self.text = _replace_words(text, usual)
        self._added_capital = is_cased and self.text[:1].islower()
        self._added_stop = is_cased and text[-1:].isalnum()
        if self._added_capital:
            self.text = self.text[0].title() + self.text[1:]
        if self._added_stop:
            self.text += "."

    def restore(self, translation: str) -> str:
        translation = _STOP.sub("", translation) if self._added_stop else translation
        if has_one_case(self._unconstrained) and self._unconstrained.isupper():
            return translation.upper()
        translation = _replace_words(translation, self._originals)
        if self._added_capital and not translation[1:2].isupper():
            return translation[:1].lower() + translation[1:]
        return translation


def _likeliest_case(word: str, vocabulary: Vocabulary | None) -> str:
    if not vocabulary or len(word) == 1:
        return word.lower()
    return min((word.lower(), word.title(), word.upper()), key=vocabulary.count)


def _replace_words(text: str, words: dict[str, str]) -> str:
    return _WORD.sub(lambda word: words.get(word[0], word[0]), text)
