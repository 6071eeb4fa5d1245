// The review gallery. A decision waits in the browser's storage until a later report shows that it was ingested.
const STORAGE_PREFIX = "cohortdb-decision:";
const keyOf = (card) => `${STORAGE_PREFIX}${card.pseudonym}:${card.contour}`;
const cardOf = new Map();
const fillers = new Map();
const decisions = new Map();

function remember(key, entry) {
  entry ? decisions.set(key, entry) : decisions.delete(key);
  try {
    entry ? localStorage.setItem(key, JSON.stringify(entry)) : localStorage.removeItem(key);
  } catch {
    // Storage is switched off, so ask before the decisions are lost with the page.
    onbeforeunload = () => [...decisions.values()].some((each) => !each.isSaved) || undefined;
  }
}

function recall(card) {
  try {
    const entry = JSON.parse(localStorage.getItem(keyOf(card)));
    const isIngested = entry?.isSaved && entry.decision === (card.review ?? "clear") && new Date(entry.decided_at) < new Date(data.written);
    if (entry) remember(keyOf(card), isIngested ? null : entry);
  } catch {
    // Storage is switched off.
  }
}

function decisionOf(card) {
  const decision = decisions.get(keyOf(card))?.decision ?? card.review;
  return decision === "clear" ? null : decision;
}

function decide(element, decision) {
  const card = cardOf.get(element);
  const entry = {
    pseudonym: card.pseudonym,
    contour: card.contour,
    decision,
    category: { exclude: element.querySelector("select").value, accept: "checked" }[decision] ?? null,
    note: element.querySelector("input").value,
    decided_at: new Date().toISOString(),
  };
  const isWithdrawn = decision === "clear" && !card.review && !decisions.get(keyOf(card))?.wasSaved;
  remember(keyOf(card), isWithdrawn ? null : { ...entry, isSaved: false, wasSaved: decisions.get(keyOf(card))?.wasSaved });
  cardOf.forEach((other, each) => keyOf(other) === keyOf(card) && each.firstChild && showDecision(each));
  showTally();
}

function showDecision(element) {
  const card = cardOf.get(element);
  const entry = decisions.get(keyOf(card));
  const decision = decisionOf(card);
  element.dataset.decision = decision ?? "";
  all("[data-act=accept], [data-act=exclude]", element).forEach((button) => button.setAttribute("aria-pressed", button.dataset.act === decision));
  if (decision === "exclude") element.querySelector("select").value = entry?.category ?? card.category ?? "other";
  if (entry) element.querySelector("input").value = entry.note;
}

function showTally() {
  const bar = document.getElementById("decisions");
  const unsaved = [...decisions.values()].filter((each) => !each.isSaved).length;
  bar.hidden = !decisions.size;
  bar.firstChild.textContent = unsaved ? `${unsaved} unsaved decision${unsaved > 1 ? "s" : ""}` : "Saved. Next: cohortdb ingest decisions.json";
}

function saveDecisions() {
  const entries = [...decisions.values()].map(({ isSaved, wasSaved, ...entry }) => entry);
  download("decisions.json", "application/json", JSON.stringify({ format: data.format, decisions: entries }, null, 1));
  decisions.forEach((entry, key) => remember(key, { ...entry, isSaved: true, wasSaved: true }));
  showTally();
}

