"""One sentence, with its spans and a relation, in many layouts."""

import json

from spacy_codec.formats.layouts.schema import LAYOUTS
from spacy_codec.formats.records import links_of, mentions_of

LINKS_ONLY = {name for name, row in LAYOUTS.items() if not any(each.at for each in row.spans)}
TEXT, GERMAN = "Ada Obi sailed to Suez .", "Nach Sues fuhr Ada Obi ."
WORDS, PLACES = TEXT.split(), {"Ada Obi": "Ada Obi", "Suez": "Sues"}


def spans(start, end, label, edges=((0, 7), (18, 22)), quote=None, **more):
    named = zip(edges, ("PER", "LOC"), PLACES, strict=True)
    return [
        {start: a, end: b, label: name, **({quote: text} if quote else {}), **more}
        for (a, b), name, text in named
    ]


USUAL, BY_TOKEN = spans("start", "end", "label"), spans("start", "end", "type", [(0, 2), (4, 5)])
GOES = {"head": 0, "tail": 1, "type": "goes"}
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=custom.Name|identifier|value
#T_RL=custom.Link|value|BT_custom.Name


#Text=Ada Obi sailed to Suez .
1-1\t0-3\tAda\tNNP\t*[1]\tPER[1]\t_\t_\t
1-2\t4-7\tObi\tNNP\t*[1]\tPER[1]\t_\t_\t
1-3\t8-14\tsailed\tVBD\t_\t_\t_\t_\t
1-4\t15-17\tto\tIN\t_\t_\t_\t_\t
1-5\t18-22\tSuez\tNNP\t*\tLOC\tgoes\t1-1[1_0]\t
1-6\t23-24\t.\t.\t_\t_\t_\t_\t
"""
LINKED = {
    "gliner.jsonl": {
        "tokenized_text": WORDS,
        "ner": [[4, 4, "LOC"], [0, 1, "PER"]],
        "relations": [{"head": 1, "tail": 0, "label": "goes"}],
    },
    "spert.jsonl": {"tokens": WORDS, "entities": BY_TOKEN, "relations": [GOES], "orig_id": 4},
    "tags.jsonl": {
        "tokens": WORDS,
        "tags": ["B-PER", "I-PER", "O", "O", "B-LOC", "O"],
        "relations": [GOES],
    },
    "numbered.jsonl": {"text": TEXT, "spans": USUAL, "relations": [GOES]},
    "links.jsonl": {"tokens": WORDS, "entities": BY_TOKEN, "links": [GOES]},
    "own-ids.jsonl": {
        "text": TEXT,
        "spans": [x | {"entity_id": 1 - n} for n, x in enumerate(USUAL)],
    }
    | {"relations": [GOES | {"head": 1, "tail": 0}]},
    "chemprot.jsonl": {"text": "<< Ada Obi >> sailed to [[ Suez ]] .", "label": "goes"},
    "triples.jsonl": {"text": TEXT, "triple_list": [["Ada Obi", "goes", "Suez"]]},
    "crossre.jsonl": {
        "domain": "A name that is longer than the sentence",
        "sentence": WORDS,
        "ner": [[0, 1, "PER"], [4, 4, "LOC"]],
        "relations": [[0, 1, 4, 4, "goes", "", False]],
    },
    "tacred.jsonl": {"token": WORDS, "relation": "goes", "subj_start": 0, "subj_end": 1}
    | {"subj_type": "PER", "obj_start": 4, "obj_end": 4, "obj_type": "LOC"},
    "opennre.jsonl": {"token": WORDS, "relation": "goes"}
    | {"h": {"name": "Ada Obi", "id": "Q1", "pos": [0, 2]}, "t": {"name": "Suez", "pos": [4, 5]}},
    "docred.jsonl": {
        "sents": [WORDS],
        "vertexSet": [
            [{"name": "Suez", "sent_id": 0, "pos": [4, 5], "type": "LOC"}],
            [{"name": "Ada Obi", "sent_id": 0, "pos": [0, 2], "type": "PER"}],
        ],
        "labels": [{"h": 1, "t": 0, "r": "goes", "evidence": [0]}],
    },
    "semeval.txt": '7\t"<e1>Ada Obi</e1> sailed to <e2>Suez</e2> ."\ngoes(e1,e2)\nComment:\n\n',
    "semeval.tsv": "sentence\trelation\n<e1>Ada Obi</e1> sailed to <e2>Suez</e2> .\tgoes\n",
    "triplets.txt": f"{TEXT}####[[[0, 1], [4], 'goes']]\n",
    "quads.txt": f"{TEXT}####[['Ada Obi', 'travel', 'goes', 'Suez']]\n",
    "webanno.tsv": WEBANNO,
}
UNLINKED = {
    "masked.jsonl": {"source_text": TEXT, "target_text": "[PER] sailed to [LOC] ."}
    | {"privacy_mask": spans("start", "end", "label", quote="value")},
    "deep.jsonl": {"document": {"title": "A trip", "body": TEXT}, "spans": USUAL},
    "lengths.jsonl": {
        "content": TEXT,
        "found": spans("offset", "length", "category", [(0, 7), (18, 4)]),
    },
    "inclusive.jsonl": {
        "text": TEXT,
        "marks": spans("start_idx", "end_idx", "type", [(0, 6), (18, 21)], "entity"),
    },
    "tokens-counted.jsonl": {"text": TEXT, "tokens": WORDS, "entities": BY_TOKEN},
    "points.jsonl": {
        "content": TEXT,
        "annotation": [
            {"label": [x["label"]], "points": [{"start": x["start"], "end": x["end"] - 1}]}
            for x in USUAL
        ],
    },
    "columns.jsonl": {
        "text": TEXT,
        "ents": {"start": [0, 18], "end": [7, 22], "label": ["PER", "LOC"]},
    },
    "string.jsonl": {"generated_text": TEXT, "pii": json.dumps(USUAL)},
    "cluener.jsonl": {
        "text": TEXT,
        "label": {"PER": {"Ada Obi": [[0, 6]]}, "LOC": {"Suez": [[18, 21]]}},
    },
    "argilla.jsonl": {
        "fields": {"text": TEXT},
        "responses": {"names": [{"value": USUAL, "user_id": "a"}, {"value": USUAL[:1]}]},
    },
    "wrapped.json": {
        "name": "trips",
        "data": {
            "utterances": [
                {
                    "text": TEXT,
                    "entities": spans("startPos", "endPos", "entity", [(0, 6), (18, 21)]),
                }
            ]
        },
    },
    "mrqa.jsonl": [
        {"header": {"dataset": "Trips"}},
        {
            "context": TEXT,
            "qas": [
                {"qid": x, "question": "?", "answers": [x], "question_tokens": [["?", 0]]}
                | {"detected_answers": [{"text": x, "char_spans": [at], "token_spans": [words]}]}
                for x, at, words in zip(PLACES, ([0, 6], [18, 21]), ([0, 1], [4, 4]), strict=True)
            ],
            "context_tokens": [[word, TEXT.index(word)] for word in WORDS],
        },
    ],
    "answers.jsonl": {"context": TEXT, "question": "?"}
    | {"answers": [{"text": x, "answer_start": TEXT.index(x)} for x in PLACES]},
    "w2ner.jsonl": {"sentence": WORDS}
    | {"ner": [{"index": [0, 1], "type": "PER"}, {"index": [4], "type": "LOC"}]},
    "last-token.jsonl": {
        "tokens": WORDS,
        "entities": spans("start", "end", "type", [(0, 1), (4, 4)]),
    },
    "word-tags.txt": f"{TEXT}####Ada=T-PER Obi=T-PER sailed=O to=O Suez=T-LOC .=O\n",
}
FILES = {
    k: [v] if k.endswith("jsonl") and type(v) is dict else v for k, v in (LINKED | UNLINKED).items()
}


def found(doc):
    return [doc.text[start:end] for start, end, *_ in sorted(mentions_of(doc))]


def links(doc):
    return [
        (doc.text[slice(*a[:2])], x.label, doc.text[slice(*b[:2])]) for x, a, b in links_of(doc)
    ]
