// Keys, filters, verdicts, and the links between boxes and steps. Every page also works without them.

import { keepCurrent, parse, refresh, tell } from "./live.js";
import { openZoom } from "./zoom.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function moveFocus(by) {
  const stops = all("[data-stop]");
  const at = stops.indexOf(document.activeElement);
  stops[at < 0 ? 0 : at + by]?.focus();
}

function moveToStep(by) {
  const steps = all(".step[id^=step-]");
  const at = steps.indexOf(document.querySelector(":target")?.closest(".step"));
  const step = steps[at < 0 ? 0 : at + by];
  if (step) location.replace(`#${step.id}`);
}

const MOVES = { j: () => moveFocus(1), k: () => moveFocus(-1), n: () => moveToStep(1), p: () => moveToStep(-1) };

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = all("[data-key]").find((each) => each.dataset.key === event.key);
  if (!control) return MOVES[event.key]?.();
  event.preventDefault();
  if (control.matches("a")) control.click();
  else control.focus();
});

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const picture = event.target.closest("a.zoomable");
  if (picture) {
    event.preventDefault();
    openZoom(picture).catch(() => tell("The image can't be shown: its file is missing or damaged.", 5));
  }
  const command = event.target.closest("[data-copy]");
  if (command) navigator.clipboard.writeText(command.textContent).then(() => tell("Copied.", 1.5));
});

function light({ target }) {
  const number = target.closest?.("[data-look]")?.dataset.look;
  for (const each of all("[data-look]")) each.classList.toggle("lit", each.dataset.look === number);
}
document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  refresh();
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(filter, target.matches("input") ? 150 : 0, target.form);
});

async function giveVerdict(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(form.action, { method: "POST", body, redirect: "manual" });
  if (response.type !== "opaqueredirect") {
    const reply = parse(await response.text());
    throw new Error((reply.getElementById("message") ?? reply.body).textContent);
  }
  form.reset();
  await refresh();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "filters") return filter(event.target);
  giveVerdict(event.target, event.submitter).then(
    () => tell("Your verdict is saved.", 2),
    (error) => tell(`Your verdict was not saved. ${error.message}`, 15),
  );
});

keepCurrent();
