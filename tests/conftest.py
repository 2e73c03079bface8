import os

import pytest
import tiny


def pytest_collection_modifyitems(items):
    """The longest go first, or one worker would end alone."""
    items.sort(key=lambda item: item.path.parent.name != "workflows")


@pytest.fixture(scope="session", autouse=True)
def small_encoder():
    """It stands in for the default, which the tests of whole workflows run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spacy_codec.projection.lattice.LABSE", tiny.ENCODER)
        patch.setattr("spacy_codec.training.tagger.LABSE", tiny.ENCODER)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Converted models go to a folder of the test run's own."""
    os.environ["SPACY_CODEC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a family's tiny checkpoint, built on first use."""
    folders = {}

    def get(family):
        if family not in folders:
            folders[family] = tiny.build(family, tmp_path_factory.mktemp(family))
        return folders[family]

    return get


@pytest.fixture(scope="session")
def tiny_nllb(checkpoint):
    return checkpoint("nllb")
