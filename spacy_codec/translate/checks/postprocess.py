"""Extracting the translation from a translator's raw output, and recognising non-translations."""

import html
import json
from contextlib import suppress
from typing import NamedTuple

import regex

from ...text.words import romanised_length
from .quality import is_english

# A reply is chatter if it is over this many times as long as its source, plus this many letters.
MAX_RATIO, SLACK = 2.0, 40
MIN_RATIO = 0.8  # Text with this share of the source's length could be its whole translation.

CONTROL = regex.compile(r"<[^\s<>]+>|\[/?[A-Z_]{3,}\]")  # As `<|im_end|>` and `[INST]`.
_THINK = r"(?:think(?:ing)?|thought|reasoning)"
# Many chat templates open the thought in the prompt, so only its end is in the reply.
_THOUGHT_END = regex.compile(rf"(?i)[<\[◁]/{_THINK}[>\]▷]|<\|channel\|>final<\|message\|>")
_THOUGHT_START = regex.compile(rf"(?i)[<\[◁]{_THINK}[>\]▷]|<\|channel\|>analysis")
_TURN_EDGE = regex.compile(r"<[|｜][^\s<>]+[|｜]>|<(?:/?s|pad|[be]os|(?:start|end)_of_\w+)>")
_FENCED = regex.compile(r"```(?:[\w-]*\n)?(.*?)```", regex.DOTALL)
_ELEMENT = regex.compile(r"<(\w+)>(.*)</\1>", regex.DOTALL)
_ESCAPE = regex.compile(r"&#?\w+;")
_QUOTED = regex.compile(r'["“„«「]([^"“”„«»「」]*)["“”»」]|\*+([^*]*)\*+|`([^`]*)`')
_QUOTE = regex.compile(r'["“”„«»「」*`]|(?<!\w)[\'‘]')
_COLON = regex.compile(r":\**\s|：")
_HEADING = regex.compile(r"[:：][\s*]*$")
_NOTE = regex.compile(r"[\s*_(（]*\w+[\s*]*[:：]|\s*[(（].*[)）]\W*$|\W*$")
_BREAK = regex.compile(r"\p{Sentence_Terminal}\s*\p{L}")
_ASIDE = regex.compile(r"(?:\(.*\)|（.*）)\W*$")
_ECHO = regex.compile(r"\s*(?:[-=]>|→|\n)\s*(?=\S)")  # After the source itself.
_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+")
_EXCLAMATION = regex.compile(r"¡?\w+(?:\W+\w+){0,3}!")
_ERROR = regex.compile(
    r"""(?ix) \brate.?limit | \btoo\ many\ requests | \b(?:invalid|incorrect)\ api\ key
    | \bquota\ (?:is\ |has\ been\ )?(?:exceeded|exhausted) | \bexceeded\ your\ (?:\w+\ )?quota
    | \bservice\ (?:is\ )?(?:\w+ly\ )?unavailable | \binternal\ (?:server\ )?error
    | \bbad\ gateway | \b(?:gateway|request)\ timed?.?out | ^\W*error\W*(?:$|\d{3}\b)"""
)
_REFUSAL = regex.compile(
    r"\bas an ai\b|\bi(?: can(?:not|['’]t)| won['’]t| will not|(?: am|['’]m) (?:unable|not able))"
    r"(?: to)? (?:translate|assist|comply|fulfill?|provide|help with|help you with)\b",
    regex.IGNORECASE,
)


class Reply(NamedTuple):
    """A translator's output."""

    text: str
    flag: str | None = None  # Why it holds no translation, such as `refused`.


def extract_translation(source: str, reply: str, language: str, may_chat: bool = True) -> Reply:
    """Return the translation in a reply, or a flag that says why it has none.

    language: The English name of the target language.
    may_chat: Whether to look for refusals, error messages and chatter too. A translation model
        writes none of these, and a person's long translation or added colon is deliberate.
    """
    text = _without_remarks(source, without_markup(source, reply), language)
    text = _unquoted(source, _without_exclamations(source, text) if may_chat else text)
    if _added_matches(_THOUGHT_START, source, text):
        return Reply(text, "cut_off")
    if any(map(str.isalnum, source)) and not any(map(str.isalnum, text)):
        return Reply(text, "empty_reply")
    if may_chat and _ERROR.search(text) and not _ERROR.search(source):
        return Reply(text, "error_message")
    if may_chat and _REFUSAL.search(text) and not _REFUSAL.search(source):
        return Reply(text, "refused")
    return Reply(text, "chatty" if may_chat and _is_chatter(source, text) else None)


def without_markup(source: str, reply: str) -> str:
    """Remove reasoning, chat control tokens, code fences, JSON, an echo and added HTML escapes."""
    if ends := _added_matches(_THOUGHT_END, source, reply):
        reply = reply[ends[-1].end() :]
    if not _added_matches(_THOUGHT_START, source, reply):
        while edges := _added_matches(_TURN_EDGE, source, reply):
            before, after = reply[: edges[0].start()], reply[edges[0].end() :]
            reply = before if before.strip() else after
        if "```" not in source and len(blocks := _FENCED.findall(reply)) == 1:
            reply = blocks[0]
        reply = reply if source.lstrip().startswith(("{", '["')) else _out_of_json(reply)
        opening = reply.lstrip()
        if opening.startswith(source) and (echo := _ECHO.match(opening, len(source))):
            reply = opening[echo.end() :]
    return _ESCAPE.sub(
        lambda match: match[0] if match[0] in source else html.unescape(match[0]), reply
    ).strip()


