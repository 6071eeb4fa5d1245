// Finding a card: the filter, the search, links to cards, and keeping the place through a reload.
// A link to a card is an address within the page, so that the browser's Back button returns from it.
const CARD_ADDRESS = /^#card\/([^/]*)\/(.*)$/;
const PLACE_KEY = `cohortdb:place:${location.pathname}`;

const FILTERS = {
  all: () => true,
  members: (card) => !card.leftOut,
  out: (card) => Boolean(card.leftOut),
  flagged: (card) => card.flags.length > 0,
  open: (card) => !decisionOf(card),
  disputed: isDisputed,
};

function controlsOf(gallery) {
  const toolbar = gallery.parentNode.querySelector(".toolbar");
  return {
    filter: toolbar.querySelector(".filter"),
    search: toolbar.querySelector("[type=search]"),
    tally: toolbar.querySelector("output"),
  };
}

function searchedText(card) {
  const flags = card.flags.map((flag) => flag.replaceAll("_", " "));
  return [card.label, card.id, card.structure, badgeText(card), ...flags].join(" ").toLowerCase();
}

function applyFilter(gallery) {
  const { filter, search, tally } = controlsOf(gallery);
  const wanted = search.value.trim().toLowerCase();
  for (const element of gallery.children) {
    const card = cardByElement.get(element);
    element.hidden = !FILTERS[filter.value](card) || !searchedText(card).includes(wanted);
  }
  if (tabStopOf(gallery).hidden && shownCards(gallery).length > 0) moveTabStop(shownCards(gallery)[0]);
  const nShown = shownCards(gallery).length;
  tally.textContent = nShown < gallery.children.length ? `${nShown} of ${gallery.children.length}` : "";
}

function addressOf(gallery, label) {
  return `#card/${encodeURIComponent(gallery.dataset.cohort)}/${encodeURIComponent(label)}`;
}

function cardLink(gallery, label) {
  const link = document.createElement("a");
  link.href = addressOf(gallery, label);
  link.textContent = label;
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // opens in a new tab or window
    event.preventDefault();
    goToCard(link, link.hash);
  });
  return link;
}

// Link to the card on which another patient has the same outline. Give plain text if there is no such card.
function linkToTwin(gallery, pseudonym, contour) {
  const cards = data.cards[gallery.dataset.cohort].filter((card) => card.pseudonym === pseudonym);
  const twin = cards.find((card) => card.contour === contour) ?? cards[0];
  return twin ? cardLink(gallery, twin.label) : pseudonym;
}

// Go from a plot or a link to a card. The address that is left behind names where that was, so that Back returns there.
function goToCard(origin, address) {
  const card = origin.closest(".card");
  const here = card ? addressOf(card.parentNode, card.dataset.label) : `#${origin.closest("section").id}`;
  history.replaceState(null, "", here);
  history.pushState(null, "", address);
  followAddress();
}

// Go from a plot to a tumour's card in the same chapter.
function showCard(plot, label) {
  const gallery = plot.closest(".chapter").querySelector(".gallery");
  if (gallery) goToCard(plot, addressOf(gallery, label));
}

function cardLabelled(gallery, label) {
  return [...gallery.children].find((element) => element.dataset.label === label);
}

function followAddress() {
  const match = location.hash.match(CARD_ADDRESS);
  if (!match) return;
  const [cohort, label] = match.slice(1).map(decodeURIComponent);
  const gallery = all(".gallery").find((one) => one.dataset.cohort === cohort);
  if (gallery) focusCard(cardLabelled(gallery, label));
}

function linkMembers(gallery) {
  const body = gallery.closest(".chapter").querySelector(".table.long tbody");
  for (const cell of all("td:first-child", body)) cell.replaceChildren(cardLink(gallery, cell.textContent));
  shareTabStop(body, "a", ROW_KEYS);
}

// The cards are made by the script, so the browser cannot restore the place among them by itself.
function keepPlace() {
  const galleries = all(".gallery").map((gallery) => {
    const { filter, search } = controlsOf(gallery);
    const top = gallery.getBoundingClientRect().top;
    const firstInView = shownCards(gallery).find((card) => card.getBoundingClientRect().bottom > top);
    const focused = gallery.querySelector(".card:focus-within");
    return { filter: filter.value, search: search.value, first: firstInView?.dataset.label, focused: focused?.dataset.label };
  });
  const folds = all("details").map((fold) => fold.open);
  try {
    sessionStorage.setItem(PLACE_KEY, JSON.stringify({ galleries, folds, scrollY }));
  } catch {
    // storage is switched off
  }
}

function restorePlace(place) {
  for (const [index, fold] of all("details").entries()) fold.open = place.folds?.[index];
  for (const [index, gallery] of all(".gallery").entries()) {
    const kept = place.galleries[index];
    if (!kept) continue;
    const { filter, search } = controlsOf(gallery);
    filter.value = kept.filter;
    search.value = kept.search;
    applyFilter(gallery);
    cardLabelled(gallery, kept.first)?.scrollIntoView({ block: "start" });
    focusCard(cardLabelled(gallery, kept.focused));
  }
  scrollTo(0, place.scrollY);
}

function keptPlace() {
  const isReloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
  try {
    return isReloaded ? JSON.parse(sessionStorage.getItem(PLACE_KEY)) : null;
  } catch {
    return null; // storage is switched off
  }
}

for (const gallery of all(".gallery")) {
  gallery.parentNode.querySelector(".toolbar").addEventListener("input", () => applyFilter(gallery));
  controlsOf(gallery).search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") focusCard(shownCards(gallery)[0]);
  });
  linkMembers(gallery);
}
addEventListener("hashchange", followAddress);
addEventListener("pagehide", keepPlace);

const placeBeforeReload = keptPlace();
if (placeBeforeReload) {
  restorePlace(placeBeforeReload);
} else {
  followAddress();
}
