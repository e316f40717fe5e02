// Keeps the page current by changing only what differs, so scroll, focus, typing and open folds survive.

// The cookie has the token by now, so an address that is copied from here gives nothing away.
const opened = new URL(location);
if (opened.searchParams.has("token")) {
  opened.searchParams.delete("token");
  history.replaceState(null, "", opened);
}

const page = () => document.getElementById("page");
const notice = document.getElementById("notice");
const OFFLINE = "The viewer has stopped, so this page no longer updates.";
const SET_BY_SCRIPTS = ["lit", "current"];
const here = () => location.pathname + location.search;
let shownAddress = here();
let latestRequest = 0;
let requestsOpen = 0;
let noticeTimer;

export function tell(message, seconds) {
  clearTimeout(noticeTimer);
  notice.textContent = message;
  notice.hidden = !message;
  if (seconds) noticeTimer = setTimeout(() => tell(""), seconds * 1000);
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function messageIn(html) {
  const reply = parse(html);
  return (reply.getElementById("message") ?? reply.body).textContent;
}

const isSame = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of SET_BY_SCRIPTS) if (old.classList.contains(name)) fresh.classList.add(name);
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const withId = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  const drop = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const child of [...fresh.childNodes]) {
    // Nodes are never moved, since that would cost them their focus and scroll.
    if (withId.get(child.id)?.parentNode === old) while (next && next.id !== child.id) drop();
    if (next && isSame(next, child)) {
      patch(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(document.importNode(child, true), next);
    }
  }
  while (next) drop();
}

// A row that has moved is made again, so its focus is given back by its id.
function show(fresh) {
  const focused = document.activeElement;
  patch(page(), fresh);
  if (!focused.isConnected && focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

export async function refresh() {
  const request = ++latestRequest;
  const address = here();
  const headers = address === shownAddress ? { "If-None-Match": page().dataset.tag } : {};
  requestsOpen++;
  try {
    const response = await fetch(address, { headers, cache: "no-store" });
    const html = await response.text();
    if (request !== latestRequest) return;
    if (response.status === 304 || response.ok) {
      if (notice.dataset.stale) tell("");
      delete notice.dataset.stale;
      shownAddress = address;
      if (response.ok) show(parse(html).getElementById("page"));
    } else if (page().dataset.tag) {
      stale(`This page no longer updates. ${messageIn(html)}`);
    }
  } catch {
    stale(OFFLINE);
  } finally {
    requestsOpen--;
  }
}

function stale(message) {
  notice.dataset.stale = "yes";
  tell(message);
}

export async function keepCurrent() {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, "waiting" in page().dataset ? 400 : 1000));
    if (!document.hidden && !requestsOpen) await refresh();
  }
}
