// The grid's search and menus, which apply as they change.

import { focusRow } from "./keys.js";
import { refresh } from "./live.js";

let typing;

async function apply(form) {
  clearTimeout(typing);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  const address = location.pathname + (query && `?${query}`);
  history.replaceState(null, "", address);
  await refresh();
  document.getElementById("grid")?.scrollTo({ top: 0 });
  scrollTo({ top: 0 });
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(apply, target.matches("input") ? 150 : 0, target.form);
});

document.addEventListener("keydown", async (event) => {
  const field = event.target;
  if (field.id !== "search" || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Escape") field.value = "";
  field.blur();
  await apply(field.form);
  if (event.key === "Enter" && document.activeElement === document.body) focusRow(0);
});
