// Starts the page's scripts, and handles what the pointer does. Every page also works without them.

import "./filters.js";
import "./find.js";
import "./keys.js";
import "./verdicts.js";
import { keepCurrent, tell } from "./live.js";
import { openZoom } from "./zoom.js";

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const image = event.target.closest("a.zoomable");
  if (image) {
    event.preventDefault();
    openZoom(image);
  }
  const command = event.target.closest("[data-copy]");
  if (command) navigator.clipboard.writeText(command.textContent).then(() => tell("Copied.", 1.5));
  if (event.target.closest("#show-keys")) document.getElementById("keys").showModal();
});

// Things with the same `data-highlight`, such as a box and its step, light up together.
function highlight({ target }) {
  const name = target.closest?.("[data-highlight]")?.dataset.highlight;
  for (const each of document.querySelectorAll("[data-highlight]")) {
    each.classList.toggle("lit", each.dataset.highlight === name);
  }
}
document.addEventListener("pointerover", highlight);
document.addEventListener("focusin", highlight);

keepCurrent();
