title: spacy-codec
description: Translate span-labelled text and keep its labels.

vars:
  # The GPU that `spacy train` uses, or -1 for the CPU. It needs CuPy: the workflows say which.
  # spacy-codec's own commands find a GPU by themselves.
  gpu: -1

  # Run a workflow with: python -m spacy project run translate-train
  # The samples are model-written and model-labelled, and too few to make a useful tagger.
  ner:
    to: de
    test: project/samples/de-test.jsonl  # Labelled sentences in that language, in any format.
    model: google-t5/t5-small  # It projects the spans.

    # `translate-train` translates labelled English, and trains on both languages.
    train: project/samples/en-train.jsonl
    translator: ${vars.ner.model}  # It writes the translation, and may be a larger model.
    translated: output/ner/parts/target.spacy  # Or what `spacy-codec correct` made of it.
    name: tagger  # Of the package.

    # `translate-test` trains nothing: it translates to English, and tags that. For spaCy's tagger:
    #   nlp: en_core_web_sm --labels PER,ORG,LOC --rename PERSON=PER,GPE=LOC
    nlp: hf:dslim/bert-base-NER --labels PER,ORG,LOC
    back_model: google/flan-t5-base  # It must translate both ways.

    # `parallel` tags English with `nlp`, and trains on its human translation, a sentence a line.
    english: project/samples/en-parallel.txt
    translation: project/samples/de-parallel.txt
    projected: output/parallel/labelled.spacy  # Or what `spacy-codec correct` made of it.

    # `every-route` translates `train` and this raw text, each at most `budget` records, and
    # trains one model on all of it. It uses `back_model`, and needs no `test`.
    text: ${vars.ner.translation}
    budget: 3000

    # These train with `spacy-codec train`. Its options go here: --text news.txt --gold few.conll
    encoder: sentence-transformers/LaBSE  # The pretrained model that is fine-tuned.
    training: --seed 0
    # The package holds what `spacy-codec export` writes. For 10 MB: --small --text news.txt
    exporting: --seed 0

    # `spacy-train` is translate-train with `spacy train` and spacy-transformers. It wants a GPU.
    config: project/configs/ner_transformer.cfg
    dev: project/samples/en-dev.jsonl  # English sentences that choose its best model.
    spacy_lang: xx  # spaCy's code for the language, to use its tokenizer.

  # <repository>
  # `spacy-codec init` leaves out the parts that are marked like this one.

  # The demo's language and model. t5-small is only a small demo model, for German, French and
  # Romanian. Naming no model gives the default, NLLB-200. For Swahili:
  #   python -m spacy project run demo . --vars.to sw
  # For French with the small model: --vars.to "fr --model google-t5/t5-small"
  to: de --model google-t5/t5-small
  tagger: hf:dslim/bert-base-NER

  # The workflow `events`: docs/tasks.md.
  events:
    corpus: project/samples/en-events.json
    text: output/events/target.json
    to: de
    model: google-t5/t5-small
    encoder: sentence-transformers/LaBSE
    test_model: google/flan-t5-base  # It translates the text into English, for translate-test.

  # The paper's Table 1: docs/results.md.
  masakhaner:
    conll: assets/conll2003
    languages: all
    seeds: 5
    model: facebook/nllb-200-distilled-600M
    translator: facebook/nllb-200-3.3B
    markers_model: ychenNLP/nllb-200-3.3B-easyproject
    aligner: google-bert/bert-base-multilingual-cased
    encoder: microsoft/mdeberta-v3-base

  # The benchmarks' public data: docs/results.md gives the folder's layout.
  data: assets/data
  teachers: assets/teachers  # Trained models, for the workflow `exports`.
  small: google-t5/t5-small
  two_way: google/flan-t5-base
  # </repository>

directories: [output/packages]

# <repository>
assets:
  - dest: ${vars.ner.train}
    description: Labelled English sentences to train on.
  - dest: ${vars.ner.dev}
    description: Labelled English sentences that choose the best model.
  - dest: ${vars.ner.test}
    description: Labelled sentences in the target language.
  - dest: ${vars.events.corpus}
    description: English events in OneIE's format.
  - dest: assets/masakhaner2
    description: MasakhaNER 2.0 (Adelani et al. 2022), under CC BY-NC 4.0.
    extra: true
    git:
      repo: https://github.com/masakhane-io/masakhane-ner
      branch: main
      path: MasakhaNER2.0/data
# </repository>

