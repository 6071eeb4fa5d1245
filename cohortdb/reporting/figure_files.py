"""Figures as files for a journal. Kaleido runs the user's own browser on the script behind the page's buttons."""

import asyncio
import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from cohortdb.errors import CohortDBError
from cohortdb.figures.parts import Figure
from cohortdb.resources import data_dir

if TYPE_CHECKING:
    from choreographer import Tab
    from kaleido import Kaleido

_FORMATS = ("svg", "png")
_PATIENCE_S = 120
# A browser looks for updates and the like on its own. With these, it can find no host.
_OFFLINE = ("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")
_OTHER_WAY = "The SVG and PNG buttons in the report give the same files."


class FiguresUnavailable(CohortDBError):
    """Figures cannot be written, since the extra or a working browser is missing."""


def figure_files(figures: Iterable[Figure]) -> Iterator[tuple[str, bytes]]:
    """Give the name and the content of each figure's SVG and PNG file. The browser starts once for all of them."""
    wanted = list(figures)
    if not wanted:
        return iter(())
    # In a thread of its own, since a notebook's thread already runs an event loop.
    with ThreadPoolExecutor(1) as thread:
        return iter(thread.submit(asyncio.run, _draw_all(wanted)).result())


async def _draw_all(figures: Sequence[Figure]) -> list[tuple[str, bytes]]:
    browser = _browser()
    files = []
    try:
        await asyncio.wait_for(browser.open(), _PATIENCE_S)
        for figure in figures:
            for file_format in _FORMATS:
                content = await asyncio.wait_for(_draw(browser.get_tab(), figure, file_format), _PATIENCE_S)
                files.append((f"{figure.name}.{file_format}", content))
    except (OSError, RuntimeError) as error:
        cause = error.args[0] if error.args else "It did not answer."
        raise FiguresUnavailable(
            f"The browser could not draw the figures: {cause} BROWSER_PATH can name another browser. {_OTHER_WAY}"
        ) from error
    finally:
        await browser.close()
    return files


def _browser() -> "Kaleido":
    """Find Chrome, Chromium or Edge, and prepare it to run without a network. No browser is ever downloaded."""
    try:
        from choreographer.browsers import Chromium
        from choreographer.errors import ChromeNotFoundError
        from kaleido import Kaleido, PageGenerator
    except ImportError:
        raise FiguresUnavailable(
            f'Figure files need an extra. In the folder of cohortdb, run pip install ".[figures]". {_OTHER_WAY}'
        ) from None

    class OfflineChromium(Chromium):  # type: ignore[misc]
        def get_cli(self) -> list[str]:
            return [*super().get_cli(), *_OFFLINE]

    script = data_dir("reports") / "assets" / "figure_files.js"
    page = PageGenerator(mathjax=False, others=[(script.as_uri(), "utf-8")])
    try:
        return Kaleido(page_generator=page, browser_cls=OfflineChromium, enable_extensions=False)
    except ChromeNotFoundError:
        raise FiguresUnavailable(
            "Figure files need Chrome, Chromium or Edge, and none was found. Install one, or give its path in the "
            f"environment variable BROWSER_PATH. {_OTHER_WAY}"
        ) from None


async def _draw(tab: "Tab", figure: Figure, file_format: str) -> bytes:
    plain = json.dumps({"data": figure.data, "layout": figure.layout})
    call = {"expression": f"figureFile({plain}, '{file_format}').then(base64Of)", "awaitPromise": True}
    answer = await tab.send_command("Runtime.evaluate", params=call)
    if "error" in answer or "exceptionDetails" in answer["result"]:
        raise RuntimeError(f"{figure.name} gave {answer}.")
    return base64.b64decode(answer["result"]["result"]["value"])
