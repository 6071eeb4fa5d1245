"""One way to use a report in Chromium (through Playwright) and in Firefox (through Selenium).

A profile is one person's browser, with its own storage. Clicks, keys and downloads are the browser's real ones.
"""

import base64
import time
from abc import ABC, abstractmethod
from pathlib import Path

WIDTH = 1300
HEIGHT = 900
PATIENCE_S = 30
POLL_S = 0.02

_CENTRE_IN_VIEW = """(selector) => {
  const element = document.querySelector(selector);
  element.scrollIntoView({ block: "nearest", behavior: "instant" });
  const box = element.getBoundingClientRect();
  return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
}"""

_IS_IN_VIEW = """(selector) => {
  const element = document.querySelector(selector);
  const box = element?.getBoundingClientRect();
  return Boolean(box) && element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}"""


def wait_until(look, what):
    """Call `look` until it gives something true, and give that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(POLL_S)
    return found


class Tab(ABC):
    """A report that is open in a browser. Elements are named by CSS selectors."""

    @abstractmethod
    def run(self, function, argument=None):
        """Call a JavaScript function in the page, and give its result."""

    @abstractmethod
    def click_at(self, x, y, times):
        """Click at a place in the window."""

    @abstractmethod
    def press(self, keys):
        """Type characters, wherever the focus is."""

    @abstractmethod
    def press_key(self, name):
        """Press a key that has a name, such as "Tab" or "ArrowDown"."""

    @abstractmethod
    def pdf(self):
        """Print the page on A4, and give the PDF's bytes."""

    @abstractmethod
    def pick(self, selector, value):
        """Pick an option of a list. As with a mouse, that gives the list the focus."""

    @abstractmethod
    def download(self, selector):
        """Click a button that downloads a file, and give the file's path."""

    @abstractmethod
    def reload(self): ...

    @abstractmethod
    def back(self): ...

    def wait_for(self, selector):
        wait_until(lambda: self.count(selector), selector)

    def count(self, selector):
        return self.run("(selector) => document.querySelectorAll(selector).length", selector)

    def read(self, selector, name="textContent"):
        """Give a property of an element, such as `value` or `dataset.label`."""
        self.wait_for(selector)
        return self.run(f"(selector) => document.querySelector(selector).{name}", selector)

    def scroll_to(self, selector):
        """Bring an element into view, and give the place of its centre."""
        self.wait_for(selector)
        return self.run(_CENTRE_IN_VIEW, selector)

    def is_in_view(self, selector):
        """Tell whether an element's centre is in the window, with nothing on top of it."""
        return self.run(_IS_IN_VIEW, selector)

    def wait_until_in_view(self, selector):
        wait_until(lambda: self.is_in_view(selector), f"{selector} to be in view")

    def click(self, selector, times=1):
        """Click on an element, or on whatever covers it."""
        x, y = self.scroll_to(selector)
        self.click_at(x, y, times)

    def write(self, selector, text):
        """Replace the text of a field."""
        self.click(selector)
        self.read(selector, "select()")
        self.press(text)

    def card(self, label):
        """Scroll to a tumour's card, and give its selector once it is filled."""
        card = f'.card[data-label="{label}"]'
        self.scroll_to(card)
        self.wait_for(f"{card} h4")
        return card

    def accept(self, label):
        self.click(f"{self.card(label)} [data-act=accept]")

    def exclude(self, label, reason="contour_error"):
        card = self.card(label)
        self.click(f"{card} [data-act=exclude]")
        self.pick(f"{card} select", reason)

    def decision(self, label):
        """Give the decision that a card shows: "accept", "exclude" or ""."""
        return self.read(self.card(label), "dataset.decision")

    def badge(self, label):
        return self.read(f"{self.card(label)} .badge")

    def message(self):
        """Give the words in the Save bar."""
        return self.read("#decisions span")

    def save(self):
        """Save the decisions, and give the file's path."""
        return self.download("#decisions button")


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times)

    def press(self, keys):
        self.page.keyboard.type(keys)

    def press_key(self, name):
        self.page.keyboard.press(name)

    def pdf(self):
        return self.page.pdf(format="A4")

    def pick(self, selector, value):
        self.page.focus(selector)
        self.page.select_option(selector, value)

    def download(self, selector):
        with self.page.expect_download() as download:
            self.click(selector)
        path = Path(download.value.suggested_filename)
        assert not path.exists(), "A browser would give this file another name than the page does"
        download.value.save_as(path)
        return path.resolve()

    def reload(self):
        self.page.reload()

    def back(self):
        self.page.go_back()


