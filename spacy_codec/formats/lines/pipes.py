"""One tagged sentence on each line: `Oslo|B-LOC` as in spaCy's `.iob`, or words, a tab and tags."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from ...text import tags
from .. import files, records
from ..files import Entry
from ..options import Options
from ..records import CharSpan, Json, RecordFields, Words, join_tokens, split_tokens

_SEPARATORS = ("|", "/", "\t", "=")
_AFTER_TEXT = "####"  # Aspect sentiment sets have the plain text first, and then `word=T-POS`.


def recognises(lines: Sequence[str], extension: str) -> bool:
    return _detect_separator([line for line in lines if line.strip()]) is not None


def _detect_separator(lines: Sequence[str]) -> str | None:
    """Return the character that separates words from tags in most lines, if there is one."""
    for separator in _SEPARATORS:
        found = [_split(line, separator)[1] for line in lines[:200]]
        tagged = list(filter(tags.are_tags, found))
        has_header = found[:1] != tagged[:1]
        has_sequences = any(len(line_tags) > 1 for line_tags in tagged)
        is_table_or_conll = separator == "\t" and (has_header or not has_sequences)
        if 2 * len(tagged) > len(found) and not is_table_or_conll:
            return separator
    return None


def _split(line: str, separator: str) -> tuple[list[str], list[str], str]:
    """Return a line's words, tags and intent."""
    if separator == "\t":
        words, found, intent, *rest = map(split_tokens, f"{line}\t\t".split("\t"))
        if words[:1] + words[-1:] == ["BOS", "EOS"] and found:  # ATIS has the intent under EOS.
            return words[1:-1], found[1:-1], found[-1]
        return words, [] if any(rest) else found, " ".join(intent)
    if separator == "=":
        line = re.sub(r"=T-(?=\S+(\s|$))", "=I-", line.partition(_AFTER_TEXT)[2])
    pattern = rf"(.+?){re.escape(separator)}(O|[BIESLUM]-.+|-)"
    pairs = [re.fullmatch(pattern, item) for item in split_tokens(line)]
    return (
        [pair[1] if pair else "" for pair in pairs],
        [pair[2] if pair else "" for pair in pairs],
        "",
    )


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    head = [line for line in files.head(path, options) if line.strip()]
    separator = _detect_separator(head) or _SEPARATORS[0]
    # Where every word has a further part, that is its part of speech.
    words = [word for line in head[:200] for word in _split(line, separator)[0]]
    has_pos = separator in _SEPARATORS[:2] and all(
        separator in word.strip(separator) or word[:2] == 2 * separator for word in words
    )
    format_data = {
        "sign": separator,
        "pos": has_pos,
        "ends": separator == "\t" and head[0].startswith("BOS "),
    }
    for number, line in files.lines(path, options):
        if line.strip():
            yield number, partial(_parse, line, format_data, lang)


def _parse(line: str, format_data: Json, lang: str) -> Doc:
    words, found, intent = _split(line, format_data["sign"])
    if "" in found:
        item = split_tokens(line.rpartition(_AFTER_TEXT)[2])[found.index("")]
        raise CodecError(f"{files.brief(item)} has no tag. Write it as word{format_data['sign']}O.")
    parts = [word.rpartition(format_data["sign"]) for word in words] if format_data["pos"] else []
    if not all(word for word, _, _ in parts):
        raise CodecError("A word lacks the part of speech that the others have. Add it.")
    scheme = tags.guess_scheme(list(map(tags.normal, found)))
    scheme = "iob1" if format_data["sign"] == "=" and "=B-" not in line else scheme
    as_read = {"pos": [pos for _, _, pos in parts]} if parts else {}
    content = Words([word for word, _, _ in parts] or words)
    record: RecordFields = {"pipes": {**format_data, "scheme": scheme}, "verbatim": as_read}
    record["behind"] = ["fine-grained tags"] if any(pos not in "_-" for *_, pos in parts) else []
    doc = records.from_tags(lang, content, found, record)
    return records.with_intent(doc, intent)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for doc in docs:
            format_data: Json = records.record_of(doc).get("pipes", {"sign": "|", "pos": True})
            words, found, lost = records.to_tags(doc, options.scheme or format_data.get("scheme"))
            yield from lost
            intent, separator = records.intent_of(doc), format_data["sign"]
            if format_data.get("ends"):
                cells = [
                    join_tokens(["BOS", *words, "EOS"]),
                    join_tokens(["O", *found, intent], "_"),
                ]
            elif separator == "\t":
                cells = [join_tokens(words), join_tokens(found, "_"), *filter(None, [intent])]
            else:
                columns = [split_tokens(join_tokens(words)), split_tokens(join_tokens(found, "_"))]
                if format_data["pos"]:
                    columns.insert(1, records.verbatim(doc).get("pos") or ["_"] * len(words))
                cells = [" ".join(map(separator.join, zip(*columns, strict=True)))]
            if separator == "=":
                tagged = re.sub(r"=[BI]-(?=\S+(\s|$))", "=T-", cells[0])
                is_plain = format_data["scheme"] == "iob1" and not options.scheme
                cells = [join_tokens(words) + _AFTER_TEXT + (tagged if is_plain else cells[0])]
            file.write("\t".join(cells) + "\n")