function fillCard(element, template) {
  const card = cardOf.get(element);
  const set = (selector, text) => Object.assign(element.querySelector(selector), { textContent: text, title: text });
  const rounded = (value) => Number(value.toPrecision(3));
  element.append(template.content.cloneNode(true));
  set("h4", card.id ?? card.pseudonym);
  set(".badge", card.leftOut ? `${card.isUnknown ? "Unknown" : "Fails"}: ${card.leftOut}` : "Member").classList.toggle("warning", !!card.leftOut);
  set(".identity", card.id ? [card.pseudonym, card.structure, card.date, card.path].filter(Boolean).join(" · ") : "");
  element.querySelector(".views").append(...(card.isDrawn ? threeViews(data.drawings[card.contour]) : ["No outline is stored."]));
  element.querySelector("[data-act=rotate]").disabled = !card.isDrawn;
  const facts = [
    card.diameter && `${rounded(card.diameter)} mm`,
    card.volume && `${rounded(card.volume)} cm³`,
    card.mismatch !== null && `mismatch ${(100 * card.mismatch).toFixed(0)}%`,
    `${card.slices} slice${card.slices === 1 ? "" : "s"}`,
  ];
  set(".facts", facts.filter(Boolean).join(" · "));
  for (const flag of card.flags) {
    const { meaning, concern } = data.flags[flag];
    const chip = { textContent: flag.replaceAll("_", " "), title: meaning, className: concern > 1 ? "serious" : "" };
    element.querySelector(".flags").append(Object.assign(document.createElement("span"), chip));
  }
  showDecision(element);
}

function focusCard(element) {
  if (!element) return;
  element.hidden = false;
  fillers.get(element.parentNode)(element);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

function showCard(chapter, pseudonym) {
  focusCard(all(".card", chapter).find((element) => cardOf.get(element).pseudonym === pseudonym));
}

function act(element, action) {
  const card = cardOf.get(element);
  if (action !== "rotate") return decide(element, action);
  if (!card.isDrawn) return;
  const viewer = document.getElementById("viewer");
  viewer.querySelector("h4").textContent = card.id ?? card.pseudonym;
  rotatable(viewer.querySelector(".model"), data.drawings[card.contour]);
  viewer.showModal();
  viewer.querySelector(".model").focus();
}

function onKey(event) {
  const element = event.target.closest(".card");
  if (!element || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) return event.key === "Enter" && element.focus();
  const shown = all(".card:not([hidden])", element.parentNode);
  const step = { j: 1, arrowright: 1, k: -1, arrowleft: -1 }[event.key.toLowerCase()];
  const action = { a: "accept", x: "exclude", u: "clear", r: "rotate" }[event.key.toLowerCase()];
  const reason = /^[1-9]$/.test(event.key) && element.querySelector("select").options[event.key - 1];
  if (reason) reason.selected = true;
  if (reason || action) act(element, action ?? "exclude");
  if (step || action === "accept") focusCard(shown[shown.indexOf(element) + (step ?? 1)]);
  if (reason || action || step) event.preventDefault();
}

all(".gallery").forEach((gallery) => {
  const section = gallery.parentNode;
  for (const card of data.cards[gallery.dataset.cohort]) {
    const element = Object.assign(document.createElement("article"), { className: "card", tabIndex: 0 });
    cardOf.set(gallery.appendChild(element), card);
    recall(card);
  }
  const elements = [...gallery.children];
  const fill = lazily(elements, (element) => fillCard(element, section.querySelector("template")));
  fillers.set(gallery, fill);
  addEventListener("beforeprint", () => elements.slice(0, 12).forEach(fill));
  gallery.addEventListener("keydown", onKey);
  gallery.addEventListener("click", ({ target }) => {
    if (target.dataset.act) act(target.closest(".card"), target.getAttribute("aria-pressed") === "true" ? "clear" : target.dataset.act);
  });
  gallery.addEventListener("input", ({ target }) => {
    const decision = decisionOf(cardOf.get(target.closest(".card")));
    if (decision) decide(target.closest(".card"), decision);
  });
  section.querySelector(".filter").addEventListener("change", ({ target }) => {
    const tests = { all: () => true, members: (c) => !c.leftOut, out: (c) => c.leftOut, flagged: (c) => c.flags.length, open: (c) => !decisionOf(c) };
    elements.forEach((element) => (element.hidden = !tests[target.value](cardOf.get(element))));
  });
});
document.querySelector("#decisions button").addEventListener("click", saveDecisions);
showTally();
