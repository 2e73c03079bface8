"""One sentence as each tool writes it. A name with a slash is a file in a folder."""

import json

TEXT = "Ada Obi sailed to Port Said ."
SPANS = [("Ada Obi", "PER"), ("Port Said", "LOC")]
WORDS, TAGS = TEXT.split(), ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC", "O"]
PLACES = [(0, 7, "PER"), (18, 27, "LOC")]
REGIONS = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [x]} for a, b, x in PLACES]
_KIND = {"from_name": "ner", "to_name": "body", "type": "labels"}
RESULTS = [
    *({"id": f"r{n}", **_KIND, "value": value} for n, value in enumerate(REGIONS)),
    {"type": "relation", "from_id": "r0", "to_id": "r1"},
    {"type": "choices", "from_name": "topic", "to_name": "body", "value": {"choices": ["sea"]}},
]
BILUO = ["B-PER", "L-PER", "O", "O", "B-LOC", "L-LOC", "O"]
PIECES = [
    {"text": "Ada Obi", "entity": "person", "slot_name": "PER"},
    {"text": " sailed to "},
    {"text": "Port Said", "entity": "city", "slot_name": "LOC"},
    {"text": " ."},
]


def rows(template, respell=str):
    pairs = enumerate(zip(WORDS, TAGS, strict=True), 1)
    return "".join(template.format(n=n, word=w, tag=respell(t)) + "\n" for n, (w, t) in pairs)


def quoted(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


_JSON = {
    "prodigy.jsonl": {
        "text": TEXT,
        "spans": [{"start": a, "end": b, "label": x} for a, b, x in PLACES],
    },
    "doccano.jsonl": {"text": TEXT, "label": PLACES},
    "other-keys.jsonl": {
        "text": TEXT,
        "hits": [{"begin": a, "end": b, "type": x} for a, b, x in PLACES],
    },
    "hf.jsonl": {"tokens": WORDS, "ner_tags": TAGS},
    "other-tags.jsonl": {"words": WORDS, "slots": TAGS},
    "studio.json": [{"id": 7, "data": {"body": TEXT}, "annotations": [{"result": RESULTS}]}],
    "studio-min.json": [{"id": 7, "text": TEXT, "ner": REGIONS}],
    "pairs.json": [[TEXT, {"entities": PLACES}]],
    "pairs.jsonl": [TEXT, {"entities": PLACES}],
    "gliner.json": [{"tokenized_text": WORDS, "ner": [[0, 1, "PER"], [4, 5, "LOC"]]}],
    "dygie.jsonl": {
        "doc_key": "d",
        "sentences": [WORDS],
        "ner": [[[0, 1, "PER"], [4, 5, "LOC"]]],
        "relations": [[[0, 1, 4, 5, "visits"]]],
        "clusters": [[[0, 1], [4, 5]]],
    },
    "massive.jsonl": {
        "locale": "en-US",
        "intent": "go",
        "utt": TEXT,
        "annot_utt": "[PER : Ada Obi] sailed to [LOC : Port Said] .",
    },
    "snips.json": {"language": "en", "intents": {"go": {"utterances": [{"data": PIECES}]}}},
    "v2.json": [
        {
            "id": 4,
            "paragraphs": [
                {
                    "raw": TEXT,
                    "sentences": [
                        {
                            "tokens": [
                                {"id": n, "orth": w, "ner": t}
                                for n, (w, t) in enumerate(zip(WORDS, BILUO, strict=True))
                            ],
                            "brackets": [],
                        }
                    ],
                    "cats": [],
                }
            ],
        }
    ],
}
FILES = {name: json.dumps(value) + "\n" for name, value in _JSON.items()} | {
    "plain.conll": rows("{word} {tag}") + "\n",
    "ids.conll": rows("log/12\t0\t{n}\t{word}\t{tag}") + "\n",
    "misc.conllu": rows("{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\tNE={tag}") + "\n",
    "tag-first.txt": rows("{tag}\t{word}") + "\n",
    "header.tsv": "Token\tNER\n" + rows("{word}\t{tag}") + "\n",
    "numbered.tsv": "sentence_id\tword\ttag\n" + rows("9\t{word}\t{tag}"),
    "kaggle.csv": "Sentence #,Word,POS,Tag\nSentence: 1" + rows(",{word},X{n},{tag}"),
    "a-row.tsv": f"utterance\tslots\tintent\n{TEXT}\t{' '.join(TAGS)}\tgo\n",
    "studio.csv": f"id,label,text\n7,{quoted(REGIONS)},{TEXT}\n",
    "pipes.iob": rows("{word}|X|{tag}").replace("\n", " ").strip() + "\n",
    "slashes.txt": rows("{word}/{tag}").replace("\n", " ").strip() + "\n",
    "atis.iob": f"BOS {TEXT} EOS\tO {' '.join(TAGS)} go\n",
    "pubtator.txt": f"5|t|{TEXT}\n5|a|\n5\t0\t7\tAda Obi\tPER\tQ1\n"
    "5\t18\t27\tPort Said\tLOC\tQ2\n5\tCID\tQ1\tQ2\n\n",
    "rasa.yml": "version: '3.1'\nnlu:\n- intent: go\n  examples: |\n"
    '    - [Ada Obi](PER) sailed to [Port Said]{"entity": "LOC", "role": "to"} .\n'
    "- regex: zip\n  examples: |\n    - \\d{5}\n",
    "brat/log.txt": TEXT,
    "brat/log.ann": "T1\tPER 0 7\tAda Obi\nT2\tLOC 18 27\tPort Said\n"
    "R1\tVisits Arg1:T1 Arg2:T2\nA1\tUnsure R1\n#1\tAnnotatorNotes T2\tA port\n",
    "parallel/text.en": TEXT + "\n",
    "parallel/label.en": " ".join(TAGS) + "\tgo\n",
}
NAMES = list(dict.fromkeys(name.split("/")[0] for name in FILES))


def files_of(name):
    return {path: text for path, text in FILES.items() if path.split("/")[0] == name}


def save(name, folder):
    for path, text in files_of(name).items():
        (folder / path).parent.mkdir(exist_ok=True, parents=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder / name
