// The review gallery. A card holds the facts about one tumour, and an element shows it.
const PRINTED_CARDS = 12;
const SERIOUS_CONCERN = 2;

const MOVE_KEYS = { j: 1, arrowright: 1, k: -1, arrowleft: -1 };
const ACTION_KEYS = { a: "accept", x: "exclude", u: "undo", r: "view" };

const cardByElement = new Map();
const fillByGallery = new Map(); // for each gallery, the function that fills one of its elements at once
const decisionBar = document.getElementById("decisions");
const reviewerInput = decisionBar.querySelector("input");

// The key A moves on to the next card. Until anything else is done, U takes back that acceptance.
let lastAcceptance = null;

// Write a count with its noun: "1 slice", "2 slices".
function counted(count, noun) {
  if (count === 1) return `1 ${noun}`;
  return `${count} ${noun}s`;
}

// Give "accept", "exclude" or null.
function decisionOf(card) {
  return shownDecision(outlineQuestion(card))?.decision ?? null;
}

function isDisputed(card) {
  return reported(outlineQuestion(card)).isDisputed || reported(choiceQuestion(card)).isDisputed;
}

function categoryFor(decision, element) {
  if (decision === "exclude") return element.querySelector("select").value;
  if (decision === "accept") return "checked";
  return null;
}

function decide(element, decision) {
  const card = cardByElement.get(element);
  const question = outlineQuestion(card);
  const category = categoryFor(decision, element);
  const note = element.querySelector("input").value;
  decideQuestion(question, { pseudonym: card.pseudonym, contour: card.contour, decision, category, note });
  if (decision === "clear") {
    keepDraft(element);
  } else {
    dropDraft(question);
  }
  showDecisions();
}

function keepDraft(element) {
  const draft = { category: element.querySelector("select").value, note: element.querySelector("input").value };
  setDraft(outlineQuestion(cardByElement.get(element)), draft);
}

// Make another outline the patient's tumour, or take that back.
function choose(element, contour, isChosen) {
  const card = cardByElement.get(element);
  const decision = isChosen ? "clear_choice" : "choose";
  decideQuestion(choiceQuestion(card), { pseudonym: card.pseudonym, contour, decision });
  showDecisions();
}

function showDecision(element) {
  const card = cardByElement.get(element);
  const question = outlineQuestion(card);
  const shown = shownDecision(question);
  element.dataset.decision = shown?.decision ?? "";
  for (const button of all("[data-act=accept], [data-act=exclude]", element)) {
    button.setAttribute("aria-pressed", button.dataset.act === shown?.decision);
  }

  const draft = draftOf(question);
  const category = shown?.decision === "exclude" ? (shown.category ?? "other") : draft.category;
  if (category) element.querySelector("select").value = category;
  const note = shown?.note ?? draft.note ?? "";
  const noteInput = element.querySelector("input");
  if (noteInput.value !== note) noteInput.value = note;

  const chosenContour = shownDecision(choiceQuestion(card))?.contour;
  for (const button of all("[data-act=choose]", element)) {
    const isChosen = button.dataset.contour === chosenContour;
    button.setAttribute("aria-pressed", isChosen);
    button.textContent = isChosen ? "Chosen" : "Choose";
    button.parentNode.querySelector(".fails").hidden = !isChosen;
  }
}

// Show the decisions on every card that is filled, and in the bar. One tumour can be in several galleries.
function showDecisions() {
  for (const element of cardByElement.keys()) {
    if (element.hasChildNodes()) showDecision(element);
  }
  const pseudonyms = new Set([...cardByElement.values()].map((card) => card.pseudonym));
  const nUnsaved = unsavedDecisions().length;
  const waiting = openDecisions().find((decision) => pseudonyms.has(decision.pseudonym));
  const message = decisionBar.querySelector("span");
  decisionBar.hidden = nUnsaved === 0 && !waiting;
  if (nUnsaved > 0) {
    message.textContent = counted(nUnsaved, "unsaved decision");
  } else if (waiting) {
    message.textContent = `Saved. Next: cohortdb ingest ${waiting.savedIn}`;
  }
  if (document.activeElement !== reviewerInput) reviewerInput.value = reviewerName();
}

