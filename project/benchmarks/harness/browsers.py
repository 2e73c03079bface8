"""Real browsers with no window, for the review page's benchmark and its tests."""

import os
import shutil
from pathlib import Path

from selenium import webdriver

DRIVERS = {"chromium": "chromedriver", "firefox": "geckodriver"}


def is_installed(name: str) -> bool:
    return bool(shutil.which(name) and shutil.which(DRIVERS[name]))


def launch(name: str, downloads: Path) -> webdriver.Remote:
    """Start a headless browser. The pages are files, so it need resolve no host name."""
    program, driver = shutil.which(name), shutil.which(DRIVERS[name])
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        options.set_preference("network.dns.disabled", True)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.binary_location = program
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--disable-gpu", "--disable-quic", "--disable-smooth-scrolling"):
        options.add_argument(argument)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # It does not start as root otherwise.
    allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option(
        "prefs", {"download.default_directory": str(downloads), **allowed}
    )
    options.binary_location = program
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
