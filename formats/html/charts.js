// The drawings of tables, other than the icicle chart.
/* global element, cellAt, numberAt, textAt, formatBytes, shortName */
/* exported legend, drawMemory, drawSpaces, drawRegions, drawPath, drawGrowth */

/** @typedef {{name: string, size: number, colour: string}} Part */

const MOST_REGIONS = 24;

/** @param {number} index */
const colour = index => `var(--c${index % 12})`;

/** @type {(parts: Part[], share?: number) => HTMLElement} */
function stackedBar(parts, share = 1) {
  const bar = element("div", "bar", ...parts.filter(part => part.size).map(part => {
    const piece = element("span", "");
    Object.assign(piece.style, {flexGrow: part.size, background: part.colour});
    piece.title = part.name;
    return piece;
  }));
  bar.style.width = `${100 * share}%`;
  bar.setAttribute("aria-hidden", "true");
  return bar;
}

/** @param {{name: string, colour: string}[]} parts */
function legend(parts) {
  return element("ul", "legend", ...parts.map(part => {
    const swatch = element("span", "swatch");
    swatch.style.background = part.colour;
    return element("li", "", swatch, part.name);
  }));
}

/**
 * Bars to one scale.
 * @param {{label: string, size: number, parts: Part[]}[]} bars
 */
function barsToScale(bars) {
  const most = Math.max(1, ...bars.map(bar => bar.size));
  return element("div", "bars", ...bars.flatMap(bar => [element("span", "", bar.label), stackedBar(bar.parts, bar.size / most)]));
}

/** @param {Block} table */
function drawMemory(table) {
  const parts = table.rows.map((row, i) => ({
    name: `${cellAt(table, row, "bytes").text} (${cellAt(table, row, "share").text}) ${textAt(table, row, "name")}`,
    size: numberAt(table, row, "bytes"),
    colour: colour(i),
  }));
  return element("div", "", stackedBar(parts), legend(parts));
}

/** @param {Block} table */
function drawSpaces(table) {
  const known = table.rows.every(row => cellAt(table, row, "garbage").value !== null);
  const bars = table.rows.map(row => {
    const [live, used, free] = ["live", "used", "free"].map(key => numberAt(table, row, key));
    return {label: textAt(table, row, "name"), size: used + free, parts: [
      {name: "live", size: live, colour: colour(0)},
      {name: known ? "garbage" : "live or garbage", size: used - live, colour: colour(1)},
      {name: "free", size: free, colour: colour(2)},
    ]};
  });
  return element("div", "", barsToScale(bars), legend(bars[0].parts));
}

/** @param {Block} table */
function drawRegions(table) {
  /** @type {Record<string, Part>} */
  const cells = {
    "#": {name: "objects", size: 1, colour: colour(0)},
    "+": {name: "objects and holes", size: 1, colour: colour(4)},
    ".": {name: "holes", size: 1, colour: colour(1)},
    "_": {name: "unused end", size: 1, colour: "var(--line)"},
    "?": {name: "not read", size: 1, colour: colour(6)},
  };
  const bars = table.rows.slice(0, MOST_REGIONS).map(row => ({
    label: cellAt(table, row, "bytes").text,
    size: numberAt(table, row, "bytes"),
    parts: [...textAt(table, row, "bar")].map(cell => cells[cell]),
  }));
  const used = Object.values(cells).filter(cell => bars.some(bar => bar.parts.includes(cell)));
  return element("div", "", barsToScale(bars), legend(used));
}

/**
 * The steps of a suspect, or of `why`.
 * @param {Block} table
 */
function drawPath(table) {
  let edge = "";
  return element("ol", "path", ...table.rows.map(row => {
    const type = textAt(table, row, "type"), reach = cellAt(table, row, "reach");
    const count = cellAt(table, row, reach.value === null ? "repeat" : "count");
    const many = Number(count.value) > 1;
    const name = type ? shortName(type) : row.cells.map(cell => cell.value || "").join("");
    const linked = row.cells.some((cell, i) => !table.columns[i].key && cell.text.includes(" (linked)"));
    const note = reach.value ? `leads to ${reach.text}` : textAt(table, row, "address");
    const step = element("div", many ? "step many" : "step", many ? `${count.text} × ` : "",
      element("b", "", name), linked ? " (linked)" : "", element("span", "faint", note));
    const item = element("li", "", element("div", "edge", edge), step);
    step.title = type;
    edge = textAt(table, row, "field");
    return item;
  }));
}

/** @type {(tag: string, attributes: Record<string, number | string>, ...children: (Node | string)[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * Each root's bytes at each sample.
 * @param {Block} table
 */
function drawGrowth(table) {
  const left = 110, right = 690, top = 20, bottom = 250, ticks = 4;
  const names = [...new Set(table.rows.map(row => textAt(table, row, "root")))];
  const most = Math.max(1, ...table.rows.map(row => numberAt(table, row, "bytes")));
  const samples = [...new Set(table.rows.map(row => numberAt(table, row, "sample")))];
  /** @type {(sample: number) => number} */
  const x = sample => left + (right - left) * (sample - 1) / Math.max(1, samples[samples.length - 1] - 1);
  /** @type {(bytes: number) => number} */
  const y = bytes => bottom - (bottom - top) * bytes / most;
  const chart = shape("svg", {viewBox: "0 0 720 300", role: "img", "aria-label": "Live bytes by root at each sample"});

  for (let tick = 0; tick <= ticks; tick++) {
    const bytes = Math.round(most * tick / ticks);
    chart.append(shape("line", {x1: left, x2: right, y1: y(bytes), y2: y(bytes)}),
      shape("text", {x: left - 8, y: y(bytes) + 4, "text-anchor": "end"}, formatBytes(bytes)));
  }
  for (const sample of samples.filter((_, i) => i % Math.ceil(samples.length / 12) === 0))
    chart.append(shape("text", {x: x(sample), y: bottom + 22, "text-anchor": "middle"}, String(sample)));
  chart.append(shape("text", {x: (left + right) / 2, y: bottom + 44, "text-anchor": "middle"}, "sample"));
  names.forEach((name, i) => {
    const points = table.rows.filter(row => textAt(table, row, "root") === name)
      .map(row => `${x(numberAt(table, row, "sample"))},${y(numberAt(table, row, "bytes"))}`);
    chart.append(shape("polyline", {points: points.join(" "), style: `stroke: ${colour(i)}`}, shape("title", {}, name)));
  });
  return element("div", "", chart, legend(names.map((name, i) => ({name, colour: colour(i)}))));
}