// Only an identified report has the patient's ID.
function nameOf(card) {
  return card.id ?? card.label;
}

function badgeText(card) {
  if (isDisputed(card)) return "Disputed";
  if (card.review === "exclude") return "Excluded";
  if (!card.leftOut) return "Member";
  if (card.isUnknown) return `Unknown: ${card.leftOut}`;
  return `Fails: ${card.leftOut}`;
}

function identityText(card) {
  if (!card.id) return "";
  const details = [card.label, card.structure, card.date, card.path];
  return details.filter(Boolean).join(" · ");
}

function sizeFacts(tumour) {
  const threeDigits = (value) => Number(value.toPrecision(3));
  const facts = [];
  if (tumour.diameter) facts.push(`${threeDigits(tumour.diameter)} mm`);
  if (tumour.volume) facts.push(`${threeDigits(tumour.volume)} cm³`);
  return facts;
}

function factsText(card) {
  const facts = sizeFacts(card);
  if (card.lesions) facts.unshift(`Total of ${card.lesions} lesions`);
  if (card.mismatch !== null) facts.push(`mismatch ${(100 * card.mismatch).toFixed(0)}%`);
  if (card.slices !== null) facts.push(counted(card.slices, "slice"));
  return facts.join(" · ");
}

function flagChip(flag, card, gallery) {
  const { meaning, concern } = data.flags[flag];
  const chip = document.createElement("span");
  chip.textContent = flag.replaceAll("_", " ");
  chip.title = meaning;
  chip.className = concern >= SERIOUS_CONCERN ? "serious" : "";
  if (flag === "same_gtv_in_other_patient") {
    for (const pseudonym of card.sameAs ?? []) chip.append(" ", linkToTwin(gallery, pseudonym, card.contour));
  }
  return chip;
}

// Make the line of another lesion or rival outline of the card's scan.
function otherLine(card, index, template) {
  const other = card.others[index];
  const line = template.content.firstElementChild.cloneNode(true);
  const name = other.isRival ? `${other.name} (rival outline)` : other.name;
  const facts = [name, ...sizeFacts(other)];
  if (isPlaceUnknown(card, other)) facts.push("place unknown, so only in the large view");
  line.querySelector(".name").append(swatchOf(index), facts.join(" · "));
  line.style.setProperty("--colour", colourOf(index));
  line.querySelector(".fails").textContent = other.fails ? `With this choice it still fails: ${other.fails}` : "";
  const button = line.querySelector("button");
  button.dataset.contour = other.contour;
  button.hidden = other.canChoose === false;
  return line;
}

// Set an element's text, and repeat it as a tooltip in case it does not fit.
function setText(element, text) {
  element.textContent = text;
  element.title = text;
}

