// The page's state, its keys, and its talk with the server.

import { drawPanels } from "./panels.js";

const element = (id) => document.getElementById(id);
const fields = (id) => element(id).querySelector("form").elements;
const MANY_PANELS = 8;

const page = {
  view: null,
  pictures: null, // one for each version; null if any failed to load
  outlines: null,
  showOutlines: true,
  together: null, // all probes on one panel for each picture
  drafts: new Map(), // by image: dots that were placed by hand, and are not saved yet
  problems: [], // the rules that the draft breaks
  get dots() {
    return this.drafts.get(this.view.image) ?? this.view.trials.map((trial) => trial.dots);
  },
  onDrag(dots) {
    this.drafts.set(this.view.image, dots);
    checkRules();
  },
  async onDrop() {
    if (!this.drafts.has(this.view.image)) return;
    setBusy(true);
    await checkRules();
    say("");
    setBusy(false);
    if (!this.problems.length && this.dots.every(([, probe]) => probe)) await act("move", { dots: this.dots });
  },
  busy: false,
};

function setBusy(busy) {
  document.body.ariaBusy = page.busy = busy;
}

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The review has stopped. Run twodot review again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function post(action, details = {}) {
  const body = JSON.stringify({ action, index: page.view?.index, revision: page.view?.revision, ...details });
  return (await ask("act", { method: "POST", body })).json();
}

async function picture(address) {
  const blob = await (await ask(address)).blob();
  return createImageBitmap(blob, { colorSpaceConversion: "none" });
}

// Keys wait until the next image is on the screen, so that none is judged unseen.
async function act(action, details = {}) {
  if (page.busy) return;
  setBusy(true);
  let problem = "";
  try {
    const before = page.view;
    const view = (page.view = await post(action, details));
    if (["move", "redraw", "recenter", "reject"].includes(action)) page.drafts.delete(before.image);
    if (action === "undo") page.drafts.delete(view.image);
    page.together ??= view.trials.length * view.versions.length > MANY_PANELS;
    if (action !== "finish") {
      page.pictures = page.outlines = null;
      const versions = view.versions.map((_, version) => `photograph/${view.index}/${version}`);
      [page.outlines, ...page.pictures] = await Promise.all([`outlines/${view.index}`, ...versions].map(picture));
    }
  } catch (error) {
    problem = error.message;
  }
  if (page.view) {
    await checkRules();
    render();
  }
  say(problem || advice(action));
  setBusy(false);
}

// The server knows the rules. While a dot moves, only its latest place is sent.
let checking = Promise.resolve();
let checked = null;
function checkRules() {
  checking = checking.then(async () => {
    const draft = page.drafts.get(page.view.image);
    if (!draft) page.problems = [];
    else if (draft !== checked) {
      page.problems = await post("check", { dots: draft }).then(({ problems }) => problems, (error) => [error.message]);
    }
    checked = draft;
    renderRules();
  });
  return checking;
}

function say(text) {
  element("message").textContent = text;
}

function advice(action) {
  const { view } = page;
  if (view.finished) {
    const next = action === "finish" ? "You can close this tab." : "Press U to open the review again.";
    return `Finished, with ${view.finished[0]} practice and ${view.finished[1]} main images. ${next}`;
  }
  if (view.verdict === "reject" && ["move", "redraw", "recenter"].includes(action)) {
    return "This image is still rejected. Press A to accept it.";
  }
  if (view.accepted + view.rejected === view.total) return "Every image is decided. Press F to finish.";
  return view.accepted >= view.wanted ? "Enough images are accepted. Press F to finish." : "";
}

function stateOf({ verdict, reason }) {
  return { accept: "Accepted", reject: `Rejected: ${reason}` }[verdict] ?? "Undecided";
}

function render() {
  const { view } = page;
  element("set").textContent = view.set;
  element("labels").textContent = view.labels.join(" ");
  element("position").textContent = `Image ${view.image} (${view.index + 1} of ${view.total})`;
  element("verdict").className = view.verdict;
  element("verdict").textContent = stateOf(view);
  element("progress").max = view.wanted || 1;
  element("progress").value = view.accepted;
  element("counts").textContent = `${view.accepted} accepted (${view.wanted} wanted), ${view.rejected} rejected`;
  element("masks").ariaPressed = page.showOutlines;
  element("together").ariaPressed = page.together;
  document.body.classList.toggle("no-masks", !view.has_masks);
  drawPanels(element("panels"), page);
}

function renderRules() {
  const next = page.view.trials.find((_, place) => !page.dots[place][1]);
  const lines = [...page.problems];
  if (next) lines.push(`Click to place the ${next.relation}-${next.distance} probe on its ring.`);
  else if (lines.length) lines.push("Not saved. Esc puts the dots back.");
  element("rules").replaceChildren(...lines.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
  element("rules").className = page.problems.length ? "broken" : "";
}

async function showOverview() {
  setBusy(true);
  try {
    const { images } = await post("overview");
    element("grid").replaceChildren(...images.map(tile));
    element("overview").showModal();
    element("grid").children[page.view.index].focus();
  } catch (error) {
    say(error.message);
  }
  setBusy(false);
}

function tile(entry, index) {
  const button = element("tile").content.firstElementChild.cloneNode(true);
  button.className = entry.verdict;
  button.querySelector("img").src = `thumbnail/${index}`;
  button.querySelector("b").textContent = entry.image;
  button.querySelector("span").textContent = stateOf(entry) + (entry.verdict === "reject" ? "" : `, ${entry.phase}`);
  button.addEventListener("click", () => {
    element("overview").close();
    act("show", { index });
  });
  return button;
}

const KEYS = {
  a() {
    if (!page.pictures) say("This image didn't load, so it can't be accepted. Reload the page, or reject it.");
    else if (page.drafts.has(page.view.image)) say("These dots are not saved yet. Place them all so that no rule is broken.");
    else act("accept");
  },
  d: () => act("redraw"),
  c: () => act("recenter"),
  u: () => act("undo"),
  g: showOverview,
  arrowleft: () => act("show", { index: page.view.index - 1 }),
  arrowright: () => act("show", { index: page.view.index + 1 }),
  escape() {
    if (page.drafts.delete(page.view.image)) act("show");
  },
  m() {
    page.showOutlines = !page.showOutlines;
    render();
  },
  v() {
    page.together = !page.together;
    render();
  },
  r() {
    fields("reject").reason.value = "";
    element("reject").showModal();
  },
  f() {
    [fields("finish").practice.value, fields("finish").main.value] = page.view.suggested;
    element("available").textContent =
      `${page.view.accepted} images are accepted. Those whose probes say least about the answer become the main images.`;
    element("finish").showModal();
  },
};

for (const button of document.querySelectorAll("[data-key]")) {
  const { key, reason } = button.dataset;
  if (reason) KEYS[key] = () => act("reject", { reason });
  // The mouse leaves the focus alone, or Space and Enter would press the button again.
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", () => page.view && !page.busy && KEYS[key]());
}

for (const button of document.querySelectorAll("dialog .cancel")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.repeat && !key.startsWith("arrow")) {
    if (key === "enter" && event.target.matches("[data-key]")) event.preventDefault();
    return;
  }
  if (!page.view || page.busy || page.dragging || event.ctrlKey || event.metaKey || event.altKey) return;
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
addEventListener("resize", () => page.view && !page.busy && !page.dragging && render());
addEventListener("beforeunload", (event) => page.drafts.size && !page.view.finished && event.preventDefault());

act("show");
