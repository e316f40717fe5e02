// An image over the whole window: the wheel zooms, a drag pans, and past 1:1 each pixel is a square.

import { tell } from "./live.js";

const dialog = document.getElementById("zoom");
const stage = dialog.querySelector(".stage");
const label = (name, text) => (dialog.querySelector(`.${name}`).textContent = text);
const STEP = 1.5;
const PAN = 120;
let frame, width, height, scale, left, top, dragged, group, shown;

function place() {
  const size = { width: `${width * scale}px`, height: `${height * scale}px` };
  Object.assign(frame.style, size, { left: `${left}px`, top: `${top}px` });
  frame.classList.toggle("enlarged", scale > 1);
  label("scale", `${Math.round(scale * 100)}%`);
}

const fitting = () => Math.min((stage.clientWidth - 32) / width, (stage.clientHeight - 32) / height, 16);

function fit() {
  scale = fitting();
  left = (stage.clientWidth - width * scale) / 2;
  top = (stage.clientHeight - height * scale) / 2;
  place();
}

function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const wanted = Math.min(64, Math.max(Math.min(1, fitting()) / 2, scale * factor));
  left = x - ((x - left) * wanted) / scale;
  top = y - ((y - top) * wanted) / scale;
  scale = wanted;
  place();
}

export async function openZoom(link) {
  const image = Object.assign(new Image(), { src: link.href, draggable: false, alt: link.dataset.what });
  group = [...document.querySelectorAll("a.zoomable")].filter((each) => each.dataset.group === link.dataset.group);
  const wanted = (shown = group.indexOf(link));
  try {
    await image.decode();
  } catch {
    dialog.close();
    return tell("The image can't be shown: its file is missing or damaged.", 5);
  }
  if (shown !== wanted) return;
  [width, height] = [image.naturalWidth, image.naturalHeight];
  frame = Object.assign(document.createElement("div"), { className: "frame" });
  frame.append(image);
  const boxes = link.parentElement.querySelector(":scope > .boxes")?.cloneNode(true);
  boxes?.querySelectorAll("[id]").forEach((box) => box.removeAttribute("id"));
  if (boxes) frame.append(boxes);
  stage.replaceChildren(frame);
  label("what", `${link.dataset.what} · ${width} × ${height}`);
  label("where", "");
  label("place", `${shown + 1} of ${group.length}`);
  dialog.querySelector(".others").hidden = group.length < 2;
  if (!dialog.open) dialog.showModal();
  fit();
}

function pan(x, y) {
  left += x;
  top += y;
  place();
}

const showAnother = (by) => openZoom(group.at((shown + by) % group.length));

const actions = {
  previous: () => showAnother(-1),
  next: () => showAnother(1),
  in: () => zoom(STEP),
  out: () => zoom(1 / STEP),
  actual: () => zoom(1 / scale),
  fit,
  close: () => dialog.close(),
};
const keys = { "+": "in", "=": "in", "-": "out", 1: "actual", 0: "fit", ArrowLeft: "previous", ArrowRight: "next" };
const pans = { ArrowLeft: [PAN, 0], ArrowRight: [-PAN, 0], ArrowUp: [0, PAN], ArrowDown: [0, -PAN] };

dialog.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.shiftKey && event.key in pans) pan(...pans[event.key]);
  else actions[keys[event.key]]?.();
});
dialog.addEventListener("click", ({ target }) => {
  actions[target.dataset.zoom]?.();
  if (target.closest("a") || (target === stage && dragged < 4)) dialog.close();
});
stage.addEventListener("pointerdown", () => (dragged = 0));
stage.addEventListener("dblclick", (event) => zoom(2, event.clientX, event.clientY));
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), event.clientX, event.clientY);
});
stage.addEventListener("pointermove", (event) => {
  if (event.buttons & 1) {
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    pan(event.movementX, event.movementY);
  }
  const [x, y] = [(event.clientX - left) / scale, (event.clientY - top) / scale].map(Math.floor);
  label("where", x >= 0 && y >= 0 && x < width && y < height ? `x ${x}, y ${y}` : "");
});
