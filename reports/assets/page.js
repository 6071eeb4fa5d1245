// The page itself: its data, the table of contents, and tables that sort and save.
const data = JSON.parse(document.getElementById("data").textContent);

const DOWNLOAD_KEPT_MS = 10000;
const NEAR_SCREEN = "300px";
const BYTE_ORDER_MARK = "\ufeff"; // tells Excel that a CSV file is UTF-8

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
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: parseFloat(text.replaceAll(",", "")) };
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

function csvCell(cell) {
  const text = cell.textContent.trim();
  const isNumber = cell.classList.contains("number") && /^-?[\d,.]+$/.test(text);
  if (isNumber) return text.replaceAll(",", "");
  // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
  const harmless = text.replace(/^[=+\-@]/, "'$&");
  return `"${harmless.replaceAll('"', '""')}"`;
}

function saveTable(table) {
  let text = BYTE_ORDER_MARK;
  for (const row of table.rows) {
    const cells = [...row.cells].map(csvCell);
    text += cells.join(",") + "\r\n";
  }
  download(fileName(table.getAttribute("aria-label"), "csv"), "text/csv", text);
}

addEventListener("scroll", markCurrentSection, { passive: true });
markCurrentSection();

for (const box of all(".table")) {
  const table = box.querySelector("table");
  for (const heading of all("th", table)) heading.addEventListener("click", () => sortBy(heading));
  box.querySelector("[data-save]").addEventListener("click", () => saveTable(table));
}