def _unquoted(source: str, reply: str) -> str:
    """Remove a tag, quotes or bold type around the whole reply, unless the source has them."""
    if (element := _ELEMENT.fullmatch(reply)) and f"<{element[1]}" not in source:
        reply = element[2].strip()
    if not _QUOTE.search(source) and (quoted := _QUOTED.fullmatch(reply)):
        reply = "".join(quoted.groups("")).strip()
    return reply


def _out_of_json(reply: str) -> str:
    with suppress(ValueError, RecursionError):
        match json.loads(reply):
            case [str(text)]:
                return text
            case dict(fields):
                named = (
                    value for key, value in fields.items() if regex.match("(?i)translat|text$", key)
                )
                return str(next(named, ""))  # Any other object is no translation.
    return reply


def _without_exclamations(source: str, reply: str) -> str:
    """Remove a `Sure!` or a `Hope this helps!`, unless it could translate part of the source."""
    sentences = _SENTENCE_END.split(reply)
    clauses = regex.split(r"[,.:;?–—]\s", source)
    for edge in (0, -1):
        may_be_translated = "!" in source or (len(clauses) > 1 and len(clauses[edge].split()) <= 4)
        is_extra = len(sentences) > len(_SENTENCE_END.split(source))
        if is_extra and _EXCLAMATION.fullmatch(sentences[edge]) and not may_be_translated:
            del sentences[edge]
    rest = " ".join(sentences)
    is_cut = len(sentences) < len(_SENTENCE_END.split(reply))
    return rest if is_cut and _is_long_enough(source, rest) else reply


def _is_long_enough(source: str, rest: str) -> bool:
    return romanised_length(rest) >= MIN_RATIO * romanised_length(source) - SLACK / 10


def _added_matches(pattern: regex.Pattern[str], source: str, reply: str) -> list[regex.Match[str]]:
    """Return the matches in a reply whose text is not in the source."""
    return [match for match in pattern.finditer(reply) if match[0] not in source]


def _without_remarks(source: str, reply: str, language: str) -> str:
    """Remove a preamble and closing remarks, if the rest could be the whole translation."""

    def is_remark(line: str, shape: regex.Match[str] | None) -> bool:
        return bool(shape) or (language != "English" and is_english(line))

    lines, wanted = _lines(reply), len(_lines(source))
    while len(lines) > wanted and is_remark(lines[0], _HEADING.search(lines[0])):
        del lines[0]
    while len(lines) > wanted and is_remark(lines[-1], _NOTE.match(lines[-1])):
        del lines[-1]
    rest = "\n".join(lines).strip() if lines != _lines(reply) else reply
    if _has_new_colon(source, rest):
        head, tail = _COLON.split(rest, maxsplit=1)
        names_the_task = regex.search(rf"(?i)translat|\b{regex.escape(language)}\W*$", head)
        rest = tail.strip() if names_the_task else rest
    return rest if _is_long_enough(source, rest) else reply


def _is_chatter(source: str, reply: str) -> bool:
    """Return whether a reply holds more than a translation."""
    # An extra sentence is evidence of chatter too, so less extra length is allowed then.
    slack = SLACK / 4 if len(_BREAK.findall(reply)) > len(_BREAK.findall(source)) else SLACK
    return bool(
        romanised_length(reply) > MAX_RATIO * romanised_length(source) + slack
        or len(_lines(reply)) > len(_lines(source))
        or _added_matches(CONTROL, source, reply)
        or _is_introduced(source, reply)
        or _is_annotated(source, reply)
    )


def _is_introduced(source: str, reply: str) -> bool:
    """Return whether a reply opens with a preamble, as in `Hier ist die Übersetzung: ...`."""
    if not _has_new_colon(source, reply):
        return False
    _, rest = _COLON.split(reply, maxsplit=1)
    # Reported speech and clauses may gain a colon in translation.
    is_one_clause = not regex.search(r"[,;–—，、]|\s-\s|.[\"“「]", source)
    is_more = romanised_length(reply) > 1.3 * romanised_length(source)
    return romanised_length(rest) >= MIN_RATIO * romanised_length(source) and (
        is_one_clause or is_more
    )


def _is_annotated(source: str, reply: str) -> bool:
    """Return whether a reply ends with an added remark in brackets, as in `... (Note: ...)`."""
    aside = _ASIDE.search(reply)
    if not aside or regex.search(r"[(（]", source):
        return False
    return bool(_COLON.search(aside[0])) or len(aside[0].split()) > 3 or "translat" in aside[0]


def _has_new_colon(source: str, reply: str) -> bool:
    return len(_COLON.findall(reply)) > source.count(":") + source.count("：")


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
