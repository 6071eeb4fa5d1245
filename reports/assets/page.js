// The page itself: its data, the table of contents, and tables that sort and save.
const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function download(name, type, text) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

function fileName(text, ending) {
  return `${text.replace(/[^\p{L}\p{N}]+/gu, "_").replace(/^_|_$/g, "")}.${ending}`;
}

// Calls `draw` once for each element, when it nears the screen. The function returned draws one at once.
function lazily(elements, draw) {
  const waiting = new Set(elements);
  const now = (element) => {
    observer.unobserve(element);
    return waiting.delete(element) && draw(element);
  };
  const onSight = (entries) => entries.forEach((entry) => entry.isIntersecting && now(entry.target));
  const observer = new IntersectionObserver(onSight, { rootMargin: "300px", scrollMargin: "300px" });
  elements.forEach((element) => observer.observe(element));
  return now;
}

function markPlace() {
  const section = all("main section").findLast((each) => each.getBoundingClientRect().top < innerHeight / 3) ?? all("main section")[0];
  const here = document.querySelector(`nav a[href="#${section.id}"]`) ?? document.querySelector(`nav a[href="#${section.parentNode.id}"]`);
  all("nav a").forEach((link) => (link === here ? link.setAttribute("aria-current", "location") : link.removeAttribute("aria-current")));
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: parseFloat(text.replaceAll(",", "")) };
  });
  keyed.sort((a, b) => !a.text - !b.text || sign * (isNaN(a.number) - isNaN(b.number) || a.number - b.number || a.text.localeCompare(b.text)));
  body.append(...keyed.map((each) => each.row));
  all("th", heading.parentNode).forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

function csvCell(cell) {
  const text = cell.textContent.trim();
  if (cell.classList.contains("number") && /^-?[\d,.]+$/.test(text)) return text.replaceAll(",", "");
  // A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads.
  return `"${text.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

all(".table").forEach((box) => {
  const table = box.querySelector("table");
  all("th", table).forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  box.querySelector("[data-save]").addEventListener("click", () => {
    const lines = [...table.rows].map((row) => [...row.cells].map(csvCell).join(","));
    download(fileName(table.getAttribute("aria-label"), "csv"), "text/csv", `\ufeff${lines.join("\r\n")}\r\n`);
  });
});
