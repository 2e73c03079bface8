title: spacy-codec
description: Translate span-labelled text and keep its labels.

vars:
  # The demo's language and model. t5-small is only a small demo model, for German, French and
  # Romanian. Naming no model gives the default, NLLB-200. For Swahili:
  #   python -m spacy project run demo . --vars.to sw
  to: de --model google-t5/t5-small
  tagger: hf:dslim/bert-base-NER

directories: [output]

workflows:
  demo: [project-samples, show-samples]

commands:
  - name: project-samples
    help: Tag the English samples, translate them, and write a corpus with the entities in place.
    script:
      - >-
        python -m spacy_codec project project/samples/english.txt output/demo.spacy
        --to ${vars.to} --nlp ${vars.tagger} --report output/demo.html --restart
    deps: [project/samples/english.txt]
    outputs: [output/demo.spacy, output/demo.html]

  - name: show-samples
    help: Print the demo corpus's sentence pairs with their entities.
    script:
      - python project/scripts/show_pairs.py output/demo.spacy
    deps: [output/demo.spacy]
