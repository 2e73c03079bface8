import random
from dataclasses import replace
from typing import get_args

import pytest
import srsly

from spacy_codec.records import filters, stored
from spacy_codec.records.record import (
    Alternative,
    Flag,
    ProjectedSpan,
    Projection,
    Review,
    Sentence,
    SourceSpan,
    UnprojectedSpan,
)


def random_projection(seed):
    """Sentences of two words. The first is a span, placed or lost; the second, its runner-up."""
    rng = random.Random(seed)
    text, tokens, sentences, placed, dropped, flags = rng.choice(["", "\n"]), [], [], [], [], []
    for n in range(rng.randint(0, 5)):
        at = len(text)
        text += f"a{n} b{n}" + rng.choice([" ", "\n\n", ""])
        tokens += [(at, at + 2), (at + 3, at + 5)]
        sentences.append(Sentence((at, at + 5), (at, at + 5), rng.choice(get_args(Review))))
        source, other = (
            SourceSpan("ents", n, f"a{n}", "OLD", "", "", at, at + 2),
            Alternative(*tokens[-1], 0.1),
        )
        if rng.random() < 0.6:
            placed.append(ProjectedSpan(source, "NEW", at, at + 2, 0.9, (other,)))
        else:
            dropped.append(UnprojectedSpan(source, "NEW", "low_score", (at, at + 5), (other,)))
        flags += [Flag(at, at + 5, f"a{n}")] * rng.randint(0, 1)
    parts = {"tokens": tokens, "sentences": sentences, "placed": placed, "dropped": dropped}
    texts = {"source_lang": "en", "target_lang": "de", "source": text, "target": text}
    return Projection(**texts, **{k: tuple(v) for k, v in parts.items()}, flags=tuple(flags))


@pytest.mark.parametrize("policy", ["mark", "drop", "keep"])
def test_the_stored_form_gives_the_same_record_back(policy):
    for seed in range(50):
        projection = filters.apply_policy(random_projection(seed), policy)
        projection = replace(projection, groups={"sc": {"by": "rule"}}, fields={"q": "Wo?"})
        assert (
            stored.load(srsly.msgpack_loads(srsly.msgpack_dumps(stored.dump(projection))))
            == projection
        )


def test_cutting_sentences_moves_all_that_points_into_the_others():
    for seed in range(200):
        whole = random_projection(seed)
        rest = filters.apply_policy(whole, "drop")
        kept = [
            x
            for x in whole.sentence_views()
            if not x.has_lost_span and x.sentence.review != "rejected"
        ]
        text, names = rest.target, [span.source.text for x in kept for span in x.placed]
        assert [text[span.start : span.end] for span in rest.placed] == names
        others = [text[a:b] for span in rest.placed for a, b, _ in span.runners_up]
        assert others == [name.replace("a", "b") for name in names]
        assert "".join(text[a:b] for a, b in rest.tokens) == "".join(text.split())
        firsts = [span.source.text for view in kept for span in view.spans]
        assert [text[slice(*each.target)][:2] for each in rest.sentences] == firsts
        assert all(text[start:end].startswith(reason) for start, end, reason in rest.flags)
        assert len(rest.placed) + len(rest.dropped) == len(whole.sentences)
        others = [text[a:b] for span in rest.dropped for a, b, _ in span.runners_up]
        assert others == [name.replace("a", "b") for name in firsts if name not in names]
