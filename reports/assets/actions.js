// What a reviewer does: the keys and buttons of the cards, and the bar that saves the decisions.
const MOVE_KEYS = { j: 1, arrowright: 1, k: -1, arrowleft: -1 };
const ACTION_KEYS = { a: "accept", x: "exclude", u: "undo", r: "view" };

const decisionBar = document.getElementById("decisions");
const reviewerInput = decisionBar.querySelector("input");

// The key A moves on to the next card. Until anything else is done, U takes back that acceptance.
let lastAcceptance = null;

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

// Show the decisions on every card that is filled, and in the bar. One tumour can be in several galleries.
function showDecisions() {
  for (const element of cardByElement.keys()) {
    if (element.hasChildNodes()) showDecision(element);
  }
  const message = barMessage();
  decisionBar.hidden = !message;
  decisionBar.querySelector("span").textContent = message;
  if (document.activeElement !== reviewerInput) reviewerInput.value = reviewerName();
}

function barMessage() {
  const nUnsaved = unsavedDecisions().length;
  if (nUnsaved > 0) {
    const tally = counted(nUnsaved, "unsaved decision");
    return isKeptInPage ? `${tally}. Save before you close this page.` : tally;
  }
  const pseudonyms = new Set([...cardByElement.values()].map((card) => card.pseudonym));
  const waiting = openDecisions().find((decision) => pseudonyms.has(decision.pseudonym));
  return waiting ? `Saved. Next: cohortdb ingest ${waiting.savedIn}` : "";
}

// Go to the next card that the filter shows (step 1), or to the previous one (step -1).
function moveFocus(element, step) {
  const shown = shownCards(element.parentNode);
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
    keepDraft(acceptance.element);
    showDecisions();
    focusCard(acceptance.element);
  } else if (action === "undo" && (decisionOf(card) || reported(outlineQuestion(card)).isDisputed)) {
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

// Enter, when it is held, would click a button again and again.
function ignoreHeldEnter(event) {
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

for (const gallery of all(".gallery")) {
  gallery.addEventListener("keydown", ignoreHeldEnter);
  gallery.addEventListener("keydown", onKey);
  gallery.addEventListener("click", onClick);
  gallery.addEventListener("input", onInput);
}
decisionBar.addEventListener("keydown", ignoreHeldEnter);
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
addEventListener("beforeunload", (event) => {
  if (isKeptInPage && unsavedDecisions().length > 0) event.preventDefault();
});
showDecisions();
