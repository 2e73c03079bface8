"""`codec_hf_textcat`: a transformers classifier. A pair's second text is in `codec_fields`."""

from spacy.language import Language
from spacy.tokens import Doc

from ...errors import CodecError
from . import HubComponent

MODEL = "facebook/bart-large-mnli"


@Language.factory("codec_hf_textcat", default_config={"model": MODEL}, assigns=["doc.cats"])
class Classifier(HubComponent):
    """Sets `doc.cats` from a text or a pair of texts, truncated to the model's length limit."""

    head = "ForSequenceClassification"

    def annotate(self, docs: list[Doc]) -> None:
        tokenizer, model = self.load()
        rows = []
        for doc in docs:
            others = doc._.codec_fields or {}
            if len(others) > 1:
                raise CodecError(
                    f"{self.model} reads one text or a pair, and a record has {len(others) + 1}. "
                    "Name one or two with --fields."
                )
            rows.append(dict(tokenizer(doc.text, *others.values(), truncation=True)))
        config = model.config
        is_multilabel = (
            config.problem_type == "multi_label_classification" or config.num_labels == 1
        )
        for doc, logits in zip(docs, self.run(rows, lambda out: out.logits), strict=True):
            scores = logits.sigmoid() if is_multilabel else logits.softmax(0)
            doc.cats = {config.id2label[n]: score for n, score in enumerate(scores.tolist())}
