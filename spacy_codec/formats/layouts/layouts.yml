# Each row is what `--layout` takes: docs/layouts.md explains the keys. The first that fits is used.
# A file whose spans are objects with telling keys needs no row, as `infer_schema.py` finds them.
gliner:
  tokens: tokenized_text
  inclusive: true
  spans: {at: ner.*, start: 0, end: 1, label: 2}
  relations: {at: relations.*, label: label, head: {index: head}, child: {index: tail}}
spert:
  tokens: tokens
  spans: {at: entities.*, start: start, end: end, label: type}
  relations: {at: relations.*, label: type, head: {index: head}, child: {index: tail}}
doccano-relations:
  text: text
  spans: {at: entities.*, id: id, start: start_offset, end: end_offset, label: label}
  relations: {at: relations.*, id: id, label: type, head: {id: from_id}, child: {id: to_id}}
docred:
  sentences: sents
  spans:
    {at: vertexSet.<cluster>.*, quote: name, sentence: sent_id, start: pos.0, end: pos.1, label: type}
  relations: {at: labels.*, label: r, head: {cluster: h}, child: {cluster: t}}
tacred:
  tokens: token
  inclusive: true
  relations:
    label: relation
    head: {start: subj_start, end: subj_end, label: subj_type}
    child: {start: obj_start, end: obj_end, label: obj_type}
opennre:
  tokens: token
  relations:
    label: relation
    head: {quote: h.name, start: h.pos.0, end: h.pos.1}
    child: {quote: t.name, start: t.pos.0, end: t.pos.1}
opennre-text:
  text: text
  relations:
    label: relation
    head: {quote: h.name, start: h.pos.0, end: h.pos.1}
    child: {quote: t.name, start: t.pos.0, end: t.pos.1}
fewrel:
  tokens: tokens
  relations:
    label: relation
    head: {quote: h.0, words: h.2.0, each: h.2}
    child: {quote: t.0, words: t.2.0, each: t.2}
fewrel-hub:
  tokens: tokens
  relations:
    label: relation
    head: {quote: head.text, words: head.indices.0, each: head.indices}
    child: {quote: tail.text, words: tail.indices.0, each: tail.indices}
klue:
  text: sentence
  inclusive: true
  relations:
    label: label
    head:
      {quote: subject_entity.word, start: subject_entity.start_idx, end: subject_entity.end_idx, label: subject_entity.type}
    child:
      {quote: object_entity.word, start: object_entity.start_idx, end: object_entity.end_idx, label: object_entity.type}
chemprot:
  text: text
  relations: {label: label, head: {marks: ["<< ", " >>"]}, child: {marks: ["[[ ", " ]]"]}}
semeval:
  lines: "{id}\t\"{sentence}\"\n{relation}\nComment:{comment}\n"
  text: sentence
  relations: &marked
    label: relation
    directions: ["(e1,e2)", "(e2,e1)"]
    head: {marks: [<e1>, </e1>]}
    child: {marks: [<e2>, </e2>]}
kbp37:
  lines: "{id}\t\"{sentence}\"\n{relation}\n\n"
  text: sentence
  relations: *marked
gap:
  text: Text
  relations:
    - label: A-coref
      head: {quote: Pronoun, start: Pronoun-offset, named: PRONOUN}
      child: {quote: A, start: A-offset, named: NAME}
    - label: B-coref
      head: {quote: Pronoun, start: Pronoun-offset, named: PRONOUN}
      child: {quote: B, start: B-offset, named: NAME}
aspect-triplets:
  lines: "{sentence}####{triplets}"
  tokens: sentence
  spaced: true
  relations:
    {at: triplets.*, label: 2, head: {words: 0, named: ASPECT}, child: {words: 1, named: OPINION}}
aspect-quads:
  lines: "{sentence}####{quads}"
  text: sentence
  relations:
    {at: quads.*, label: 2, head: {quote: 0, named: ASPECT}, child: {quote: 3, named: OPINION}}
aspect-placeholder:
  lines: "{sentence}\n{term}\n{polarity}"
  text: sentence
  spans: {marks: [$T$], quote: term, label: polarity}
answer:
  text: context
  fields: [question]
  spans: {quote: answer, start: answer_start, named: ANSWER, group: answers}
w2ner:
  tokens: sentence
  spans: {at: ner.*, words: index, label: type}
cluener:
  text: text
  inclusive: true
  spans: {at: label.<label>.<quote>.*, start: 0, end: 1}
luis:
  text: text
  inclusive: true
  spans: {at: entities.*, start: startPos, end: endPos, label: entity}
argilla:
  text: fields.text
  spans: {at: responses.*.0.value.*, start: start, end: end, label: label}
