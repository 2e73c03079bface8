"""`codec_hf_qa`: a transformers extractive reader. The questions are in `codec_fields`."""

from collections.abc import Iterator

from spacy.language import Language
from spacy.tokens import Doc

from ...records.record import ANSWERS
from . import HubComponent

ANSWER = "ANSWER"  # The label, in SQuAD files too.
MAX_ANSWER, MAX_QUESTION = 30, 64  # In subwords.
MODEL = "distilbert/distilbert-base-cased-distilled-squad"


@Language.factory("codec_hf_qa", default_config={"model": MODEL}, assigns=["doc.spans"])
class Reader(HubComponent):
    """Puts each question's best answer in `doc.spans["answers"]`, with its name as `id_`."""

    head = "ForQuestionAnswering"

    def annotate(self, docs: list[Doc]) -> None:
        import torch

        rows, origins = [], []
        for number, doc in enumerate(docs):
            doc.spans[ANSWERS] = []
            for name, question in (doc._.codec_fields or {}).items():
                for row, offsets in self._question_windows(question, doc.text):
                    rows.append(row)
                    origins.append((number, name, offsets))
        found = self.run(rows, lambda out: torch.stack([out.start_logits, out.end_logits], 1))
        best: dict[tuple[int, str], tuple[float, int, int]] = {}
        for (number, name, offsets), logits in zip(origins, found, strict=True):
            positions = torch.tensor(list(offsets))
            scores = logits[0, positions, None] + logits[1, positions]  # [starts, ends]
            lengths = positions - positions[:, None]
            scores[(lengths < 0) | (lengths >= MAX_ANSWER)] = -torch.inf
            first, last = (int(positions[n]) for n in divmod(int(scores.argmax()), len(positions)))
            answer = (float(scores.max()), offsets[first][0], offsets[last][1])
            best[number, name] = max(answer, best.get((number, name), answer))
        for (number, name), (_, start, end) in best.items():
            doc = docs[number]
            if span := doc.char_span(start, end, ANSWER, alignment_mode="expand", span_id=name):
                doc.spans[ANSWERS].append(span)

    def _question_windows(self, question: str, context: str) -> Iterator[tuple[dict, dict]]:
        """Yield each window's inputs, with its context tokens' character ranges by position."""
        tokenizer, _ = self.load()
        subwords = tokenizer(
            question, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        kept = subwords.offset_mapping[:MAX_QUESTION]
        question = question[: kept[-1][1]] if kept else ""
        windows = self.windows(
            [question], [context], truncation="only_second", return_offsets_mapping=True
        )
        for index, ranges in enumerate(windows.offset_mapping):
            in_context = windows.sequence_ids(index)
            if offsets := {at: ranges[at] for at, side in enumerate(in_context) if side}:
                yield {key: windows[key][index] for key in tokenizer.model_input_names}, offsets
