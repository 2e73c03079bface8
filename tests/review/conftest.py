import os
import runpy
from pathlib import Path

import pytest
from review.browsing import Visit

# A test marked `firefox` runs there too. `BROWSERS=firefox pytest` runs all of them there.
BROWSERS = os.environ.get("BROWSERS", "chromium").split()
HARNESS = Path(__file__).parents[2] / "project/benchmarks/harness/browsers.py"


def pytest_generate_tests(metafunc):
    if "visit" in metafunc.fixturenames:
        also = ["firefox"] if metafunc.definition.get_closest_marker("firefox") else []
        metafunc.parametrize("visit", dict.fromkeys(BROWSERS + also), indirect=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """Each by its name, started once, with the folder of its downloads."""
    harness, running = runpy.run_path(str(HARNESS)), {}

    def get(name):
        if not harness["is_installed"](name):
            pytest.skip(f"needs {name} and {harness['DRIVERS'][name]} on PATH")
        if name not in running:
            downloads = tmp_path_factory.mktemp("downloads")
            running[name] = harness["launch"](name, downloads), downloads
        return running[name]

    yield get
    for driver, _ in running.values():
        driver.quit()


@pytest.fixture
def visit(browser, request):
    page = Visit(*browser(request.param))
    yield page.open
    page.close()
