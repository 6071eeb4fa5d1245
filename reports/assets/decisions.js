// The decisions that were made in this browser. They wait in its storage until a later report shows them as ingested.
//
// A question is whether one outline is right, or which outline is a patient's tumour. A decision on it lists the
// decisions that its maker had seen, so the database can order them without a clock.
// Each decision has its own key in the storage, so that two tabs never overwrite each other.
// It has two marks that are not exported: `savedIn` (the name of a file that has it) and `isClosed` (the database has it).
const STORAGE_PREFIX = `cohortdb:${data.review.database}:`;
const DECISION_PREFIX = `${STORAGE_PREFIX}decision:`;
const UNDECIDED = { decision: null, category: null, isDisputed: false, seen: [], settledBy: [] };
const WITHDRAWALS = ["clear", "clear_choice"];

let storage = browserStorage();
let isKeptInPage = false;
let decisionsByQuestion = new Map();

// Give the browser's storage, or null if that is switched off.
function browserStorage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

function read(key) {
  return JSON.parse(storage?.[key] ?? "null");
}

// If the storage is switched off or full, go on with a copy that lasts as long as the page.
function write(key, value) {
  const text = JSON.stringify(value);
  try {
    storage[key] = text;
  } catch {
    storage = { ...storage, [key]: text };
    isKeptInPage = true;
  }
}

function remove(key) {
  delete storage?.[key];
}

function randomId(nBytes = 8) {
  const bytes = crypto.getRandomValues(new Uint8Array(nBytes));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Without a name, the browser stands for the reviewer.
function browserId() {
  if (!read(`${STORAGE_PREFIX}browser`)) write(`${STORAGE_PREFIX}browser`, randomId());
  return read(`${STORAGE_PREFIX}browser`);
}

function reviewerName() {
  return read(`${STORAGE_PREFIX}reviewer`) ?? "";
}

function setReviewerName(name) {
  write(`${STORAGE_PREFIX}reviewer`, name.trim());
}

function outlineQuestion(card) {
  return `${card.pseudonym}:${card.contour}`;
}

function choiceQuestion(card) {
  return `${card.pseudonym}:choice`;
}

// Give a question's state in the database, when this report was written.
function reported(question) {
  return data.review.questions[question] ?? UNDECIDED;
}

// Read the decisions again, since another tab may have changed them.
function loadDecisions() {
  const keys = Object.keys(storage ?? {}).filter((key) => key.startsWith(DECISION_PREFIX));
  decisionsByQuestion = Map.groupBy(keys.map(read), (decision) => decision.question);
}

function storeDecision(decision) {
  write(DECISION_PREFIX + decision.id, decision);
}

function everyDecision() {
  return [...decisionsByQuestion.values()].flat();
}

// Close the decisions that this report shows as ingested, or as outranked from the shell. Their notes are erased.
function closeKnownDecisions() {
  loadDecisions();
  for (const decision of everyDecision()) {
    const state = reported(decision.question);
    const isOutranked = state.settledBy.some((id) => !decision.seen.includes(id));
    if (!decision.isClosed && (state.seen.includes(decision.id) || isOutranked)) {
      storeDecision({ ...decision, note: "", isClosed: true });
    }
  }
  loadDecisions();
}

function openDecisions() {
  return everyDecision().filter((decision) => !decision.isClosed);
}

function unsavedDecisions() {
  return openDecisions().filter((decision) => !decision.savedIn);
}

// Give the reviewer's newest decision on a question, unless the database has it. Two people can share a browser.
function pendingDecision(question) {
  const name = reviewerName().toLowerCase();
  const isOwn = (decision) => !decision.reviewer || decision.reviewer.toLowerCase() === name;
  const own = (decisionsByQuestion.get(question) ?? []).filter(isOwn);
  const newest = own.find((decision) => !own.some((other) => other.seen.includes(decision.id)));
  return newest?.isClosed ? undefined : newest;
}

// Give the decision to show: the reviewer's own, or else the report's. It is null if there is none.
// Neither side of a dispute is shown as decided, or a reviewer would take the other's decision for their own.
function shownDecision(question) {
  const shown = pendingDecision(question) ?? reported(question);
  if (shown.isDisputed) return null;
  return shown.decision && !WITHDRAWALS.includes(shown.decision) ? shown : null;
}

// Make a decision from its pseudonym, contour, decision, category and note. It takes the place of an unsaved one.
function decideQuestion(question, fields) {
  loadDecisions();
  const seen = new Set(reported(question).seen);
  for (const earlier of decisionsByQuestion.get(question) ?? []) {
    for (const id of earlier.seen) seen.add(id);
    if (earlier.savedIn || earlier.isClosed) {
      seen.add(earlier.id);
    } else {
      remove(DECISION_PREFIX + earlier.id);
    }
  }
  const hasNothingToWithdraw = WITHDRAWALS.includes(fields.decision) && seen.size === 0;
  if (!hasNothingToWithdraw) {
    const made = { id: randomId(), browser: browserId(), seen: [...seen], decided_at: new Date().toISOString() };
    storeDecision({ category: null, note: "", ...fields, ...made, question });
  }
  loadDecisions();
}

// Give a function that puts a question back as it is now.
function undoFor(question, withdrawal) {
  const before = pendingDecision(question);
  return () => {
    loadDecisions();
    const latest = pendingDecision(question);
    if (latest && !latest.savedIn && (!before || before.savedIn)) {
      remove(DECISION_PREFIX + latest.id);
      loadDecisions();
    } else if (before) {
      const { pseudonym, contour, decision, category, note } = before;
      decideQuestion(question, { pseudonym, contour, decision, category, note });
    } else {
      decideQuestion(question, withdrawal);
    }
  };
}

// A reason and a note are kept also while they belong to no decision.
function draftOf(question) {
  return read(`${STORAGE_PREFIX}draft:${question}`) ?? {};
}

function setDraft(question, draft) {
  write(`${STORAGE_PREFIX}draft:${question}`, draft);
}

function dropDraft(question) {
  remove(`${STORAGE_PREFIX}draft:${question}`);
}

// Download every open decision of every tab. Each file has a new name, so that none is taken for an older one.
function saveDecisions() {
  loadDecisions();
  const name = `decisions-${randomId(3)}.json`;
  const saved = openDecisions().map((decision) => ({
    ...decision,
    reviewer: decision.reviewer || reviewerName(),
    savedIn: name,
  }));
  const decisions = saved.map(({ question, savedIn, isClosed, ...exported }) => exported);
  download(name, "application/json", JSON.stringify({ format: data.review.format, decisions }, null, 1));
  saved.forEach(storeDecision);
  loadDecisions();
}

closeKnownDecisions();
