"""A signed-in page in one language, with the checks that every page must pass."""

import re

# These stand in Chinese too. The others are the names that the tests give to users and instances.
NOT_ENGLISH = {"qlive", "Rank", "CSV", "ETF", "Agent", "Python", "LightGBM", "MiB", "html", "report", "parity"}
OWN_NAMES = {"owner", "viewer", "trader", "admin", "first", "second", "real", "table"}
# Commands to copy, and text from outside, are marked in the page.
VISIBLE_TEXT = """() => {
  const copy = document.body.cloneNode(true);
  copy.querySelectorAll("code, [translate=no], footer a, style").forEach((part) => part.remove());
  const walker = document.createTreeWalker(copy, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode.nodeValue);
  return texts.join(" ");
}"""


class Screen:
    def __init__(self, page, locale):
        self.page, self.is_chinese = page, locale.startswith("zh")
        self.origin = re.match(r"\w+://[^/]+", page.url)[0]
        self.questions, self.agrees = [], True
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        self.questions.append(dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def t(self, english, chinese):
        return chinese if self.is_chinese else english

    def __call__(self, selector):
        return self.page.locator(selector)

    def go(self, path):
        assert self.page.goto(self.origin + path).ok, path

    def says(self, selector, english, chinese=None):
        from playwright.sync_api import expect

        expect(self(selector).first).to_contain_text(self.t(english, chinese or english))

    def press(self, english, chinese, within="body"):
        # The page ignores a tap on a control that has only just appeared or moved.
        self.page.wait_for_timeout(1100)
        self(within).get_by_role("button", name=self.t(english, chinese), exact=True).click()

    def settle(self):
        """Waits for what is worked out in the background."""
        self(".pending").first.wait_for(state="detached", timeout=600_000)

    def check_text(self, text):
        text = re.sub(r"`qlive [a-z ]+`", "", text)
        raw = re.findall(r"\d\.\d{9,}|--[a-z]+|\b[a-z]+_[a-z]+\b(?!_)", text, re.ASCII)
        assert not raw, (raw, self.page.url, text)
        if self.is_chinese:
            words = set(re.findall(r"(?<![\w./-])[A-Za-z]{3,}(?![\w/-])", text, re.ASCII))
            english = words - NOT_ENGLISH - OWN_NAMES
            assert not english, (english, self.page.url, text)

    def check(self):
        """The page fits its screen, and shows no raw code, flag or long float, nor English in Chinese."""
        self.settle()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]
        self.check_text(self.page.evaluate(VISIBLE_TEXT))


def amount(text):
    return float(re.search(r"[-+]?[\d,]+(\.\d+)?", text)[0].replace(",", ""))
