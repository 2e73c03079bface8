"""`codec_hf_qa`: a transformers extractive reader. The questions are in `codec_fields`."""

from collections.abc import Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ...records.record import ANSWERS
from . import Wrapper

ANSWER = "ANSWER"  # The label, in SQuAD files too.
LONGEST_ANSWER, LONGEST_QUESTION = 30, 64  # In subwords.
MODEL = "distilbert/distilbert-base-cased-distilled-squad"


@Language.factory("codec_hf_qa", default_config={"model": MODEL}, assigns=["doc.spans"])
class Reader(Wrapper):
    """Puts each question's best answer in `doc.spans["answers"]`, with its name as `id_`."""

    head = "ForQuestionAnswering"

    def label(self, docs: list[Doc]) -> None:
        import torch

        tokenizer, _ = self.load()
        rows, places = [], []
        for number, doc in enumerate(docs):
            doc.spans[ANSWERS] = []
            for name, question in (doc._.codec_fields or {}).items():
                for row, offsets in _windows(tokenizer, question, doc.text):
                    rows.append(row)
                    places.append((number, name, offsets))
        found = self.run(rows, lambda out: torch.stack([out.start_logits, out.end_logits], 1))
        best: dict[tuple[int, str], tuple[float, int, int]] = {}
        for (number, name, offsets), logits in zip(places, found, strict=True):
            at = torch.tensor(list(offsets))
            scores, lengths = logits[0, at, None] + logits[1, at], at - at[:, None]
            scores[(lengths < 0) | (lengths >= LONGEST_ANSWER)] = -torch.inf
            first, last = (int(at[n]) for n in divmod(int(scores.argmax()), len(at)))
            answer = (float(scores.max()), offsets[first][0], offsets[last][1])
            best[number, name] = max(answer, best.get((number, name), answer))
        for (number, name), (_, start, end) in best.items():
            doc = docs[number]
            if span := doc.char_span(start, end, ANSWER, alignment_mode="expand", span_id=name):
                doc.spans[ANSWERS].append(span)


def _windows(tokenizer: Any, question: str, context: str) -> Iterator[tuple[dict, dict]]:
    """Model inputs that overlap, each with its context tokens' character ranges by position."""
    words = tokenizer(
        question, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    kept = words.offset_mapping[:LONGEST_QUESTION]
    windows = tokenizer(
        [question[: kept[-1][1]] if kept else ""],
        [context],
        truncation="only_second",
        stride=tokenizer.model_max_length // 4,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    for n, ranges in enumerate(windows.offset_mapping):
        if offsets := {at: ranges[at] for at, side in enumerate(windows.sequence_ids(n)) if side}:
            yield {key: windows[key][n] for key in tokenizer.model_input_names}, offsets
