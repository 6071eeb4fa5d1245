// The page itself: its data, the table of contents, folded parts, and tables that sort and save.
const data = JSON.parse(document.getElementById("data").textContent);
const contentsButton = document.querySelector("nav > button");

const DOWNLOAD_KEPT_MS = 10000;
const ROW_KEYS = { ArrowDown: 1, ArrowUp: -1 };
const COLUMN_KEYS = { ArrowRight: 1, ArrowLeft: -1 };
const NEAR_SCREEN = "300px";

// List the elements that match a selector, as an array.
function all(selector, root = document) {
  return [...root.querySelectorAll(selector)];
}

// Let the browser save text as a file.
function download(name, type, text) {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_KEPT_MS);
}

// Make a file name from the letters and digits of a title.
function fileName(title, extension) {
  const withUnderscores = title.replace(/[^\p{L}\p{N}]+/gu, "_");
  const trimmed = withUnderscores.replace(/^_|_$/g, "");
  return `${trimmed}.${extension}`;
}

// Call `draw` once for each element, when it comes near the screen.
// Return a function that draws an element at once, unless it is drawn already.
function lazily(elements, draw) {
  const waiting = new Set(elements);
  const observer = new IntersectionObserver(drawVisible, { rootMargin: NEAR_SCREEN, scrollMargin: NEAR_SCREEN });

  function drawOnce(element) {
    if (!waiting.has(element)) return;
    waiting.delete(element);
    observer.unobserve(element);
    return draw(element);
  }

  function drawVisible(entries) {
    for (const entry of entries) {
      if (entry.isIntersecting) drawOnce(entry.target);
    }
  }

  for (const element of elements) observer.observe(element);
  return drawOnce;
}

// Let Tab stop at only one of the controls in a box. The keys then move from one to the next.
function shareTabStop(box, selector, stepOfKey) {
  function makeTabStop(chosen) {
    for (const control of all(selector, box)) control.tabIndex = control === chosen ? 0 : -1;
  }

  box.addEventListener("focusin", (event) => {
    if (event.target.matches(selector)) makeTabStop(event.target);
  });
  box.addEventListener("keydown", (event) => {
    const step = stepOfKey[event.key];
    if (!step || event.altKey || event.metaKey) return; // with those, an arrow goes back or forward
    event.preventDefault();
    const controls = all(selector, box);
    controls[controls.indexOf(event.target) + step]?.focus();
  });
  makeTabStop(box.querySelector(selector));
}

function linkTo(element) {
  return document.querySelector(`nav a[href="#${element.id}"]`);
}

// In the table of contents, mark the last section that has reached the top third of the window.
function markCurrentSection() {
  const sections = all("main section");
  const hasReachedTop = (section) => section.getBoundingClientRect().top < innerHeight / 3;
  const current = sections.findLast(hasReachedTop) ?? sections[0];
  const currentLink = linkTo(current) ?? linkTo(current.parentNode);
  for (const link of all("nav a")) {
    if (link === currentLink) {
      link.setAttribute("aria-current", "location");
    } else {
      link.removeAttribute("aria-current");
    }
  }
  const titles = new Set([linkTo(current.parentNode).textContent, currentLink.textContent]);
  contentsButton.querySelector("span").textContent = [...titles].join(" › ");
}

// On a narrow screen the contents are a menu.
function showContents(isShown) {
  contentsButton.setAttribute("aria-expanded", isShown);
  if (isShown) document.querySelector("nav [aria-current]").scrollIntoView({ block: "nearest" });
}

// A link to a folded section opens it.
function unfoldTarget(link) {
  const fold = document.getElementById(link.getAttribute("href").slice(1)).querySelector(":scope > details:not(.more)");
  if (fold) fold.open = true;
}

// Paper cannot be unfolded, so everything is open while it is printed.
function unfoldForPrint() {
  const folds = all("details:not([open])");
  for (const fold of folds) fold.open = true;
  addEventListener("afterprint", () => folds.forEach((fold) => (fold.open = false)), { once: true });
}

// Compare two cells for an ascending sort. Numbers come before text.
function compareCells(a, b) {
  const aIsNumber = !isNaN(a.number);
  const bIsNumber = !isNaN(b.number);
  if (aIsNumber && !bIsNumber) return -1;
  if (bIsNumber && !aIsNumber) return 1;
  if (aIsNumber && a.number !== b.number) return a.number - b.number;
  return a.text.localeCompare(b.text);
}

// Sort a table by the column of this heading. A second click reverses the order. Empty cells always come last.
function sortBy(heading) {
  const isAscending = heading.getAttribute("aria-sort") !== "ascending";
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, number: parseFloat(cell.dataset.value ?? cell.textContent) };
  });
  cells.sort((a, b) => {
    if (a.text && !b.text) return -1;
    if (b.text && !a.text) return 1;
    return isAscending ? compareCells(a, b) : compareCells(b, a);
  });
  body.append(...cells.map((cell) => cell.row));

  for (const other of all("th", heading.parentNode)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
}

addEventListener("scroll", markCurrentSection, { passive: true });
addEventListener("beforeprint", unfoldForPrint);
markCurrentSection();

addEventListener("click", (event) => {
  const isOpening = contentsButton.contains(event.target) && contentsButton.getAttribute("aria-expanded") === "false";
  showContents(isOpening);
});
contentsButton.parentNode.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  showContents(false);
  contentsButton.focus();
});
for (const link of all("nav a")) link.addEventListener("click", () => unfoldTarget(link));

for (const box of all(".table")) {
  const table = box.querySelector("table");
  for (const heading of all("th", table)) heading.addEventListener("click", () => sortBy(heading));
  shareTabStop(table.tHead, "button", COLUMN_KEYS);
  const button = box.querySelector("[data-save]");
  const name = button.dataset.file;
  button.addEventListener("click", () => download(name, "text/csv", data.tables[name]));
}
