"""Each tool's files are read right, and go back to it as they came."""

import gzip
import json

import datasets
import openpyxl
import pytest
import samples
from samples import SPANS, TAGS, TEXT, WORDS

from spacy_codec import CodecError, formats
from spacy_codec.formats import Options

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GERMAN, PLACES = "Nach Port Said fuhr Ada Obi .", {"Ada Obi": "Ada Obi", "Port Said": "Port Said"}


def found(docs):
    return [[(ent.text, ent.label_) for ent in doc.ents] for doc in docs]


def written(docs, name, folder):
    (folder / "out").mkdir()
    formats.write(docs, folder / "shard.spacy")
    docs = formats.read(folder / "shard.spacy", "xx")
    formats.write(docs, folder / "out" / name, Options(format=None if "." in name else name))
    return {path: (folder / "out" / path).read_text("utf-8") for path in samples.files_of(name)}


@pytest.mark.parametrize("name", samples.NAMES)
def test_a_file_is_read_and_written_as_it_was(tmp_path, name):
    docs = list(formats.read(samples.save(name, tmp_path), "xx"))
    assert found(docs) == [SPANS] and docs[0].text == TEXT
    for path, text in written(docs, name, tmp_path).items():
        parse = json.loads if ".json" in name else str
        assert parse(text) == parse(samples.FILES[path])


@pytest.mark.parametrize("name", samples.NAMES)
def test_a_translation_goes_back_in_the_same_format(tmp_path, project, name):
    [doc] = formats.read(source := samples.save(name, tmp_path), "xx")
    written([project(doc, PLACES, GERMAN)], name, tmp_path)
    [again] = formats.read(tmp_path / "out" / name, "xx")
    assert (again.text, found([again]), again.cats) == (GERMAN, [SPANS[::-1]], doc.cats)
    assert formats.guess(tmp_path / "out" / name) == formats.guess(source)
    assert again._.codec_record.get("keys") == doc._.codec_record.get("keys")


@pytest.mark.parametrize(
    ("name", "link", "moved"),
    [
        ("studio.json", "relation", '"from_id": "r0", "to_id": "r1"'),
        ("dygie.jsonl", "visits", '[4, 5, 1, 2, "visits"]'),
        ("brat", "Unsure", "R1\tVisits Arg1:T1 Arg2:T2"),
        ("rasa.yml", "role", '[Port Said]{"entity": "LOC", "role": "to"}'),
    ],
)
@pytest.mark.parametrize("is_lost", [False, True])
def test_links_follow_their_spans_or_go_with_them(tmp_path, project, name, link, moved, is_lost):
    [doc] = formats.read(samples.save(name, tmp_path), "xx")
    target = project(doc, {"Ada Obi": "Ada Obi"} if is_lost else PLACES, GERMAN)
    text = "".join(written([target], name, tmp_path).values())
    assert (link in text, moved in text) == (not is_lost, not is_lost)


@pytest.mark.parametrize(
    "respell",
    [
        lambda tag: tag[0].lower() + tag[1:],
        lambda tag: tag.replace("-", "_"),
        lambda tag: "-".join(tag.split("-")[::-1]),
        lambda tag: f"{tag} ",
        lambda tag: f'"{tag}"',
    ],
)
@pytest.mark.parametrize("name", ["a.conll", "a.txt", "a.tsv"])
def test_tags_in_any_spelling_read_like_clean_ones(load, respell, name):
    assert found(load(name, samples.rows("{word}\t{tag}", respell))) == [SPANS]


def test_a_spreadsheets_quotes_are_told_from_a_words_own(load):
    assert load("a.tsv", '""""\tO\n","\tO\nOslo\tB-LOC\n')[0].text == '" , Oslo'
    assert load("a.tsv", '"\tO\n","\tO\n"Oslo"\tB-LOC\n')[0].text == '" "," "Oslo"'


