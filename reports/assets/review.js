// The review gallery. A card holds the facts about one tumour, and an element shows it.
// A decision is "accept", "exclude" or "clear". It waits in the browser's storage, as an entry,
// until a later report shows that it was ingested. An entry also has two marks that are not exported:
// `isSaved` (this decision is in a saved file) and `wasSaved` (some decision on this tumour is).
const STORAGE_PREFIX = "cohortdb-decision:";
const PRINTED_CARDS = 12;
const SERIOUS_CONCERN = 2;

const MOVE_KEYS = { j: 1, arrowright: 1, k: -1, arrowleft: -1 };
const ACTION_KEYS = { a: "accept", x: "exclude", u: "clear", r: "rotate" };
const FILTERS = {
  all: () => true,
  members: (card) => !card.leftOut,
  out: (card) => Boolean(card.leftOut),
  flagged: (card) => card.flags.length > 0,
  open: (card) => !decisionOf(card),
};

const cardByElement = new Map();
const fillByGallery = new Map(); // for each gallery, the function that fills one of its elements at once
const entryByKey = new Map();

function keyOf(card) {
  return `${STORAGE_PREFIX}${card.pseudonym}:${card.contour}`;
}

function countUnsaved() {
  return [...entryByKey.values()].filter((entry) => !entry.isSaved).length;
}

// Change the browser's storage. If it is switched off, ask before unsaved decisions are lost with the page.
function changeStorage(change) {
  try {
    change();
  } catch {
    window.onbeforeunload = () => {
      if (countUnsaved() > 0) return true;
    };
  }
}

function remember(key, entry) {
  entryByKey.set(key, entry);
  changeStorage(() => localStorage.setItem(key, JSON.stringify(entry)));
}

function forget(key) {
  entryByKey.delete(key);
  changeStorage(() => localStorage.removeItem(key));
}

function storedEntry(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null; // storage is switched off
  }
}

// Take up a decision from an earlier visit, unless this report already shows it.
function recall(card) {
  const key = keyOf(card);
  const entry = storedEntry(key);
  if (!entry) return;
  const agreesWithReport = entry.decision === (card.review ?? "clear");
  const isOlderThanReport = new Date(entry.decided_at) < new Date(data.written);
  if (entry.isSaved && agreesWithReport && isOlderThanReport) {
    forget(key);
  } else {
    remember(key, entry);
  }
}

// Give "accept", "exclude" or null. A decision made in this browser comes before the one in the report.
function decisionOf(card) {
  const entry = entryByKey.get(keyOf(card));
  const decision = entry?.decision ?? card.review;
  return decision === "clear" ? null : decision;
}

function categoryFor(decision, element) {
  if (decision === "exclude") return element.querySelector("select").value;
  if (decision === "accept") return "checked";
  return null;
}

function decide(element, decision) {
  const card = cardByElement.get(element);
  const key = keyOf(card);
  const wasSaved = entryByKey.get(key)?.wasSaved;
  // A decision that never left this browser can simply be dropped.
  if (decision === "clear" && !card.review && !wasSaved) {
    forget(key);
  } else {
    remember(key, {
      pseudonym: card.pseudonym,
      contour: card.contour,
      decision,
      category: categoryFor(decision, element),
      note: element.querySelector("input").value,
      decided_at: new Date().toISOString(),
      isSaved: false,
      wasSaved,
    });
  }
  // The same tumour can be in the galleries of several cohorts.
  for (const [otherElement, otherCard] of cardByElement) {
    if (keyOf(otherCard) === key && otherElement.hasChildNodes()) showDecision(otherElement);
  }
  showTally();
}

function showDecision(element) {
  const card = cardByElement.get(element);
  const entry = entryByKey.get(keyOf(card));
  const decision = decisionOf(card);
  element.dataset.decision = decision ?? "";
  for (const button of all("[data-act=accept], [data-act=exclude]", element)) {
    button.setAttribute("aria-pressed", button.dataset.act === decision);
  }
  if (decision === "exclude") element.querySelector("select").value = entry?.category ?? card.category ?? "other";
  if (entry) element.querySelector("input").value = entry.note;
}

// Write a count with its noun: "1 slice", "2 slices".
function counted(count, noun) {
  if (count === 1) return `1 ${noun}`;
  return `${count} ${noun}s`;
}

function showTally() {
  const bar = document.getElementById("decisions");
  const nUnsaved = countUnsaved();
  bar.hidden = entryByKey.size === 0;
  if (nUnsaved > 0) {
    bar.firstChild.textContent = counted(nUnsaved, "unsaved decision");
  } else {
    bar.firstChild.textContent = "Saved. Next: cohortdb ingest decisions.json";
  }
}

function withoutMarks(entry) {
  const exported = { ...entry };
  delete exported.isSaved;
  delete exported.wasSaved;
  return exported;
}

function saveDecisions() {
  const decisions = [...entryByKey.values()].map(withoutMarks);
  const text = JSON.stringify({ format: data.format, decisions }, null, 1);
  download("decisions.json", "application/json", text);
  for (const [key, entry] of entryByKey) remember(key, { ...entry, isSaved: true, wasSaved: true });
  showTally();
}

// Only an identified report has the patient's ID.
function nameOf(card) {
  return card.id ?? card.label;
}

function badgeText(card) {
  if (!card.leftOut) return "Member";
  if (card.isUnknown) return `Unknown: ${card.leftOut}`;
  return `Fails: ${card.leftOut}`;
}