class ChromiumProfile:
    """A new profile, which lists each console error and network request as a problem."""

    def __init__(self, browser, **device):
        self.problems = []
        self.context = browser.new_context(**{"viewport": {"width": WIDTH, "height": HEIGHT}, **device})
        self.context.on("console", self._check_message)
        self.context.on("weberror", lambda error: self.problems.append(str(error.error)))
        self.context.on("request", self._check_request)

    def _check_message(self, message):
        if message.type == "error":
            self.problems.append(message.text)

    def _check_request(self, request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            self.problems.append(request.url)

    def open(self, path):
        page = self.context.new_page()
        page.goto(Path(path).resolve().as_uri())
        return ChromiumTab(page)

    def switch_off_storage(self):
        """Refuse storage in the way that Chromium does when site data is blocked."""
        self.context.add_init_script("""
            for (const name of ["localStorage", "sessionStorage"]) {
              Object.defineProperty(window, name, { get() { throw new DOMException("Denied", "SecurityError"); } });
            }
        """)

    def close(self):
        self.context.close()
        assert not self.problems, self.problems


class FirefoxTab(Tab):
    def __init__(self, profile):
        self.profile = profile
        self.handle = profile.driver.current_window_handle

    @property
    def driver(self):
        """The driver, with this tab in front."""
        driver = self.profile.driver
        if driver.current_window_handle != self.handle:
            driver.switch_to.window(self.handle)
        return driver

    def _actions(self):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        return ActionBuilder(self.driver, duration=0)

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def click_at(self, x, y, times):
        actions = self._actions()
        actions.pointer_action.move_to_location(x, y)
        for _ in range(times):
            actions.pointer_action.click()
        actions.perform()
        actions.clear_actions()  # or the next click would count as a double one

    def press(self, keys):
        actions = self._actions()
        actions.key_action.send_keys(keys)
        actions.perform()

    def press_key(self, name):
        from selenium.webdriver import Keys

        self.press(getattr(Keys, name.upper().replace("ARROW", "ARROW_")))

    def pdf(self):
        from selenium.webdriver.common.print_page_options import PrintOptions

        options = PrintOptions()
        options.set_page_size(PrintOptions.A4)
        return base64.b64decode(self.driver.print_page(options))

    def pick(self, selector, value):
        self.driver.find_element("css selector", f'{selector} option[value="{value}"]').click()
        self.read(selector, "focus()")

    def download(self, selector):
        folder = self.profile.downloads
        earlier = set(folder.iterdir())

        def finished():
            new = set(folder.iterdir()) - earlier
            return [path for path in new if path.suffix != ".part" and path.stat().st_size > 0]

        self.click(selector)
        (path,) = wait_until(finished, "a download")
        return path

    def reload(self):
        self.driver.refresh()

    def back(self):
        self.driver.back()


class FirefoxProfile:
    """The profile of a running Firefox. Its storage is by file, so each test's reports start with none."""

    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads
        self.first_handle = driver.current_window_handle

    def open(self, path):
        self.driver.switch_to.new_window("tab")
        self.driver.get(Path(path).resolve().as_uri())
        return FirefoxTab(self)

    def _allow_storage(self, is_allowed):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.driver.execute_script("Services.prefs.setBoolPref('dom.storage.enabled', arguments[0])", is_allowed)

    def switch_off_storage(self):
        self._allow_storage(False)

    def close(self):
        for handle in set(self.driver.window_handles) - {self.first_handle}:
            self.driver.switch_to.window(handle)
            self.driver.close()
        self.driver.switch_to.window(self.first_handle)
        self._allow_storage(True)
