"""Layers of tags, windows, the losses, resuming, calibration and other encoders."""

import itertools
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import spacy
import tiny
import tokenizers
import torch
import transformers
from learn.records import spans
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_codec.learn import recipe, training
from spacy_codec.learn.active_learning import most_informative
from spacy_codec.learn.calibration import calibrated
from spacy_codec.learn.examples import Example, LabelSet, Relation, WordSpan, with_label_set
from spacy_codec.learn.heads.relations import RelationHead
from spacy_codec.learn.heads.spans import WIDTH, SpanHead, TagLayer, best_path, text_windows
from spacy_codec.learn.losses import batch_loss, rows_of
from spacy_codec.learn.network import Network
from spacy_codec.learn.predictor import Predictor
from spacy_codec.learn.schema import Schema
from spacy_codec.models.loading import revision
from spacy_codec.pipeline.examples import example_of
from spacy_codec.training.tagger import fit

HEAD = SpanHead((TagLayer("ents", 0, ("LOC", "PER")),))
[ANN] = with_label_set(
    [Example(("Ann", "saw", "Rome"), (WordSpan(0, 1, "PER"), WordSpan(2, 3, "LOC")))]
)


def test_any_spans_survive_as_layers_of_tags():
    rng = random.Random(0)
    for _ in range(200):
        edges = (sorted(rng.sample(range(9), 2)) for _ in range(rng.randrange(1, 6)))
        given = {WordSpan(*each, rng.choice("AB"), rng.choice("xy")) for each in edges}
        example = Example(("w",) * 8, tuple(given))
        head = SpanHead().extended([example])
        scores = np.log(np.tile(head.targets(example), (2, 1)) + 1e-9)
        assert list(map(sorted, head.decode(scores, [example] * 2))) == [sorted(given)] * 2


def test_the_best_path_is_that_of_brute_force():
    def is_valid(tags):
        return all(b % 2 or not b or a in (b, b - 1) for a, b in itertools.pairwise((0, *tags)))

    paths = list(filter(is_valid, itertools.product(range(5), repeat=4)))
    for scores in np.random.default_rng(0).normal(size=(40, 4, 5)):
        assert tuple(best_path(scores)) == max(paths, key=lambda x: scores[range(4), x].sum())


def test_windows_tag_each_word_once_and_point_at_its_subwords(encoder, tokenizer):
    rng, subwords = random.Random(0), Network(encoder).subwords
    for size in (0, 1, 30, 700):
        words = tuple(rng.choices(["Ann", "xyz", "q" * 40, "\u200b", "[SEP]"], k=size))
        windows = list(text_windows(Example(words, breaks=(7,) * (size > 7)), subwords))
        assert tuple(word for window in windows for word in words[window.words]) == words
        for window in windows:
            assert len(window.ids) <= WIDTH and window.ids.count(tokenizer.sep_token_id) == 1
            for word, at in zip(words[window.words], window.edges, strict=False):
                assert (window.ids[at] == tokenizer.vocab["Ann"]) == (word == "Ann")


def test_nearby_spans_of_a_long_text_are_paired_once(encoder, tokenizer):
    given = tuple(WordSpan(n, n + 2, "X") for n in range(0, 900, 30))
    example = Example(("Ann", "Bob", "saw") * 300, given, relations=(Relation(0, 1, "r"),))
    found = list(RelationHead().extended([example]).windows(example, Network(encoder).subwords))
    pairs = [pair for _, own in found for pair in own]
    assert len(set(pairs)) == len(pairs) and {(n, n + 3) for n in range(27)} <= set(pairs)
    marked = {tokenizer.decode(x.ids[a : b + 1]) for x, _ in found for a, b, _ in x.spans}
    assert marked == {"[ Ann Bob ]"}


def test_unannotated_words_and_labels_teach_nothing_and_spans_count_by_confidence(encoder):
    network = Network(encoder)
    network.extend(Schema(HEAD))

    def loss(*given, masked=(0, 1, 2), labels=ANN.labels):
        example = Example((*ANN.words, "and"), given, masked, labels=labels)
        return batch_loss(network, list(rows_of([example], network))).item()

    person, only_people = WordSpan(0, 1, "PER"), LabelSet(frozenset({("ents", "PER")}))
    assert loss(person._replace(score=0.5)) - loss() == pytest.approx(
        (loss(person) - loss()) / 2, 1e-3
    )
    assert loss(labels=only_people) < loss() < loss(masked=(0, 2))


def test_a_small_language_is_drawn_more_often_than_its_size():
    parts = recipe.balanced([ANN._replace(lang="de")] * 900 + [ANN._replace(lang="sw")] * 100)
    assert [part.weight for part in parts] == [0.75, 0.25]


def test_a_text_is_held_out_with_its_source_and_its_other_translations():
    corpus = [ANN._replace(origin=str(n), lang=lang) for n in range(900) for lang in ("de", "sw")]
    data, held_out = recipe.TrainingData(corpus, corpus[::2]).holding_out()
    origins = {example.origin for example in held_out}
    assert len(held_out) == 2 * len(origins) == 90 and len(data.source) == 900 - 45
    assert origins.isdisjoint(example.origin for example in data.labelled)