function fillCard(element) {
  const card = cardByElement.get(element);
  const gallery = element.parentNode;
  const [cardTemplate, otherTemplate] = all(":scope > template", gallery.parentNode);
  element.append(cardTemplate.content.cloneNode(true));
  setText(element.querySelector("h4"), nameOf(card));
  setText(element.querySelector(".identity"), identityText(card));
  setText(element.querySelector(".facts"), factsText(card));

  const badge = element.querySelector(".badge");
  setText(badge, badgeText(card));
  badge.classList.toggle("warning", Boolean(card.leftOut) || isDisputed(card));

  const views = element.querySelector(".views");
  if (card.isDrawn) {
    views.append(...threeViews(card));
  } else {
    views.append("No outline is stored.");
  }
  element.querySelector("[data-act=view]").disabled = !card.isDrawn;
  element.querySelector(".flags").append(...card.flags.map((flag) => flagChip(flag, card, gallery)));
  const others = card.others ?? [];
  element.querySelector(".others").append(...others.map((_, index) => otherLine(card, index, otherTemplate)));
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

// Go to the next card that the filter shows (step 1), or to the previous one (step -1).
function moveFocus(element, step) {
  const shown = all(".card:not([hidden])", element.parentNode);
  focusCard(shown[shown.indexOf(element) + step] ?? element);
}

function acceptAndGoOn(element) {
  const card = cardByElement.get(element);
  const withdrawal = { pseudonym: card.pseudonym, contour: card.contour, decision: "clear" };
  const undo = undoFor(outlineQuestion(card), withdrawal);
  decide(element, "accept");
  moveFocus(element, 1);
  lastAcceptance = { element, undo };
}

function actOnKey(element, action, acceptance) {
  const card = cardByElement.get(element);
  if (action === "accept") {
    acceptAndGoOn(element);
  } else if (action === "exclude") {
    decide(element, action);
  } else if (action === "undo" && acceptance) {
    acceptance.undo();
    showDecisions();
    focusCard(acceptance.element);
  } else if (action === "undo" && decisionOf(card)) {
    decide(element, "clear");
  } else if (action === "view" && card.isDrawn) {
    openViewer(card);
  }
}

// Give the reason for excluding that a key from 1 to 9 stands for, if there is one.
function reasonFor(key, element) {
  if (!/^[1-9]$/.test(key)) return null;
  return element.querySelector("select").options[Number(key) - 1];
}

// The keys also work while the list of reasons has the focus, where they would otherwise pick a reason by its letter.
function onKey(event) {
  const element = event.target.closest(".card");
  if (!element || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Enter") element.focus();
    return;
  }
  const key = event.key.toLowerCase();
  const step = MOVE_KEYS[key];
  const action = ACTION_KEYS[key];
  const reason = reasonFor(key, element);
  if (!step && !action && !reason) return;
  event.preventDefault();
  if (event.repeat && !step) return; // a held key makes one decision

  const acceptance = lastAcceptance;
  lastAcceptance = null;
  if (step) {
    moveFocus(element, step);
  } else if (action) {
    actOnKey(element, action, acceptance);
  } else {
    reason.selected = true;
    decide(element, "exclude");
  }
}

// A click on a button that is already pressed takes the decision back. The second half of a double click does not.
function onClick(event) {
  lastAcceptance = null;
  const button = event.target;
  const action = button.dataset.act;
  if (!action || event.detail > 1) return;
  const element = button.closest(".card");
  const isPressed = button.getAttribute("aria-pressed") === "true";
  if (action === "view") {
    openViewer(cardByElement.get(element));
  } else if (action === "choose") {
    choose(element, button.dataset.contour, isPressed);
  } else {
    decide(element, isPressed ? "clear" : action);
  }
}

// A new note changes the card's decision, and a new reason changes its exclusion. Otherwise they wait for one.
function onInput(event) {
  lastAcceptance = null;
  const element = event.target.closest(".card");
  const decision = decisionOf(cardByElement.get(element));
  if (decision === "exclude" || (decision && event.target.matches("input"))) {
    decide(element, decision);
  } else {
    keepDraft(element);
  }
}

// Add an empty element for each card. It is filled when it comes near the screen.
function setUpGallery(gallery) {
  for (const card of data.cards[gallery.dataset.cohort]) {
    const element = document.createElement("article");
    element.className = "card";
    element.dataset.label = card.label;
    element.tabIndex = 0;
    gallery.append(element);
    cardByElement.set(element, card);
  }
  const elements = [...gallery.children];
  const fillNow = lazily(elements, fillCard);
  fillByGallery.set(gallery, fillNow);
  addEventListener("beforeprint", () => elements.slice(0, PRINTED_CARDS).forEach(fillNow));

  gallery.addEventListener("keydown", onKey);
  gallery.addEventListener("click", onClick);
  gallery.addEventListener("input", onInput);
}

all(".gallery").forEach(setUpGallery);
showDecisions();

decisionBar.querySelector("button").addEventListener("click", (event) => {
  if (event.detail > 1) return;
  saveDecisions();
  showDecisions();
});
reviewerInput.addEventListener("input", () => setReviewerName(reviewerInput.value));
reviewerInput.addEventListener("change", showDecisions);
addEventListener("storage", () => {
  loadDecisions();
  showDecisions();
});
