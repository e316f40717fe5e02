// The keyboard. A control with `data-key` is used by that key; templates/keys.html lists them all.

import { openZoom } from "./zoom.js";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// The top of what can be read, under the bar and the grid's heading.
const topEdge = () =>
  Math.max(0, ...all("#bar, .grid thead").map((each) => each.getBoundingClientRect().bottom));

function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > topEdge() + 24 && top < innerHeight;
}

// Counts from `current` while that is in sight, and otherwise from where the page has been scrolled to.
function nextTo(current, items, by) {
  const ahead = by > 0 ? items : items.toReversed();
  if (current && isInSight(current)) {
    const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    return ahead.find((each) => current.compareDocumentPosition(each) & side);
  }
  const edge = topEdge() - 1;
  return ahead.find((each) => (each.getBoundingClientRect().top - edge) * by > 0);
}

const rows = () => all("[data-stop]").map((stop) => stop.closest("tr"));
const stopsIn = (row) => all("[data-stop], a.mark", row);

export function focusRow(index, column = 0) {
  const row = rows().at(index);
  const stops = row ? stopsIn(row) : [];
  stops[Math.min(column, stops.length - 1)]?.focus();
}

function moveDown(by) {
  const current = document.activeElement.closest("tbody tr");
  const row = nextTo(current, rows(), by);
  const column = current ? Math.max(0, stopsIn(current).indexOf(document.activeElement)) : 0;
  if (row) return focusRow(rows().indexOf(row), column);
  const otherPage = document.querySelector(`#pager a[rel=${by > 0 ? "next" : "prev"}][href]`);
  if (current && otherPage) location.assign(`${otherPage.href}#${by > 0 ? "first-row" : "last-row"}`);
}

function moveAcross(by) {
  const row = document.activeElement.closest(".grid tbody tr");
  const stops = row ? stopsIn(row) : all(".card .attempt");
  stops[stops.indexOf(document.activeElement) + by]?.focus();
  return stops.length > 0;
}

const currentStep = () => (document.querySelector(":target") ?? document.body).closest(".step, .turn, #outcome");

function moveTo(steps, by) {
  const step = nextTo(currentStep(), steps, by);
  if (step) location.replace(`#${step.id}`);
}

const moveToStep = (by) =>
  moveTo(all(".step[id^=step-], .turn:not(details:not([open]) *)"), by);
const moveToEntry = (kind, by) =>
  moveTo(all(`#outline [data-kind=${kind}]`).map((entry) => document.querySelector(entry.hash)), by);

function stepInSight() {
  const step = currentStep();
  return step && isInSight(step) ? step : all(".step, .turn").find(isInSight);
}

function toggleFolds() {
  const folds = all(".text details", stepInSight() ?? document);
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
}

function zoomIn() {
  const near = document.activeElement.closest(".card") ?? currentStep();
  const own = near && isInSight(near) && near.querySelector("a.zoomable");
  const image = own || document.querySelector(".original a.zoomable");
  if (image) openZoom(image);
}

// One that returns false leaves the key to the browser.
const ACTIONS = {
  j: () => moveDown(1),
  k: () => moveDown(-1),
  ArrowRight: () => moveAcross(1),
  ArrowLeft: () => moveAcross(-1),
  n: () => moveToStep(1),
  p: () => moveToStep(-1),
  o: toggleFolds,
  z: zoomIn,
};

function act(event) {
  const jump = all("[data-jump-key]").find((each) => each.dataset.jumpKey === event.key.toLowerCase());
  if (jump) return moveToEntry(jump.dataset.jump, event.shiftKey ? -1 : 1);
  const control = all("[data-key]").find((each) => each.dataset.key === event.key);
  if (!control) return event.key in ACTIONS && ACTIONS[event.key]();
  if (!control.matches("a, button")) control.focus();
  else if (!(event.repeat && control.form)) control.click(); // a key that is held down gives one verdict
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const field = event.target.closest("input, textarea, select");
  if (field && event.key === "Escape") field.blur();
  // A menu keeps the focus after a choice. It needs its arrows, and can do without letters.
  if (field && (!field.matches("select") || event.key.length > 1)) return;
  if (act(event) !== false) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const kind = event.target.closest("[data-jump]")?.dataset.jump;
  if (kind) moveToEntry(kind, event.shiftKey ? -1 : 1);
});

function followAnchor() {
  if (location.hash === "#first-row") focusRow(0);
  if (location.hash === "#last-row") focusRow(-1);
  const target = document.querySelector(":target");
  if (target?.closest("tr")) {
    target.focus();
    target.scrollIntoView({ block: "center" });
  }
  const step = currentStep();
  for (const entry of all("#outline a")) entry.classList.toggle("current", entry.hash === `#${step?.id}`);
  const [outline, entry] = ["#outline ol", "#outline .current"].map((each) => document.querySelector(each));
  if (entry) outline.scrollTop = entry.offsetTop - outline.clientHeight / 2;
}
addEventListener("hashchange", followAnchor);
followAnchor();
