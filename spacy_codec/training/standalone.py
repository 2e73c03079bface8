"""Registers this pipeline's component, so that it runs where spacy-codec is not installed.

Give this file to `spacy package` as --code, or run it before `spacy.load`. It imports the copy of
spacy-codec's prediction code in runtime.zip, under a name that no other package's copy has.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

_spec = ModuleSpec(f"{__name__}_runtime", None, is_package=True)
_spec.submodule_search_locations = [str(next(Path(__file__).parent.rglob("runtime.zip")))]
sys.modules.setdefault(_spec.name, module_from_spec(_spec))
import_module(f"{_spec.name}.pipeline.inference")