def test_an_overconfident_model_is_calibrated_to_its_precision(encoder):
    def certain_of_a_person(windows):
        return [{"tags": np.tile([0.0, 0, 0, 9, 0], (len(each.ids), 1))} for each in windows]

    predictor = Predictor(Schema(HEAD), Network(encoder).subwords, certain_of_a_person)
    gold = [ANN._replace(words=("Ann",), spans=ANN.spans[: n % 10 < 7]) for n in range(500)]
    [found] = replace(predictor, schema=calibrated(predictor, gold))([gold[0].unlabelled()])
    assert found.spans[0].score == pytest.approx(0.7, abs=0.02)


SHAPE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
SHAPE |= {"intermediate_size": 16, "pad_token_id": 0}
MDEBERTA = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
MDEBERTA |= {"share_att_key": True, "position_biased_input": False, "norm_rel_ebd": "layer_norm"}


def save_encoder(kind, tokenizer, **own):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **SHAPE | own)
    transformers.AutoModel.from_config(config).half().save_pretrained("base")
    tokenizer.save_pretrained("base")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("deberta-v2", MDEBERTA),
        ("xlm-roberta", {"type_vocab_size": 1}),
        ("albert", {}),
        ("modernbert", {}),
    ],
)
def test_other_encoders_train_and_load(kind, own, tokenizer):
    save_encoder(kind, tokenizer, **own)
    fit(network := Network("base"), recipe.TrainingData([ANN]), "cpu", effort=0.3)
    assert 0 < len(network.trainable()) < len(list(network.parameters()))
    network.save(Path("out"))
    for precision in ("float32", "auto"):
        [found] = Network("out").predictor("cpu", precision)([ANN.unlabelled()])
        assert [span[:3] for span in found.spans] == [span[:3] for span in ANN.spans]


def test_a_byte_level_encoder_reads_words_as_in_running_text():
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE())
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.train_from_iterator(tiny.LINES, tokenizers.trainers.BpeTrainer(special_tokens=["<pad>"]))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>")
    save_encoder("modernbert", tokenizer)
    [window] = text_windows(Example(("Anna", "Weber", "waved")), Network("base").subwords)
    assert window.ids == tokenizer(" Anna Weber waved").input_ids


def test_the_guides_transformers_snippet_with_sentencepiece_and_a_long_text(train):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.ENCODER, model_max_length=10**30)
    save_encoder("xlm-roberta", tokenizer, max_position_embeddings=66, pad_token_id=1)
    Path("train.conll").write_text("Ann B-PER\nsaw O\nRome B-LOC\n. O\n")
    train("--encoder base --effort 0.5", files="train.conll")
    tag = transformers.pipeline("ner", "out/ner", aggregation_strategy="simple")
    assert [each["word"] for each in tag("Ann saw Rome.")] == ["Ann", "Rome"]
    assert tag("Ann saw Rome. " * 100)[0]["word"] == "Ann"


def test_a_stopped_training_ends_with_the_same_weights(encoder, monkeypatch):
    text = [Example(("Bob", "saw", "Oslo"))]
    data = recipe.TrainingData([ANN], text=text, gold=[ANN], dev=[ANN])

    def train(checkpoint):
        torch.manual_seed(0)
        fit(network := Network(encoder), data, "cpu", effort=0.2, checkpoint=checkpoint)
        return network.trainable()

    whole, steps = train(None), itertools.count(1)
    monkeypatch.setattr(training, "SAVE_EVERY", -1)

    def failing(network, rows):
        if next(steps) % 4 == 0:
            raise KeyboardInterrupt
        return batch_loss(network, rows)

    monkeypatch.setattr(training, "batch_loss", failing)
    for stops in range(30):  # noqa: B007
        try:
            resumed = train(Path("checkpoint"))
            break
        except KeyboardInterrupt:
            continue
    assert stops >= 5
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_a_tagger_and_an_unfinished_training_of_format_version_1_still_open(train):
    release = Path(__file__).parents[1] / "releases/f360d0b"
    nlp = spacy.load(release / "tagger")
    nlp.to_disk("again")
    for each in (nlp, spacy.load("again")):
        doc = each("Bank of Lima left Rome")
        assert spans(doc.ents) == [("Bank of Lima", "ORG"), ("Rome", "LOC")]
        assert spans(doc.spans["nested"]) == [("Lima", "LOC")]
        assert each.get_pipe("ner").predictor.prior.entries
    shutil.copytree(release / "training", ".", dirs_exist_ok=True)
    state = Path("out.partial/state.json")  # A folder's revision goes by its files' times.
    state.write_text(re.sub(r'(?<=revision": ")\w+', revision("encoder"), state.read_text()))
    assert "Resuming" in train("--encoder encoder --gold gold.jsonl")


def test_the_chosen_sentences_are_uncertain_and_unlike_each_other():
    sure, unsure = [1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0]
    texts = [("a", "b"), ("a", "Oyo"), ("b", "Oyo"), ("a", "Ede")]
    found = [Example(x, tag_probs=np.array([sure, sure if x[1] == "b" else unsure])) for x in texts]
    assert most_informative(found, Schema(HEAD), 2) == [1, 3]


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ("uya |e|Goli", ("uya", "eGoli")),
        ("mo |\u0301 |wa", ("mó", "wa")),
        ("ไ|ป|ไ|ห|น |A|n|n", ("ไป", "ไหน", "Ann")),
        ("北|京|5|km", ("北", "京", "5", "km")),
        ("a|\n|b", ("a", "b")),
    ],
)
def test_words_are_the_same_however_a_corpus_cut_them(tokens, words):
    parts = tokens.split("|")
    doc = Doc(Vocab(), [x.rstrip(" ") for x in parts], [x.endswith(" ") for x in parts])
    assert example_of(doc).words == words
