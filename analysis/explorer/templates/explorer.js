// Ids are users' text: they reach the page only as text nodes and attribute values.
(() => {
  "use strict";
  const MAX_ROWS = 2000;
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const pictures = new Map(Object.entries(data.pictures));
  const responses = new Map(Object.entries(data.responses));
  const trials = data.trials.map((trial, index) => ({ ...trial, index }));
  const root = document.getElementById("explorer");
  const [form, head, body, detail, count] =
    ["form", "thead tr", "tbody", ".detail", ".count"].map(part => root.querySelector(part));

  const fill = (node, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    for (const child of children.flat()) node.append(child);
    return node;
  };
  const html = (tag, attributes, ...children) =>
    fill(document.createElement(tag), attributes, children);
  const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  const whole = value => value.toFixed(0);
  const brief = value => (Math.abs(value) >= 100 ? whole(value) : String(+value.toPrecision(3)));
  const meanRt = { name: "Mean RT (ms)", of: trial => trial.mean_rt_ms, format: whole };
  const predictors = data.predictors.map(({ name, values }) =>
    ({ name, of: trial => values[trial.index], format: brief }));
  const columns = [
    { name: "Trial", of: trial => trial.trial, format: String },
    { name: "RTs", of: trial => trial.n, format: whole },
    meanRt,
    { name: "Speed removed (ms)", of: trial => trial.centered_rt_ms, format: whole },
    { name: "Correct", of: trial => trial.accuracy, format: value => `${whole(100 * value)}%` },
    ...predictors,
  ].filter(column => trials.some(trial => column.of(trial) !== null));
  const cellText = (column, trial) =>
    column.of(trial) === null ? "–" : column.format(column.of(trial));

  let sorted = meanRt, descending = true, current = null, rows = new Map();

  function passes(trial) {
    const { text, relation, distance, from, to, pictured } = form.elements;
    const words = [trial.trial, trial.center_category, trial.probe_category].join(" ");
    const rt = trial.mean_rt_ms ?? NaN;
    return words.toLowerCase().includes(text.value.trim().toLowerCase())
      && [trial.relation, ""].includes(relation.value)
      && [trial.distance, ""].includes(distance.value)
      && (from.value === "" || rt >= +from.value)
      && (to.value === "" || rt <= +to.value)
      && (!pictured.checked || pictures.has(trial.image));
  }

  const collator = new Intl.Collator("en", { numeric: true });
  function order(one, other) {
    const [a, b] = [sorted.of(one), sorted.of(other)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "string" ? collator.compare(a, b) : a - b) * (descending ? -1 : 1);
  }

  function list() {
    const found = trials.filter(passes).sort(order);
    rows = new Map(found.slice(0, MAX_ROWS).map(trial => [trial, html(
      "tr", { tabindex: -1, "data-index": trial.index },
      columns.map(column => html("td", {}, cellText(column, trial))),
    )]));
    body.replaceChildren(...rows.values());
    columns.forEach((column, at) => head.children[at].setAttribute(
      "aria-sort", column !== sorted ? "none" : descending ? "descending" : "ascending"));
    const cut = found.length > MAX_ROWS ? `; the first ${MAX_ROWS} are listed` : "";
    count.textContent = `${found.length} of ${trials.length} trials${cut}. `
      + "Click a heading to sort, and a row to see the trial; the arrow keys move on.";
    show(rows.has(current) ? current : found.find(t => pictures.has(t.image)) ?? found[0]);
  }

  function scene(trial) {
    if (trial.probe_x === null) return html("p", { class: "note" }, "The dots' places are unknown.");
    const width = trial.width_px ?? Math.max(2 * trial.center_x, trial.probe_x + 10);
    const height = trial.height_px ?? Math.max(2 * trial.center_y, trial.probe_y + 10);
    const dot = (x, y) => svg("circle",
      { cx: x + 0.5, cy: y + 0.5, r: 6.5, fill: "#fff", stroke: "#f00", "stroke-width": 3 });
    const backdrop = pictures.has(trial.image)
      ? svg("image", { href: pictures.get(trial.image), width, height, preserveAspectRatio: "none" })
      : [svg("rect", { width, height, fill: "#eee" }),
         svg("text", { x: 12, y: 30, "font-size": 20, fill: "#555" }, "No picture")];
    return svg(
      "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The scene, with its dots" },
      backdrop, dot(trial.center_x, trial.center_y), dot(trial.probe_x, trial.probe_y),
    );
  }

  function strip(trial) {
    const answers = responses.get(trial.trial) ?? [];
    const slowest = answers.reduce((most, [, rt]) => Math.max(most, rt), 2000);
    const step = 500 * Math.ceil(slowest / 2500), steps = Math.ceil(slowest / step);
    const x = rt => 20 + (320 * rt) / (step * steps);
    const ticks = Array.from({ length: steps + 1 }, (_, at) => at * step);
    const marks = answers.map(([participant, rt, dropped], at) => {
      const y = 8 + ((at * 0.618) % 1) * 28;
      const label = svg("title", {}, `${participant}: ${rt} ms${dropped && ` (${dropped})`}`);
      return dropped
        ? svg("path", { d: `M${x(rt) - 3} ${y - 3}l6 6m0 -6l-6 6`, stroke: "#d55e00", "stroke-width": 2 }, label)
        : svg("circle", { cx: x(rt), cy: y, r: 3, fill: "#0072b2", opacity: 0.75 }, label);
    });
    const mean = trial.n ? svg("path", { d: `M${x(trial.mean_rt_ms)} 0v44`, stroke: "#000" }) : [];
    return svg(
      "svg", { viewBox: "0 0 360 60", class: "strip", role: "img", "aria-label": "Each RT" },
      svg("path", { d: "M20 44h320", stroke: "#555" }), mean, marks,
      ticks.map(ms => svg("text", { x: x(ms), y: 57, "font-size": 11, "text-anchor": "middle" }, ms)),
    );
  }

  function verdicts(trial) {
    const line = column => {
      const value = column.of(trial), all = trials.map(column.of).filter(other => other !== null);
      const share = all.filter(other => other < value).length / all.length;
      const name = column === meanRt ? "People (ms)" : column.name;
      const texts = [name, cellText(column, trial), value === null ? "–" : `${whole(100 * share)}%`];
      return html("tr", {}, texts.map(text => html("td", {}, text)));
    };
    const headings = ["", "Value", "Slower than"].map(name => html("th", {}, name));
    return html("table", {}, html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, [meanRt, ...predictors].map(line)));
  }

  function show(trial) {
    current = trial;
    for (const [listed, row] of rows) {
      row.setAttribute("aria-current", listed === trial);
      row.tabIndex = listed === trial ? 0 : -1;
    }
    if (!trial) return detail.replaceChildren("No trial matches.");
    const siblings = trials.filter(other => other.image === trial.image).map(other => html(
      "button", { type: "button", "aria-pressed": other === trial, "data-index": other.index },
      `${other.relation}-${other.distance}`,
    ));
    const objects = [trial.center_category, trial.probe_category].filter(Boolean).join(" → ");
    detail.replaceChildren(
      html("h3", {}, trial.trial, objects && ` (${objects})`), ...siblings, scene(trial), strip(trial),
      html("p", { class: "note" }, "RTs in ms: ● kept, × dropped, | mean. Point at one to see whose."),
      verdicts(trial),
    );
  }

  for (const column of columns) {
    const button = html("button", { type: "button" }, column.name);
    button.onclick = () => {
      descending = column === sorted ? !descending : false;
      sorted = column;
      list();
    };
    head.append(html("th", { scope: "col" }, button));
  }
  form.oninput = list;
  form.onsubmit = event => event.preventDefault();
  root.onclick = event => {
    const chosen = event.target.closest("[data-index]");
    if (chosen) show(trials[chosen.dataset.index]);
  };
  body.onkeydown = event => {
    const row = rows.get(current);
    const next = { ArrowDown: row?.nextSibling, ArrowUp: row?.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    show(trials[next.dataset.index]);
    next.focus();
  };
  // Any link on the page can open a trial: <a href="#explorer" data-trial="…">.
  document.addEventListener("click", event => {
    const id = event.target.closest("[data-trial]")?.dataset.trial;
    if (id) show(trials.find(trial => trial.trial === id));
  });
  list();
})();
