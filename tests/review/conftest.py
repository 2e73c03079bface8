import shutil

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        # Pages are files, so no host name ever needs to resolve.
        arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield driver.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page as a person of their own would. No page may fail, or ask for anything."""
    pages, faults = [], []

    def open_page(name):
        address = (tmp_path / name).as_uri()
        pages.append(page := browser.new_page())
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url == address or faults.append(r.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
