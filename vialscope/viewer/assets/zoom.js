// An image over the whole window: the wheel zooms, a drag pans, and past 1:1 each pixel is a square.

const dialog = document.getElementById("zoom");
const stage = dialog.querySelector(".stage");
const label = (name, text) => (dialog.querySelector(`.${name}`).textContent = text);
const STEP = 1.5;
let frame, width, height, scale, left, top, dragged;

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
  await image.decode();
  [width, height] = [image.naturalWidth, image.naturalHeight];
  frame = Object.assign(document.createElement("div"), { className: "frame" });
  frame.append(image);
  const boxes = link.parentElement.querySelector(":scope > .boxes")?.cloneNode(true);
  boxes?.querySelectorAll("[id]").forEach((box) => box.removeAttribute("id"));
  if (boxes) frame.append(boxes);
  stage.replaceChildren(frame);
  label("what", `${link.dataset.what} · ${width} × ${height}`);
  label("where", "");
  dialog.showModal();
  fit();
}

const actions = {
  in: () => zoom(STEP),
  out: () => zoom(1 / STEP),
  actual: () => zoom(1 / scale),
  fit,
  close: () => dialog.close(),
};
const keys = { "+": "in", "=": "in", "-": "out", 1: "actual", 0: "fit" };

dialog.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || actions[keys[event.key]]?.());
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
    left += event.movementX;
    top += event.movementY;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    place();
  }
  const [x, y] = [(event.clientX - left) / scale, (event.clientY - top) / scale].map(Math.floor);
  label("where", x >= 0 && y >= 0 && x < width && y < height ? `x ${x}, y ${y}` : "");
});
