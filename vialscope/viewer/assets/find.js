// The search's menus apply as they change, and a step that was found opens with its match in sight.

document.addEventListener("change", ({ target }) => {
  if (target.form?.id === "find" && target.matches("select")) {
    sessionStorage.setItem("menu", target.id);
    target.form.requestSubmit();
  }
});
document.getElementById(sessionStorage.getItem("menu"))?.focus();
sessionStorage.removeItem("menu");

const match = new URLSearchParams(location.search).get("match")?.trim().split("\n")[0].toLowerCase();
const step = match && document.getElementById(location.hash.slice(1));
const ranges = [];
for (const text of step ? step.querySelectorAll("pre") : []) {
  const start = text.firstChild?.nodeValue?.toLowerCase().indexOf(match) ?? -1;
  if (start < 0 || start + match.length > text.firstChild.length) continue;
  text.closest("details")?.setAttribute("open", "");
  const range = new Range();
  range.setStart(text.firstChild, start);
  range.setEnd(text.firstChild, start + match.length);
  ranges.push(range);
}
if (ranges.length) {
  // A highlight changes no element, so a live update leaves it alone.
  CSS.highlights?.set("match", new Highlight(...ranges));
  const showMatch = () => {
    const below = ranges[0].getBoundingClientRect().bottom - 0.7 * innerHeight;
    if (below > 0) scrollBy(0, below);
  };
  addEventListener("load", () => requestAnimationFrame(showMatch));
}
