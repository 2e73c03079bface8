"""The shape of the source, and the examples in docs/architecture.md."""

import ast
import configparser
import re
import sys
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import spacy

from spacy_codec import formats
from spacy_codec.training import bundle

ROOT = Path(__file__).parents[1]
LAYERS = """memory credentials errors progress files languages settings migrations records text
models translate align projection learn stages exchange pipeline formats runner evaluation training
artifacts review report cli __main__""".split()  # noqa: SIM905
WITHOUT_SPACY = ("settings", "records", "models", "translate", "align", "projection", "learn")


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


FILES = {name_of(path): path for path in (ROOT / "spacy_codec").rglob("*.py")}
TREES = {name: ast.parse(path.read_text("utf-8")) for name, path in FILES.items()}


def imports(name):
    """All that a module imports, in functions and for type checking too."""
    package = ".".join(FILES[name].relative_to(ROOT).parent.parts)
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            members = [f"{base}.{alias.name}" for alias in node.names]
            yield from (member if member in FILES else base for member in members)


IMPORTS = {name: set(imports(name)) - {"spacy_codec"} for name in FILES}


def layer(name):
    return LAYERS.index(name.split(".")[1])


def test_imports_point_one_way_and_never_in_a_circle():
    ours = {name: found & FILES.keys() for name, found in IMPORTS.items() if "." in name}
    assert [(a, b) for a, found in ours.items() for b in found if layer(b) > layer(a)] == []
    assert len(list(TopologicalSorter(ours).static_order())) == len(ours)


def test_the_engine_needs_no_spacy():
    needed = [name for name in FILES if "." in name and LAYERS[layer(name)] in WITHOUT_SPACY]
    for name in needed:
        needed += IMPORTS.get(name, set()) - set(needed)
    assert "torch" in needed
    assert not {name.split(".")[0] for name in needed} & {"spacy", "thinc", "srsly"}


def test_every_imported_package_is_declared():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = setup["options.extras_require"]
    listed = setup["options"]["install_requires"] + "".join(
        extras[name] for name in ("ray", "openai", "parquet", "datasets")
    )
    declared = set(re.findall(r"^[\w-]+", listed, re.MULTILINE))
    imported = {name.split(".")[0] for found in IMPORTS.values() for name in found}
    foreign = imported - sys.stdlib_module_names - {"spacy_codec"}
    providers = packages_distributions()
    assert [name for name in foreign if not declared & set(map(str.lower, providers[name]))] == []


def test_an_exported_package_requires_just_what_its_code_imports():
    shipped = set(map(name_of, bundle.runtime_files()))
    imported = {name.split(".")[0] for module in shipped for name in IMPORTS[module] - shipped}
    required = {re.match(r"\w+", name)[0] for name in bundle.REQUIREMENTS}
    assert imported - sys.stdlib_module_names == required


def test_the_documented_ways_to_extend_work(tiny_nllb, tmp_path, monkeypatch):
    monkeypatch.setitem(formats.FORMATS, "quoted", None)  # So that it is removed afterwards.
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Berlin"}])
    config = {"model": tiny_nllb, "evidence": "model", "method_config": {"sure": 0, "decline": 1}}
    config |= {"flagged": "keep", "min_score": 0}  # Capitals are no translation.
    names = {"projector": nlp.add_pipe("codec_projector", config=config)}
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    del names["projector"].method.aligners["model"]  # A random model's links would only mislead.
    target = nlp("Anna left Berlin at noon.")._.projected
    assert (target.text, target.ents[0].text) == ("ANNA LEFT BERLIN AT NOON.", "BERLIN")
    assert names["projector"].describe()["engine"] == "Shouting"
    formats.write([target], tmp_path / "out.quoted")
    assert (tmp_path / "out.quoted").read_text() == '"ANNA LEFT BERLIN AT NOON."\n'
    assert [doc.text for doc in formats.read(tmp_path / "out.quoted", "de")] == [target.text]