workflows:
  every-route:
    [convert, sample-both, plan, train-teacher, project-sample, annotate-sample, train-all, export,
     package]
  translate-train: &translate-train
    [convert, convert-test, project, train, evaluate, export, package]
  translate-test: [convert-test, annotate]
  parallel: [project-parallel, convert-test, train-parallel, evaluate-parallel, package-parallel]
  spacy-train:
    [check-gpu, convert, convert-dev, convert-test, project, combine, train-spacy, evaluate,
     package-spacy]
  # <repository>
  tagger: *translate-train
  demo: [project-samples, show-samples]
  bt-tagger: [convert, convert-dev, convert-test, backtranslate, train-english, annotate-bt]
  events: [project-events, train-events, annotate-events]
  accuracy: [fit-ranker, compare-methods, second-pass]
  speed: [time-methods]
  control: [measure-control]
  review: [simulate-review]
  recipe: [compare-recipes]
  tasks: [train-tasks]
  exports: [compare-exports]
  artifacts: [sample, vary-nli, measure-overlap]
  # </repository>

commands:
  - name: check-gpu
    help: Check that spaCy can train on the GPU in vars.gpu, if one is named.
    script:
      - &check-gpu python project/scripts/check_gpu.py ${vars.gpu}
    no_skip: true

  - name: convert
    help: Convert the English training file to .spacy.
    script:
      - python -m spacy_codec convert "${vars.ner.train}" output/ner/parts/english.spacy --from en
    deps: ["${vars.ner.train}"]
    outputs: [output/ner/parts/english.spacy]

  - name: convert-dev
    help: Convert the English development file.
    script:
      - python -m spacy_codec convert "${vars.ner.dev}" output/ner/dev.spacy --from en
    deps: ["${vars.ner.dev}"]
    outputs: [output/ner/dev.spacy]

  - name: convert-test
    help: Convert the target language's test file.
    script:
      - >-
        python project/scripts/stand_in.py project/samples/en-dev.jsonl "${vars.ner.test}"
        ${vars.ner.to} "${vars.ner.model}"
      - python -m spacy_codec convert "${vars.ner.test}" output/ner/test.spacy --from ${vars.ner.to}
    outputs: [output/ner/test.spacy]
    no_skip: true

  - name: project
    help: Translate the English corpus with its entities.
    script:
      - >-
        python -m spacy_codec project output/ner/parts/english.spacy output/ner/parts/target.spacy
        --to ${vars.ner.to} --model "${vars.ner.model}" --translator "${vars.ner.translator}"
        --report output/ner/report.html
    deps: [output/ner/parts/english.spacy]
    outputs: [output/ner/parts/target.spacy, output/ner/report.html]

  - name: combine
    help: Join the English corpus and its translation.
    script:
      - >-
        python project/scripts/combine.py output/ner/train.spacy
        output/ner/parts/english.spacy "${vars.ner.translated}"
    deps: [output/ner/parts/english.spacy, "${vars.ner.translated}"]
    outputs: [output/ner/train.spacy]

  - name: train
    help: Train a tagger on the translation and its English.
    script:
      - >-
        python -m spacy_codec train "${vars.ner.translated}" output/ner/model-best --lang ${vars.ner.to}
        --encoder "${vars.ner.encoder}" --test output/ner/test.spacy ${vars.ner.training}
    deps: ["${vars.ner.translated}", output/ner/test.spacy]
    outputs_no_cache: [output/ner/model-best]
    no_skip: true  # The command knows by itself whether its output is up to date.

  - name: train-spacy
    help: Train a tagger on both languages, with spaCy's own trainer.
    script:
      - *check-gpu
      - >-
        python project/scripts/train.py "${vars.ner.config}" --output output/ner --gpu-id ${vars.gpu}
        --paths.train output/ner/train.spacy --paths.dev output/ner/dev.spacy
        --paths.encoder "${vars.ner.encoder}" --nlp.lang ${vars.ner.spacy_lang}
    deps: ["${vars.ner.config}", output/ner/train.spacy, output/ner/dev.spacy]
    outputs: [output/ner/model-best]

  - name: evaluate
    help: Score the tagger on the target language.
    script:
      - >-
        python -m spacy evaluate output/ner/model-best output/ner/test.spacy
        --output output/ner/scores.json
    deps: [output/ner/model-best, output/ner/test.spacy]
    outputs: [output/ner/scores.json]

  - name: export
    help: Export the tagger, so that it runs without torch.
    script:
      - >-
        python -m spacy_codec export output/ner/model-best output/ner/exported
        --text "${vars.ner.translated}" ${vars.ner.exporting}
    deps: [output/ner/model-best, "${vars.ner.translated}"]
    outputs_no_cache: [output/ner/exported]
    no_skip: true

  - name: package
    help: Make the exported tagger a wheel, which needs neither torch nor spacy-codec.
    script:
      - >-
        python -m spacy package output/ner/exported output/packages --name ${vars.ner.name}
        --code output/ner/exported/ner/standalone.py --version 1.0.0 --build wheel --force
    deps: [output/ner/exported]
    outputs_no_cache: [output/packages]

  - name: package-spacy
    help: Make the tagger that spaCy trained an installable package.
    script:
      - >-
        python -m spacy package output/ner/model-best output/packages
        --name ${vars.ner.name} --version 1.0.0 --force
    deps: [output/ner/model-best]
    outputs_no_cache: [output/packages]

  - name: sample-both
    help: Choose the English records and the raw text that are most worth translating.
    script:
      - >-
        python project/scripts/stand_in.py "${vars.ner.english}" "${vars.ner.text}"
        ${vars.ner.to} "${vars.ner.model}"
      - python -m spacy_codec convert "${vars.ner.text}" output/ner/parts/text.spacy --from ${vars.ner.to}
      - >-
        python -m spacy_codec sample output/ner/parts/english.spacy
        output/ner/parts/english-sample.spacy --count ${vars.ner.budget}
      - >-
        python -m spacy_codec sample output/ner/parts/text.spacy
        output/ner/parts/text-sample.spacy --count ${vars.ner.budget}
    outputs: &samples
      - output/ner/parts/text.spacy
      - output/ner/parts/english-sample.spacy
      - output/ner/parts/text-sample.spacy
    no_skip: true

  - name: plan
    help: Say how long `every-route` will take on this machine.
    script:
      - >-
        python project/scripts/plan.py output/ner/parts/english.spacy output/ner/parts/text.spacy
        output/ner/parts/english-sample.spacy output/ner/parts/text-sample.spacy ${vars.ner.to}
        "${vars.ner.encoder}" "${vars.ner.translator}" "${vars.ner.model}" "${vars.ner.back_model}"
    deps: *samples

  - name: train-teacher
    help: Train a model on the English alone, to label the raw text's translation.
    script:
      - >-
        python -m spacy_codec train output/ner/parts/english.spacy output/ner/teacher --lang en
        --encoder "${vars.ner.encoder}"
    deps: [output/ner/parts/english.spacy]
    outputs_no_cache: [output/ner/teacher]
    no_skip: true

  - name: project-sample
    help: Translate the chosen English records with their labels.
    script:
      - >-
        python -m spacy_codec project output/ner/parts/english-sample.spacy
        output/ner/parts/target.spacy --to ${vars.ner.to}
        --model "${vars.ner.model}" --translator "${vars.ner.translator}"
        --report output/ner/report.html
    deps: [output/ner/parts/english-sample.spacy]
    no_skip: true

  - name: annotate-sample
    help: Label the chosen raw text through its English translation.
    script:
      - >-
        python -m spacy_codec annotate output/ner/parts/text-sample.spacy
        output/ner/parts/annotated.spacy --from ${vars.ner.to} --nlp output/ner/teacher
        --model "${vars.ner.back_model}"
    deps: [output/ner/parts/text-sample.spacy]
    no_skip: true

  - name: train-all
    help: Train one model on the English, its translation, and the raw text with its labels.
    script:
      - >-
        python -m spacy_codec train "${vars.ner.translated}" output/ner/parts/english.spacy
        output/ner/model-best --lang ${vars.ner.to} --text output/ner/parts/text.spacy
        --text output/ner/parts/annotated.spacy --encoder "${vars.ner.encoder}" ${vars.ner.training}
    outputs_no_cache: [output/ner/model-best]
    no_skip: true

  - name: annotate
    help: Tag the target language through an English tagger, and score it.
    script:
      - >-
        python -m spacy_codec annotate output/ner/test.spacy output/translate-test/tagged.spacy
        --from ${vars.ner.to} --nlp ${vars.ner.nlp} --model "${vars.ner.back_model}"
        --report output/translate-test/report.html
      - python -m spacy_codec evaluate output/translate-test/tagged.spacy output/ner/test.spacy
    deps: [output/ner/test.spacy]
    outputs: [output/translate-test/tagged.spacy, output/translate-test/report.html]
    no_skip: true

  - name: project-parallel
    help: Tag the English text, and project its entities onto the human translation.
    script:
      - >-
        python project/scripts/stand_in.py "${vars.ner.english}" "${vars.ner.translation}"
        ${vars.ner.to} "${vars.ner.model}"
      - >-
        python -m spacy_codec project "${vars.ner.english}" output/parallel/labelled.spacy
        --to ${vars.ner.to} --nlp ${vars.ner.nlp} --onto "${vars.ner.translation}"
        --evidence lexicon,encoder --report output/parallel/report.html
    outputs: [output/parallel/labelled.spacy, output/parallel/report.html]
    no_skip: true  # The command knows by itself whether its output is up to date.

  - name: train-parallel
    help: Train a tagger on the labelled translation.
    script:
      - >-
        python -m spacy_codec train "${vars.ner.projected}" output/parallel/model-best --lang ${vars.ner.to}
        --encoder "${vars.ner.encoder}" --test output/ner/test.spacy ${vars.ner.training}
    deps: ["${vars.ner.projected}", output/ner/test.spacy]
    outputs_no_cache: [output/parallel/model-best]
    no_skip: true

  - name: evaluate-parallel
    help: Score that tagger on the target language.
    script:
      - >-
        python -m spacy evaluate output/parallel/model-best output/ner/test.spacy
        --output output/parallel/scores.json
    deps: [output/parallel/model-best, output/ner/test.spacy]
    outputs: [output/parallel/scores.json]

  - name: package-parallel
    help: Export that tagger, and make it a wheel.
    script:
      - >-
        python -m spacy_codec export output/parallel/model-best output/parallel/exported
        --text "${vars.ner.projected}" ${vars.ner.exporting}
      - >-
        python -m spacy package output/parallel/exported output/packages --name ${vars.ner.name}
        --code output/parallel/exported/ner/standalone.py --version 1.0.0 --build wheel --force
    deps: [output/parallel/model-best]
    outputs_no_cache: [output/parallel/exported, output/packages]
    no_skip: true

  # <repository>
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

  - name: backtranslate
    help: Take the English corpus to the target language and back, with its entities.
    script:
      - >-
        python -m spacy_codec backtranslate output/ner/parts/english.spacy output/bt/train.spacy
        --via ${vars.ner.to} --model "${vars.ner.model}" --back-model "${vars.ner.back_model}"
    deps: [output/ner/parts/english.spacy]
    outputs: [output/bt/train.spacy]

  - name: train-english
    help: Train an English tagger on the back-translated corpus.
    script:
      - >-
        python -m spacy_codec train output/bt/train.spacy output/bt/model-best --lang en
        --encoder "${vars.ner.encoder}" --dev output/ner/dev.spacy
    deps: [output/bt/train.spacy, output/ner/dev.spacy]
    outputs: [output/bt/model-best]

  - name: annotate-bt
    help: Tag the target language through that English tagger, and score it.
    script:
      - >-
        python -m spacy_codec annotate output/ner/test.spacy output/bt/tagged.spacy
        --from ${vars.ner.to} --nlp output/bt/model-best --model "${vars.ner.back_model}"
      - python -m spacy_codec evaluate output/bt/tagged.spacy output/ner/test.spacy
    deps: [output/bt/model-best, output/ner/test.spacy]
    outputs: [output/bt/tagged.spacy]

  - name: project-events
    help: Translate events with their triggers, arguments and roles.
    script:
      - >-
        python -m spacy_codec project "${vars.events.corpus}" output/events/target.json
        --to ${vars.events.to} --model "${vars.events.model}"
    deps: ["${vars.events.corpus}"]
    outputs: [output/events/target.json]

  - name: train-events
    help: Train one model for triggers and their linked arguments, in both languages.
    script:
      - >-
        python -m spacy_codec train output/events/target.json "${vars.events.corpus}"
        output/events/model --lang ${vars.events.to},en --encoder "${vars.events.encoder}"
    deps: [output/events/target.json, "${vars.events.corpus}"]
    outputs_no_cache: [output/events/model]
    no_skip: true

  - name: annotate-events
    help: Find events from scratch, for given triggers, and by translate-test.
    script:
      - python -m spacy_codec tag output/events/model "${vars.events.text}" output/events/found.json
      - >-
        python -m spacy_codec tag output/events/model "${vars.events.text}" output/events/given.json
        --given triggers
      - >-
        python -m spacy_codec annotate "${vars.events.text}" output/events/through-english.json
        --from ${vars.events.to} --nlp output/events/model --model "${vars.events.test_model}"
        --incomplete keep --flagged keep
    deps: [output/events/model, "${vars.events.text}"]
    outputs: [output/events/found.json, output/events/given.json, output/events/through-english.json]

  - name: masakhaner
    help: Run the paper's Table 1, and print our figures beside the published ones.
    script:
      - *check-gpu
      - >-
        python project/benchmarks masakhaner "${vars.masakhaner.conll}" assets/masakhaner2
        output/masakhaner --languages ${vars.masakhaner.languages} --seeds ${vars.masakhaner.seeds}
        --model "${vars.masakhaner.model}" --translator "${vars.masakhaner.translator}"
        --markers-model "${vars.masakhaner.markers_model}" --aligner "${vars.masakhaner.aligner}"
        --encoder "${vars.masakhaner.encoder}" --gpu ${vars.gpu}
    deps: ["${vars.masakhaner.conll}", assets/masakhaner2]
    outputs: [output/masakhaner/scores.json]
    no_skip: true

  # The benchmarks print their tables every time, and reuse whatever they finished under output/.

  - name: fit-ranker
    help: Fit the ranker that the package ships, and the same without each group of languages.
    script:
      - python project/benchmarks ranker "${vars.data}" output/accuracy --folds
    no_skip: true

  - name: compare-methods
    help: Score every method on human translations.
    script:
      - python project/benchmarks accuracy "${vars.data}" output/accuracy
      - python project/benchmarks premise "${vars.data}"
    no_skip: true

  - name: second-pass
    help: Measure what a corpus and its reviewers teach.
    script:
      - python project/benchmarks second_pass "${vars.data}" output/accuracy
    no_skip: true

  - name: compare-recipes
    help: Train taggers on CoNLL-2003's machine translations, and time the trainer.
    script:
      - python project/benchmarks translate_train "${vars.data}" output/recipe
      - python project/benchmarks tagger_speed "${vars.data}"
    no_skip: true

  - name: time-methods
    help: Time and weigh the package, the engine, and larger inputs.
    script:
      - python project/benchmarks speed "${vars.data}"
      - python project/benchmarks engine
      - python project/benchmarks scaling "${vars.data}"
    no_skip: true

  - name: simulate-review
    help: Review projected corpora with their gold labels as the reviewer.
    script:
      - python project/benchmarks review "${vars.data}" output/accuracy
    no_skip: true

  - name: train-tasks
    help: Train and score a model for intents, relations, answers, inference and events.
    script:
      - python project/benchmarks tasks "${vars.data}" output/tasks
    no_skip: true

  - name: compare-exports
    help: Export trained models both ways, and compare their size, accuracy and speed.
    script:
      - python project/benchmarks export "${vars.data}" "${vars.teachers}" output/exports
    no_skip: true

  - name: measure-control
    help: Measure kept names, glossaries, protected text and the checks on translations.
    script:
      - python project/benchmarks control "${vars.data}"
      - python project/benchmarks checks "${vars.data}"
      - python project/benchmarks defaults "${vars.data}" output/accuracy
      - python project/benchmarks parallel "${vars.data}" output/accuracy
    no_skip: true

  - name: sample
    help: Cut the samples of inference pairs out of the data folder.
    script:
      - python project/benchmarks samples "${vars.data}" output/samples
    outputs: [output/samples]

  - name: vary-nli
    help: Back-translate MultiNLI, with its fields apart and together.
    script:
      - >-
        python -m spacy_codec backtranslate output/samples/mnli.tsv output/nli/mnli-bt.tsv
        --via de --model ${vars.small} --back-model ${vars.two_way} --flagged keep
      - >-
        python -m spacy_codec backtranslate output/samples/mnli.tsv output/nli/mnli-joint.tsv
        --via de --model ${vars.small} --back-model ${vars.two_way} --joint --flagged keep
    no_skip: true

  - name: measure-overlap
    help: Show what translation does to the words that a premise and its hypothesis share.
    script:
      - >-
        python -m spacy_codec artifacts output/samples/esxnli-es.tsv output/samples/esxnli-en.tsv
        --from es --to en
      - >-
        python -m spacy_codec artifacts output/samples/esxnli-es.tsv
        "${vars.data}/esxnli/esxnli.mt.tsv" --from es --to en
      - python -m spacy_codec artifacts output/samples/mnli.tsv output/nli/mnli-bt.tsv
      - python -m spacy_codec artifacts output/samples/mnli.tsv output/nli/mnli-joint.tsv
    no_skip: true
  # </repository>
