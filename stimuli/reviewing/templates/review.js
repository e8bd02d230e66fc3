"use strict";

const element = (id) => document.getElementById(id);
const DOT_RINGS = [[8, "#ff0000"], [5, "#ffffff"]];

let view = null;
let photograph = null;
let outlines = null;
let showOutlines = true;
let busy = false;

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The review has stopped. Run twodot review again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function picture(address) {
  const blob = await (await ask(address)).blob();
  return createImageBitmap(blob, { colorSpaceConversion: "none" });
}

// Keys wait until the next image is on the screen, so that none is judged unseen.
async function act(action, details = {}) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  let problem = "";
  try {
    const body = JSON.stringify({ action, index: view?.index, revision: view?.revision, ...details });
    view = await (await ask("act", { method: "POST", body })).json();
    if (action !== "finish") {
      photograph = outlines = null;
      [photograph, outlines] = await Promise.all(
        ["photograph", "outlines"].map((kind) => picture(`${kind}/${view.index}`)));
    }
  } catch (error) {
    problem = error.message;
  }
  if (view) render();
  element("message").textContent = problem || advice(action);
  document.body.ariaBusy = busy = false;
}

function advice(action) {
  if (view.finished) {
    const next = action === "finish" ? "You can close this tab." : "U opens the review again.";
    return `Finished, with ${view.finished[0]} practice and ${view.finished[1]} main images. ${next}`;
  }
  if (view.accepted + view.rejected === view.total) return "Every image is decided. F finishes.";
  return view.accepted >= view.wanted ? "Enough images are accepted. F finishes." : "";
}

function render() {
  const { verdict } = view;
  element("set").textContent = view.set;
  element("labels").textContent = view.labels.join(" ");
  element("position").textContent = `Image ${view.image} (${view.index + 1} of ${view.total})`;
  element("verdict").className = verdict?.action ?? "";
  element("verdict").textContent =
    !verdict ? "Undecided" : verdict.action === "accept" ? "Accepted" : `Rejected: ${verdict.reason}`;
  element("progress").max = Math.min(view.wanted, view.total - view.rejected) || 1;
  element("progress").value = view.accepted;
  element("counts").textContent =
    `${view.accepted} accepted (${view.wanted} wanted), ${view.rejected} rejected`;
  element("masks").ariaPressed = showOutlines;
  element("panels").replaceChildren(...view.trials.map(panel));
}

function panel({ condition, objects, dots }) {
  const figure = element("panel").content.cloneNode(true);
  const names = objects.every(Boolean) ? `: ${objects.join(" → ")}` : "";
  figure.querySelector("figcaption").textContent = condition + names;
  const canvas = figure.querySelector("canvas");
  [canvas.width, canvas.height] = view.size;
  canvas.ariaLabel = `The ${condition} trial`;
  const pen = canvas.getContext("2d");
  if (photograph) pen.drawImage(photograph, 0, 0);
  if (outlines && showOutlines) pen.drawImage(outlines, 0, 0);
  for (const [x, y] of dots) {
    for (const [radius, color] of DOT_RINGS) {
      pen.beginPath();
      pen.arc(x + 0.5, y + 0.5, radius, 0, 2 * Math.PI);
      pen.fillStyle = color;
      pen.fill();
    }
  }
  return figure;
}

const fields = (id) => element(id).querySelector("form").elements;

const KEYS = {
  a: () => act("accept"),
  d: () => act("redraw"),
  c: () => act("recenter"),
  u: () => act("undo"),
  arrowleft: () => act("show", { index: view.index - 1 }),
  arrowright: () => act("show", { index: view.index + 1 }),
  m() {
    showOutlines = !showOutlines;
    render();
  },
  r() {
    fields("reject").reason.value = "";
    element("reject").showModal();
  },
  f() {
    [fields("finish").practice.value, fields("finish").main.value] = view.suggested;
    element("available").textContent =
      `${view.accepted} images are accepted. Those that balance best become the main images.`;
    element("finish").showModal();
  },
};

for (const button of document.querySelectorAll("[data-key]")) {
  const { key, reason } = button.dataset;
  if (reason) KEYS[key] = () => act("reject", { reason });
  button.addEventListener("click", () => {
    button.blur(); // or Space and Enter would press it again
    if (view && !busy) KEYS[key]();
  });
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const held = event.repeat && !key.startsWith("arrow");
  if (!view || busy || held || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]") || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
});

element("reject").addEventListener("submit", () => {
  act("reject", { reason: fields("reject").reason.value });
});
element("finish").addEventListener("submit", () => {
  const { practice, main } = fields("finish");
  act("finish", { practice: practice.valueAsNumber, main: main.valueAsNumber });
});

act("show");