function identityText(card) {
  if (!card.id) return "";
  const details = [card.label, card.structure, card.date, card.path];
  return details.filter(Boolean).join(" · ");
}

function factsText(card) {
  const threeDigits = (value) => Number(value.toPrecision(3));
  const facts = [];
  if (card.lesions) facts.push(`Total of ${card.lesions} lesions, the largest drawn`);
  if (card.diameter) facts.push(`${threeDigits(card.diameter)} mm`);
  if (card.volume) facts.push(`${threeDigits(card.volume)} cm³`);
  if (card.mismatch !== null) facts.push(`mismatch ${(100 * card.mismatch).toFixed(0)}%`);
  if (card.slices !== null) facts.push(counted(card.slices, "slice"));
  return facts.join(" · ");
}

function flagChip(flag) {
  const { meaning, concern } = data.flags[flag];
  const chip = document.createElement("span");
  chip.textContent = flag.replaceAll("_", " ");
  chip.title = meaning;
  chip.className = concern >= SERIOUS_CONCERN ? "serious" : "";
  return chip;
}

// Set an element's text, and repeat it as a tooltip in case it does not fit.
function setText(element, text) {
  element.textContent = text;
  element.title = text;
}

function fillCard(element, template) {
  const card = cardByElement.get(element);
  element.append(template.content.cloneNode(true));
  setText(element.querySelector("h4"), nameOf(card));
  setText(element.querySelector(".identity"), identityText(card));
  setText(element.querySelector(".facts"), factsText(card));

  const badge = element.querySelector(".badge");
  setText(badge, badgeText(card));
  badge.classList.toggle("warning", Boolean(card.leftOut));

  const views = element.querySelector(".views");
  if (card.isDrawn) {
    views.append(...threeViews(data.drawings[card.contour]));
  } else {
    views.append("No outline is stored.");
  }
  element.querySelector("[data-act=rotate]").disabled = !card.isDrawn;
  element.querySelector(".flags").append(...card.flags.map(flagChip));
  showDecision(element);
}

function focusCard(element) {
  if (!element) return;
  const fillNow = fillByGallery.get(element.parentNode);
  element.hidden = false;
  fillNow(element);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

// Go to a tumour's card within one cohort's chapter.
function showCard(chapter, label) {
  const elements = all(".card", chapter);
  focusCard(elements.find((element) => cardByElement.get(element).label === label));
}

// Go to the next card that the filter shows (step 1), or to the previous one (step -1).
function moveFocus(element, step) {
  const shown = all(".card:not([hidden])", element.parentNode);
  focusCard(shown[shown.indexOf(element) + step]);
}

function openViewer(card) {
  const viewer = document.getElementById("viewer");
  const model = viewer.querySelector(".model");
  viewer.querySelector("h4").textContent = nameOf(card);
  showRotatable(model, data.drawings[card.contour]);
  viewer.showModal();
  model.focus();
}

// Carry out an action, which is "rotate" or a decision.
function act(element, action) {
  const card = cardByElement.get(element);
  if (action !== "rotate") {
    decide(element, action);
  } else if (card.isDrawn) {
    openViewer(card);
  }
}

// Give the reason for excluding that a key from 1 to 9 stands for, if there is one.
function reasonFor(key, element) {
  if (!/^[1-9]$/.test(key)) return null;
  return element.querySelector("select").options[Number(key) - 1];
}

function onKey(event) {
  const element = event.target.closest(".card");
  if (!element || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Enter") element.focus();
    return;
  }
  const key = event.key.toLowerCase();
  const step = MOVE_KEYS[key];
  const action = ACTION_KEYS[key];
  const reason = reasonFor(key, element);
  if (step) {
    moveFocus(element, step);
  } else if (action) {
    act(element, action);
    if (action === "accept") moveFocus(element, 1);
  } else if (reason) {
    reason.selected = true;
    decide(element, "exclude");
  } else {
    return;
  }
  event.preventDefault();
}

// A click on a button that is already pressed clears the decision.
function onClick(event) {
  const button = event.target;
  if (!button.dataset.act) return;
  const isPressed = button.getAttribute("aria-pressed") === "true";
  act(button.closest(".card"), isPressed ? "clear" : button.dataset.act);
}

// A new reason or note updates the decision, if there is one.
function onInput(event) {
  const element = event.target.closest(".card");
  const decision = decisionOf(cardByElement.get(element));
  if (decision) decide(element, decision);
}

// Add an empty element for each card. It is filled when it comes near the screen.
function setUpGallery(gallery) {
  for (const card of data.cards[gallery.dataset.cohort]) {
    const element = document.createElement("article");
    element.className = "card";
    element.tabIndex = 0;
    gallery.append(element);
    cardByElement.set(element, card);
    recall(card);
  }

  const section = gallery.parentNode;
  const template = section.querySelector("template");
  const elements = [...gallery.children];
  const fillNow = lazily(elements, (element) => fillCard(element, template));
  fillByGallery.set(gallery, fillNow);
  addEventListener("beforeprint", () => elements.slice(0, PRINTED_CARDS).forEach(fillNow));

  gallery.addEventListener("keydown", onKey);
  gallery.addEventListener("click", onClick);
  gallery.addEventListener("input", onInput);
  section.querySelector(".filter").addEventListener("change", (event) => {
    const isShown = FILTERS[event.target.value];
    for (const element of elements) element.hidden = !isShown(cardByElement.get(element));
  });
}

all(".gallery").forEach(setUpGallery);
document.querySelector("#decisions button").addEventListener("click", saveDecisions);
showTally();
