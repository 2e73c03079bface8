"""A tagged sentence a line: `Oslo|B-LOC` as in spaCy's `.iob`, or words, a tab and tags."""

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
from ..records import CharSpan, Json, RecordFields, Words, spaced, unspaced

_SIGNS = ("|", "/", "\t", "=")
_AFTER_TEXT = "####"  # Aspect sentiment sets have the plain text first, and then `word=T-POS`.


def recognises(lines: Sequence[str], extension: str) -> bool:
    return _sign([line for line in lines if line.strip()]) is not None


def _sign(lines: Sequence[str]) -> str | None:
    """What joins words to their tags in most lines, of which some have several."""
    for sign in _SIGNS:
        found = [_split(line, sign)[1] for line in lines[:200]]
        tagged = [each for each in found if tags.are_tags(each)]
        is_headed = sign == "\t" and found[:1] != tagged[:1]  # Then it is a table.
        is_plain = not any(len(each) > 1 for each in tagged) and sign == "\t"
        if 2 * len(tagged) > len(found) and not is_headed and not is_plain:
            return sign
    return None


def _split(line: str, sign: str) -> tuple[list[str], list[str], str]:
    """The words, the tags and the intent."""
    if sign == "\t":
        words, found, intent, *rest = map(unspaced, f"{line}\t\t".split("\t"))
        if words[:1] + words[-1:] == ["BOS", "EOS"] and found:  # ATIS has the intent under EOS.
            return words[1:-1], found[1:-1], found[-1]
        return words, [] if any(rest) else found, " ".join(intent)
    if sign == "=":
        line = re.sub(r"=T-(?=\S+(\s|$))", "=I-", line.partition(_AFTER_TEXT)[2])
    pattern = rf"(.+?){re.escape(sign)}(O|[BIESLUM]-.+|-)"
    pairs = [re.fullmatch(pattern, item) for item in unspaced(line)]
    return [x[1] if x else "" for x in pairs], [x[2] if x else "" for x in pairs], ""


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    head = [line for line in files.head(path, options) if line.strip()]
    sign = _sign(head) or _SIGNS[0]
    # Where every word has a further part, that is its part of speech.
    words = [word for line in head[:200] for word in _split(line, sign)[0]]
    has_pos = sign in _SIGNS[:2] and all(
        sign in word.strip(sign) or word[:2] == 2 * sign for word in words
    )
    format_data = {
        "sign": sign,
        "pos": has_pos,
        "ends": sign == "\t" and head[0].startswith("BOS "),
    }
    for number, line in files.lines(path, options):
        if line.strip():
            yield number, partial(_parse, line, format_data, lang)


def _parse(line: str, format_data: Json, lang: str) -> Doc:
    words, found, intent = _split(line, format_data["sign"])
    if "" in found:
        item = unspaced(line.rpartition(_AFTER_TEXT)[2])[found.index("")]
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
            intent, sign = records.intent_of(doc), format_data["sign"]
            if format_data.get("ends"):
                cells = [spaced(["BOS", *words, "EOS"]), spaced(["O", *found, intent], "_")]
            elif sign == "\t":
                cells = [spaced(words), spaced(found, "_"), *filter(None, [intent])]
            else:
                pos = [records.verbatim(doc).get("pos") or ["_"] * len(words)] * format_data["pos"]
                columns = unspaced(spaced(words)), *pos, unspaced(spaced(found, "_"))
                cells = [" ".join(map(sign.join, zip(*columns, strict=True)))]
            if sign == "=":
                tagged = re.sub(r"=[BI]-(?=\S+(\s|$))", "=T-", cells[0])
                is_plain = format_data["scheme"] == "iob1" and not options.scheme
                cells = [spaced(words) + _AFTER_TEXT + (tagged if is_plain else cells[0])]
            file.write("\t".join(cells) + "\n")
