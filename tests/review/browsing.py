"""The review page in a real browser, used as a person would use it."""

import json
import math
import re
import shutil
import time
from pathlib import Path

from review.guesses import codec, entities
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.pointer_input import PointerInput

DESKTOP, PHONE = (1280, 1000), (390, 740)
ROW = "main > [aria-current]"
SECOND = "main > :nth-child(2)"
WATCH = """window.faults = [];
for (const name of ["error", "unhandledrejection"])
    addEventListener(name, (event) => window.faults.push(event.message ?? name));
addEventListener("click", () => window.taps++, true)"""
# The middle of the nth thing that has this text, once it is clear of the tools.
LOCATE = """
const [selector, text, nth] = arguments;
const found = [...document.querySelectorAll(selector)]
    .filter((e) => e.checkVisibility() && (!text || e.textContent.startsWith(text)));
const middle = () => {
    const box = found[nth].getClientRects()[0];
    return [box.x + box.width / 2, box.y + box.height / 2];
};
if (!found[nth].contains(document.elementFromPoint(...middle())))
    found[nth].scrollIntoView({block: "center"});
return middle().map(Math.round);
"""


def until(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Visit:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.is_open = driver, downloads, False
        self.run = driver.execute_script
        self.last_click = (-99, -99), 0

    def open(self, name="de.jsonl.html", by=None, size=DESKTOP):
        """Someone with a name has a browser of their own."""
        if self.is_open:
            self.leave(forgetting=by is not None)
        if getattr(self.driver, "size", None) != size:
            self.resize(*size)
        self.driver.get(Path(name).absolute().as_uri())
        self.is_open = True
        self.run(WATCH)
        if by:
            self.fill("#name", by)
        return self

    def resize(self, width, height):
        self.driver.size = width, height
        if self.driver.name == "firefox":  # Its window is never narrower than 500.
            return self.driver.set_window_size(width, height + 85)
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def leave(self, forgetting):
        """No page may fail, or ask for anything."""
        script = """if (arguments[0]) [localStorage, sessionStorage].forEach((x) => x.clear());
            return [window.faults, performance.getEntriesByType("resource").map((e) => e.name)]"""
        faults, requests = self.run(script, forgetting)
        assert faults == [] and all(name.startswith("file:") for name in requests)

    def close(self):
        for handle in self.driver.window_handles[1:]:
            self.driver.switch_to.window(handle)
            self.driver.close()
        self.driver.switch_to.window(self.driver.window_handles[0])
        if self.is_open:
            self.leave(forgetting=True)

    def new_tab(self):
        address = self.driver.current_url
        self.driver.switch_to.new_window("tab")
        self.driver.get(address)
        self.run(WATCH)

    def go_to_tab(self, number):
        self.driver.switch_to.window(self.driver.window_handles[number])

    def reload(self):
        self.leave(forgetting=False)
        self.driver.refresh()
        self.run(WATCH)

    def texts(self, selector):
        """Without the characters that isolate a quotation's direction."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [re.sub("[\u2068\u2069]", "", text) for text in self.run(script, selector)]

    def text(self, selector):
        return self.texts(selector)[0]

    def records(self):
        return [text.split()[1] for text in self.texts("main .about")]

    def spans(self, row=ROW):
        """The words and tag of each span in a translation."""
        script = """return [...document.querySelectorAll(arguments[0])].map((mark) =>
            [...mark.childNodes].map((e) => e.nodeName === "B"
                ? "|" + e.firstChild.textContent.split(" ")[1] : e.textContent).join(""))"""
        return self.run(script, f"{row} > .target mark")

    def press(self, keys):
        """Such as `a Shift+Left Enter`."""
        chain = ActionChains(self.driver)
        for chord in keys.split():
            names = chord.split("+") if chord != "+" else [chord]
            *held, key = (getattr(Keys, x.upper()) if len(x) > 1 else x for x in names)
            for modifier in held:
                chain.key_down(modifier)
            chain.send_keys(key)
            for modifier in held:
                chain.key_up(modifier)
        chain.perform()

    def type(self, text):
        ActionChains(self.driver).send_keys(text.replace("\n", Keys.ENTER)).perform()

    def fill(self, selector, text):
        """And press Enter."""
        self.run("const e = document.querySelector(arguments[0]); e.focus(); e.select()", selector)
        self.type((text or Keys.BACKSPACE) + Keys.ENTER)

    def choose(self, selector, value):
        script = """const e = document.querySelector(arguments[0]); e.value = arguments[1];
            e.dispatchEvent(new Event("input", {bubbles: true})); return e.value"""
        assert self.run(script, selector, value) == value

    def at(self, selector, text="", nth=0):
        return self.run(LOCATE, selector, text, nth)

    def word(self, text, row=ROW):
        return self.at(f"{row} > .target [data-unit]", text)

    def tool(self, action):
        return self.at(f"[data-action={action}]")

    def click(self, point, to=None, times=1, shift=False, kind="mouse"):
        """With `to`, it is a drag. It is never the second half of a double click."""
        where, when = self.last_click
        if math.dist(where, point) < 25:
            time.sleep(max(0, when + 0.52 - time.monotonic()))
        chain = ActionChains(self.driver, duration=0, devices=[PointerInput(kind, kind)])
        pointer = chain.w3c_actions.pointer_action
        if shift:
            chain.key_down(Keys.SHIFT)
        pointer.move_to_location(*point)
        for _ in range(times):
            pointer.pointer_down()
            if to:
                pointer.move_to_location(*to)
            pointer.pointer_up()
        chain.perform()
        self.last_click = to or point, time.monotonic()
        if shift:
            ActionChains(self.driver).key_up(Keys.SHIFT).perform()

    def tap(self, point, times=1):
        self.run("window.taps = 0")
        self.click(point, times=times, kind="touch")
        until(lambda: self.run("return window.taps"))  # A browser waits to see if it is a gesture.

    def push(self, *actions):
        """Click the buttons of these actions."""
        for action in actions:
            self.click(self.tool(action))

    def selection(self):
        text = self.run("return selection.lastChild.data")
        return re.sub("[\u2068\u2069]", "", text)

    def tools(self):
        """The actions whose buttons are shown for the selection."""
        script = "return [...tools.querySelectorAll(arguments[0])].map((e) => e.dataset.action)"
        return self.run(script, "button:not([hidden])")

    def download(self):
        def finished():
            files = list(self.downloads.iterdir())
            return (
                len(files) == 1
                and files[0].suffix == ".json"
                and files[0].stat().st_size
                and files[0]
            )

        return until(finished)

    def choose_by_mouse(self, selector, value):
        self.driver.find_element("css selector", selector).click()
        self.driver.find_element("css selector", f"{selector} [value='{value}']").click()

    def set_text_size(self, pixels):
        self.driver.execute_cdp_cmd("Page.setFontSizes", {"fontSizes": {"standard": pixels}})

    def save(self, name="fixes.json"):
        self.press("Control+s")
        shutil.move(self.download(), name)
        return json.loads(Path(name).read_bytes())["decisions"]

    def load(self, *names):
        self.run("message.replaceChildren()")
        paths = "\n".join(str(Path(name).absolute()) for name in names)
        self.driver.find_element("id", "files").send_keys(paths)
        return until(lambda: self.text("#message"))

    def corrected(self, corpus="de.jsonl"):
        self.save()
        codec(f"correct {corpus} fixes.json out.jsonl")
        return entities("out.jsonl")
