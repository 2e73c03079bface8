"""Puts the repository's own project into the package, where `spacy-codec init` finds it."""

from pathlib import Path
from shutil import copy, copytree, ignore_patterns

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithProject(build_py):
    def run(self) -> None:
        super().run()
        template = Path(self.build_lib, "spacy_codec", "template")
        unwanted = ignore_patterns("benchmarks", "__pycache__")
        copytree("project", template / "project", ignore=unwanted, dirs_exist_ok=True)
        copy("project.yml", template)


setup(cmdclass={"build_py": BuildWithProject})
