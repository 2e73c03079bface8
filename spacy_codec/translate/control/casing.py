"""Showing a model a sentence in capitals or in lower case as an ordinary one."""

import regex

from ...models.vocabulary import Vocabulary

_WORD = regex.compile(r"(?<![\p{L}\p{M}\d])[\p{L}\p{M}]+(?![\p{L}\p{M}\d])")
_UNCASED = regex.compile(r"\p{Lo}")
_STOP = regex.compile(r"\s*\p{Sentence_Terminal}$")


def has_one_case(text: str) -> bool:
    is_sentence = len(_WORD.findall(text)) > 1 and not _UNCASED.search(text)
    return is_sentence and (text.isupper() or text.islower())


class Recased:
    """The sentence with a capital and a full stop; or in lower case, if the model knows no other.

    own: The sentence apart from its pins. If that has one case, each word takes the case that the
        model spells it in most briefly: `Paris`, but `in`. `restore` goes back to its style.
    """

    def __init__(self, text: str, own: str, vocabulary: Vocabulary | None) -> None:
        self._own, is_cased = own, not vocabulary or vocabulary.is_cased
        words = _WORD.findall(text) if has_one_case(own) or not is_cased else []
        usual = {word: _usual(word, vocabulary if is_cased else None) for word in words}
        self._originals = {new: old for old, new in usual.items() if new not in usual}
        self.text = _replaced(text, usual)
        self._is_raised = is_cased and self.text[:1].islower()
        self._is_stopped = is_cased and text[-1:].isalnum()
        if self._is_raised:
            self.text = self.text[0].title() + self.text[1:]
        self.text += "." * self._is_stopped

    def restore(self, translation: str) -> str:
        translation = _STOP.sub("", translation) if self._is_stopped else translation
        if has_one_case(self._own) and self._own.isupper():
            return translation.upper()
        translation = _replaced(translation, self._originals)
        if self._is_raised and not translation[1:2].isupper():
            return translation[:1].lower() + translation[1:]
        return translation


def _usual(word: str, vocabulary: Vocabulary | None) -> str:
    if not vocabulary or len(word) == 1:
        return word.lower()
    return min((word.lower(), word.title(), word.upper()), key=vocabulary.count)


def _replaced(text: str, words: dict[str, str]) -> str:
    return _WORD.sub(lambda word: words.get(word[0], word[0]), text)