def test_conll_u_has_lines_that_are_no_words_and_cells_without_a_tag(load, dump):
    rest = "\t_" * 7
    lines = [
        f"1-2\tzum{rest}\t_",
        f"1\tzu{rest}\t_",
        f"2\tdem{rest}\t_",
        f"3\tRhein{rest}\tA=b|name=B-LOC",
    ]
    docs = load("a.conllu", text := "\n".join(lines) + "\n\n")
    assert (docs[0].text, found(docs)) == ("zu dem Rhein", [[("Rhein", "LOC")]])
    assert dump(docs, "b.conllu") == text
    assert found(load("a.conllu", text, tag_column=10)) == found(docs)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("german.conll", samples.rows("{word} lemma NN I-NC {tag}")),
        ("padded.csv", f'text,label\n{TEXT},{samples.quoted(samples.REGIONS)[:-1]} "\n'),
        (
            "strings.jsonl",
            [
                {
                    "text": TEXT,
                    "hits": [
                        {"start": str(a), "end": float(b), "type": x} for a, b, x in samples.PLACES
                    ],
                }
            ],
        ),
        ("wikiann.txt", samples.rows("en:{word}\t{tag}")),
        (
            "old-doccano.jsonl",
            [
                {
                    "text": TEXT,
                    "annotations": [
                        {"start_offset": a, "end_offset": b, "label": x}
                        for a, b, x in samples.PLACES
                    ],
                }
            ],
        ),
    ],
)
def test_corpora_with_habits_of_their_own(load, name, content):
    docs = load(name, content)
    assert (docs[0].text, found(docs)) == (TEXT, [SPANS])


def test_spacys_own_json_has_tokens_with_no_text(load):
    [doc] = load("a.conll", samples.FILES["plain.conll"])
    with pytest.warns(UserWarning, match="'sents'"):
        assert found(load("a.jsonl", [doc.to_json()])) == [SPANS]


def test_comments_may_have_colons(load):
    [doc] = load("a.conll", "# text: Oslo?\n# intent: go\n1\tOslo\tgo\tB-LOC\n2\t?\tgo\tO\n")
    assert (doc.text, doc.cats) == ("Oslo?", {"go": 1})


def test_answers_are_read_as_pandas_writes_them(load):
    answers = "{'text': array(['Ada Obi'], dtype=object), 'answer_start': array([0], dtype=int32)}"
    [doc] = load("a.csv", f'context,question,answers\n{TEXT},Who?,"{answers}"\n')
    assert [span.text for span in doc.spans["answers"]] == ["Ada Obi"]


def test_a_task_that_nobody_has_done_stays_undone(load, dump, project):
    [doc] = load("a.json", {"data": {"text": TEXT}, "annotations": []})
    assert json.loads(dump([project(doc, {}, GERMAN)], "b.json"))["annotations"] == []


def test_a_named_column_must_hold_tags(load):
    with pytest.raises(CodecError, match="Column 2 holds NN, not tags"):
        load("a.conll", samples.rows("{word}\tNN\t{tag}"), tag_column=2)


@pytest.mark.parametrize("cell", [repr, lambda items: repr(items).replace(",", "")])
def test_lists_are_read_as_pandas_and_numpy_write_them(load, cell):
    assert found(load("a.csv", f'tokens,ner_tags\n"{cell(WORDS)}","{cell(TAGS)}"\n')) == [SPANS]


