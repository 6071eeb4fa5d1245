// The review gallery. A card holds the facts about one tumour, and an element shows it.
const PRINTED_CARDS = 12;
const SERIOUS_CONCERN = 2;
const NO_BREAK_SPACE = "\u00a0";

const cardByElement = new Map();
const fillByGallery = new Map(); // for each gallery, the function that fills one of its elements at once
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

// Say what the buttons cannot show: that another reviewer's decision counts too.
function cautionText(card) {
  const state = reported(outlineQuestion(card));
  const pending = pendingDecision(outlineQuestion(card));
  if (state.isDisputed) {
    const reason = (state.category ?? "other").replaceAll("_", " ");
    return `One reviewer accepts this, and one excludes it (${reason}). It is excluded until they agree.`;
  }
  if (reported(choiceQuestion(card)).isDisputed) return "Reviewers chose different outlines, so no choice applies.";
  if (pending && state.decision && pending.decision !== state.decision) {
    return "If the earlier decision was another reviewer's, it still applies.";
  }
  return "";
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
  let category = draft.category;
  if (!category && reported(question).isDisputed) category = reported(question).category;
  if (shown?.decision === "exclude") category = shown.category ?? "other";
  if (category) element.querySelector("select").value = category;
  const note = shown?.note ?? draft.note ?? "";
  const noteInput = element.querySelector("input");
  if (noteInput.value !== note) noteInput.value = note;

  element.querySelector(".caution").textContent = cautionText(card);

  const chosenContour = shownDecision(choiceQuestion(card))?.contour;
  for (const button of all("[data-act=choose]", element)) {
    const isChosen = button.dataset.contour === chosenContour;
    button.setAttribute("aria-pressed", isChosen);
    button.textContent = isChosen ? "Chosen" : "Choose";
    button.parentNode.querySelector(".fails").hidden = !isChosen;
  }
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
  return facts.map((fact) => fact.replaceAll(" ", NO_BREAK_SPACE)).join(" · ");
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
  if (isPlaceUnknown(card, other)) facts.push("position unknown, shown only in the large view");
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
  setTabIndex(element, element.tabIndex);
  showDecision(element);
}

// List the cards that the filter and the search leave.
function shownCards(gallery) {
  return all(".card:not([hidden])", gallery);
}

function setTabIndex(element, tabIndex) {
  for (const control of [element, ...all("a, button, select, input", element)]) control.tabIndex = tabIndex;
}

// Give the one card of a gallery at which Tab stops. The keys J and K reach the others.
function tabStopOf(gallery) {
  return gallery.querySelector('.card[tabindex="0"]');
}

function moveTabStop(element) {
  setTabIndex(tabStopOf(element.parentNode), -1);
  setTabIndex(element, 0);
}

function focusCard(element) {
  if (!element) return;
  const fillNow = fillByGallery.get(element.parentNode);
  element.hidden = false;
  fillNow(element);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

// Add an empty element for each card. It is filled when it comes near the screen.
function setUpGallery(gallery) {
  for (const card of data.cards[gallery.dataset.cohort]) {
    const element = document.createElement("article");
    element.className = "card";
    element.dataset.label = card.label;
    element.tabIndex = gallery.hasChildNodes() ? -1 : 0;
    gallery.append(element);
    cardByElement.set(element, card);
  }
  const elements = [...gallery.children];
  const fillNow = lazily(elements, fillCard);
  fillByGallery.set(gallery, fillNow);
  gallery.addEventListener("focusin", (event) => {
    const element = event.target.closest(".card");
    if (element) moveTabStop(element);
  });
  addEventListener("beforeprint", () => elements.slice(0, PRINTED_CARDS).forEach(fillNow));
}

all(".gallery").forEach(setUpGallery);
