// Saves a verdict without leaving the page.

import { messageIn, refresh, tell } from "./live.js";

const unsaved = document.getElementById("unsaved");
let isSaving = false;

async function save(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => {
    throw new Error("The viewer has stopped.");
  });
  if (response.type !== "opaqueredirect") throw new Error(messageIn(await response.text()));
  form.reset();
  if (form.dataset.next) history.replaceState(null, "", form.dataset.next);
  await refresh();
}

// On a page that moves on to the next answer, the second click of a double click would judge that one.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form.own-verdict button")) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  if (!event.target.matches("form.own-verdict")) return;
  event.preventDefault();
  if (isSaving) return;
  isSaving = true;
  try {
    await save(event.target, event.submitter);
    unsaved.hidden = true;
    tell("Your verdict is saved.", 2);
  } catch (error) {
    // It stays until it is dismissed, or a verdict is saved.
    unsaved.querySelector("span").textContent = `Your verdict was not saved. ${error.message}`;
    unsaved.hidden = false;
  } finally {
    isSaving = false;
  }
});

unsaved.querySelector("button").addEventListener("click", () => (unsaved.hidden = true));