def test_brat_joins_fragments_only_across_white_space(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Port\r\nSaid, not Suez")
    (tmp_path / "a.ann").write_text("T1\tLOC 0 4;6 10\tPort Said\nT2\tX 0 4;16 20\tPort Suez\n")
    [doc] = formats.read(tmp_path / "a.txt", "xx")
    assert found([doc]) == [[("Port\r\nSaid", "LOC"), ("Suez", "X")]]
    formats.write([doc], tmp_path / "out", Options(format="brat"))
    assert set((tmp_path / "out/a.ann").read_text().splitlines()) == set(
        (tmp_path / "a.ann").read_text().splitlines()
    )


def test_parallel_files_must_end_together(tmp_path):
    samples.save("parallel", tmp_path).joinpath("text.en").write_text(f"{TEXT}\nmore\n")
    with pytest.raises(CodecError, match=r"text.en:2: label.en has ended"):
        list(formats.read(tmp_path / "parallel/text.en", "xx"))


def test_label_studio_passes_over_skipped_work(load):
    annotations = [{"result": samples.RESULTS}, {"result": [], "was_cancelled": True}]
    assert found(load("a.json", {"data": {"body": TEXT}, "annotations": annotations})) == [SPANS]


def test_rasa_has_an_intent_called_no_and_refuses_aliases(load):
    [doc] = load("a.yml", "nlu:\n- intent: no\n  examples:\n  - text: not [May](month:5)\n")
    assert (doc.cats, found([doc])) == ({"no": 1.0}, [[("May", "month")]])
    with pytest.raises(CodecError, match=r"a.yml:2: The YAML has an alias"):
        load("a.yml", "a: &a [x]\nnlu: [*a, *a]\n")


@pytest.mark.parametrize("name", ["folder", "a.parquet"])
def test_datasets_come_and_go_with_their_label_names(tmp_path, project, name):
    names = ["B-LOC", "I-LOC", "O", "B-PER", "I-PER"]
    features = {
        "tokens": datasets.Sequence(datasets.Value("string")),
        "slots": datasets.Sequence(datasets.ClassLabel(names=names)),
        "topic": datasets.ClassLabel(names=["land", "sea"]),
    }
    rows = {"tokens": [WORDS], "slots": [list(map(names.index, TAGS))], "topic": [1]}
    given = datasets.Dataset.from_dict(rows, datasets.Features(features))
    is_folder = name == "folder"
    (given.save_to_disk if is_folder else given.to_parquet)(str(tmp_path / name))
    [doc] = formats.read(tmp_path / name, "xx")
    out = tmp_path / f"out-{name}"
    formats.write([project(doc, PLACES, GERMAN)], out, Options(format="datasets" * is_folder))
    if is_folder:
        again = datasets.load_from_disk(str(out))
    else:
        again = datasets.Dataset.from_parquet(str(out), cache_dir=str(tmp_path / "cache"))
    assert again.features == given.features
    assert again[0] == {"tokens": GERMAN.split(), "slots": [2, 0, 1, 2, 3, 4, 2], "topic": 1}


def test_splits_are_never_mixed(tmp_path):
    split = datasets.Dataset.from_dict({"text": [TEXT]})
    datasets.DatasetDict(train=split, test=split).save_to_disk(str(tmp_path))
    with pytest.raises(CodecError, match="several splits"):
        list(formats.read(tmp_path, "xx"))


def test_prodigy_gets_tokens_and_their_numbers(load, dump):
    line = json.loads(
        dump(load("a.jsonl", samples.FILES["prodigy.jsonl"]), "b.jsonl", format="prodigy")
    )
    assert line["tokens"][1] == {"text": "Obi", "start": 4, "end": 7, "id": 1, "ws": True}
    assert [(span["token_start"], span["token_end"]) for span in line["spans"]] == [(0, 1), (4, 5)]


@pytest.mark.parametrize("start", "=+-@")
def test_a_translated_cell_is_no_formula_and_reads_back_whole(tmp_path, load, project, start):
    [doc] = load("a.csv", "text,score\nhello,-1\n")
    target = project(doc, {}, text := f"{start}SUM(A1)")
    for name in ("b.csv", "b.tsv", "b.xlsx"):
        formats.write([target], tmp_path / name)
        assert [doc.text for doc in formats.read(tmp_path / name, "xx")] == [text]
    assert (tmp_path / "b.csv").read_text() == f"text,score\n'{text},-1\n"
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active["A2"].data_type == "s"


def test_zipped_files_open_and_broken_ones_say_so(load):
    zipped = gzip.compress(samples.FILES["plain.conll"].encode("utf-16"))
    assert found(load("a.conll.gz", zipped)) == [SPANS]
    with pytest.raises(CodecError, match="no whole gzip file"):
        load("a.conll.gz", zipped[:-9])
