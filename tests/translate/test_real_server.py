"""A real server and a real chat model. It proves the protocol, and no more."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scripted import answers

from spacy_codec import CodecError
from spacy_codec.settings import Settings
from spacy_codec.translate.dispatch import PairTranslator
from spacy_codec.translate.translators.chat import Request

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LANG_PAIR = ("en", "fr")


@pytest.fixture(scope="module")
def url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host, port = probe.getsockname()
    line = f"serve {MODEL} --host {host} --port {port} --device cpu --dtype float32"
    program = Path(sys.executable).with_name("transformers")
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen([program, *line.split()], env=environment) as server:
        try:
            while not _listens(host, port):
                assert server.poll() is None
                time.sleep(0.2)
            yield f"http://{host}:{port}/v1"
        finally:
            server.terminate()


def _listens(*address):
    with socket.socket() as client:
        return not client.connect_ex(address)


def test_the_model_translates_alike_on_a_server_and_on_this_machine(url):
    served = PairTranslator(Settings(translator=f"openai:{MODEL}", translator_url=url)).backend
    local = PairTranslator(Settings(translator=MODEL, device="cpu", precision="float32")).backend
    [found] = served(["Anna lives in Berlin."], *LANG_PAIR)
    assert "Berlin" in found.text and "lives" not in found.text and not found.flag
    assert local(["Anna lives in Berlin."], *LANG_PAIR) == [found]
    short = {"translator_url": url, "translator_config": {"options": {"max_tokens": 3}}}
    for each in (PairTranslator(Settings(translator=f"openai:{MODEL}", **short)).backend, local):
        [reply] = answers(each.chat.model, [Request("Tell a long story.", 3, 0.0, 0)], LANG_PAIR)
        assert reply.flag == "cut_off"


def test_another_model_than_the_one_served_is_an_error(url):
    translator = PairTranslator(Settings(translator="openai:other", translator_url=url)).backend
    with pytest.raises(CodecError, match="Cannot use openai:other"):
        translator(["Anna lives in Berlin."], *LANG_PAIR)
