import pytest
import tiny
import transformers


@pytest.fixture(scope="session")
def shallow_encoder(tmp_path_factory):
    """The lowest layers of a real encoder, which learn the samples in a few seconds."""
    folder = tmp_path_factory.mktemp("shallow")
    transformers.AutoModel.from_pretrained(tiny.ENCODER, num_hidden_layers=2).save_pretrained(
        folder
    )
    transformers.AutoTokenizer.from_pretrained(tiny.ENCODER).save_pretrained(folder)
    return str(folder)
