"""Telling a translation from whatever else a chat model may say."""

import regex
from anyascii import anyascii

LONGEST, SLACK = 2.0, 40  # Times the source's romanised length; and letters.
WHOLE = 0.8  # What has this share of the source's length could be all of its translation.

_FENCED = regex.compile(r"```(?:\w*\n)?(.*?)```", regex.DOTALL)
_QUOTED = regex.compile(r'["“„«「]([^"“”„«»「」]*)["“”»」]|\*\*([^*]*)\*\*')
_QUOTE = regex.compile(r'["“”„«»「」*]|(?<!\w)[\'‘]')
_COLON = regex.compile(r":\s|：")
_BREAK = regex.compile(r"\p{Sentence_Terminal}\s*\p{L}")
_ASIDE = regex.compile(r"(?:\(.*\)|（.*）)\W*$")
_REFUSAL = regex.compile(
    r"\bas an ai\b|\bi(?: can(?:not|['’]t)| won['’]t| will not|(?: am|['’]m) (?:unable|not able))"
    r"(?: to)? (?:translate|assist|comply|fulfill?|provide|help with|help you with)\b",
    regex.IGNORECASE,
)


def unwrapped(source: str, reply: str) -> str:
    """Without a code fence, quotes or bold type around all of it that the source lacks."""
    if "```" not in source and (fenced := _FENCED.fullmatch(reply)):
        reply = fenced[1].strip()
    if not _QUOTE.search(source) and (quoted := _QUOTED.fullmatch(reply)):
        reply = (quoted[1] or quoted[2] or "").strip()
    return reply


def fault_of(source: str, reply: str, language: str) -> str | None:
    """`language` is the English name of the one that was asked for."""
    if not any(map(str.isalnum, reply)):
        return "empty_reply"
    if _REFUSAL.search(reply) and not _REFUSAL.search(source):
        return "refused"
    more_lines = len(reply.splitlines()) > len(source.splitlines())
    # A sentence more is a sign too, so it leaves less room.
    slack = SLACK / 4 if len(_BREAK.findall(reply)) > len(_BREAK.findall(source)) else SLACK
    too_long = _length(reply) > LONGEST * _length(source) + slack
    chatty = more_lines or too_long or _introduced(source, reply, language)
    return "chatty" if chatty or _annotated(source, reply) else None


def _introduced(source: str, reply: str, language: str) -> bool:
    """Whether it opens with a colon of its own, as in `Here is the translation: ...`."""
    if len(_COLON.findall(reply)) <= source.count(":") + source.count("："):
        return False
    head, rest = _COLON.split(reply, maxsplit=1)
    if regex.search(rf"(?i)translat|\b{regex.escape(language)}\b", head):
        return True
    # Reported speech and clauses may gain a colon in translation.
    is_one_clause = not regex.search(r"[,;–—，、]|\s-\s|.[\"“「]", source)
    return _length(rest) >= WHOLE * _length(source) and (is_one_clause or _is_more(source, reply))


def _annotated(source: str, reply: str) -> bool:
    """Whether it ends in brackets of its own that hold a remark, as in `... (Note: ...)`."""
    aside = _ASIDE.search(reply)
    if not aside or regex.search(r"[(（]", source):
        return False
    return bool(_COLON.search(aside[0])) or len(aside[0].split()) > 3 or "translat" in aside[0]


def _is_more(source: str, reply: str) -> bool:
    return _length(reply) > 1.3 * _length(source)


def _length(text: str) -> int:
    return sum(map(str.isalnum, anyascii(text)))
