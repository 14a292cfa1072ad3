// A tree of sizes as an icicle chart: a box is as wide as what it holds, and zooms when chosen.
/* global element, cellAt, numberAt, textAt, formatBytes, shortName, legend */
/* exported drawDominators, drawOwners */

/**
 * @typedef {{label: string, size: string, detail: string, bytes: number, colour: string,
 *            parent: Holder | null, children: Holder[]}} Holder
 * @typedef {{holder: Holder, level: number, button: HTMLElement}} Box
 */

const LEVELS = 10, LEVEL_HEIGHT = 26, LEAST_WIDTH = 0.003, MOST_IN_LEGEND = 12;
const REST_COLOUR = "var(--line)";
const HINT = "Choose a box to zoom in; Escape or the top box zooms out. The arrow keys move between boxes.";

/**
 * One name has one colour.
 * @param {string} name
 */
function colourOf(name) {
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 210);
  return `hsl(${hue} 55% var(--light))`;
}

/**
 * Returns the outermost holders.
 * @type {(table: Block, read: (row: Row) => Omit<Holder, "parent" | "children">) => Holder[]}
 */
function readTree(table, read) {
  /** @type {Holder[]} */
  const open = [];
  /** @type {Holder[]} */
  const outermost = [];
  for (const row of table.rows) {
    const parent = open[row.depth - 1] || null;
    open[row.depth] = {...read(row), parent, children: []};
    (parent ? parent.children : outermost).push(open[row.depth]);
  }
  return outermost;
}

class Icicle {
  /**
   * @param {Holder} whole
   * @param {string} note
   */
  constructor(whole, note) {
    this.note = note;
    /** @type {Box[]} */
    this.boxes = [];
    this.height = 0;
    this.trail = element("div", "trail");
    this.chart = element("div", "icicle");
    this.names = element("div", "names");
    this.detail = element("p", "detail faint");
    this.chart.addEventListener("keydown", event => this.onKey(event));
    this.zoom(whole, false);
  }

  /** @type {(from: Box, key: string) => Box | undefined} */
  neighbour(from, key) {
    const level = this.boxes.filter(box => box.level === from.level);
    if (key === "ArrowUp")
      return this.boxes.find(box => box.holder === from.holder.parent);
    if (key === "ArrowDown")
      return this.boxes.find(box => box.holder.parent === from.holder);
    return level[level.indexOf(from) + (key === "ArrowRight" ? 1 : -1)];
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const from = this.boxes.find(box => box.button === event.target), outer = this.boxes[0].holder.parent;
    if (from && event.key.startsWith("Arrow"))
      (this.neighbour(from, event.key) || from).button.focus();
    else if (event.key === "Escape" && outer)
      this.zoom(outer, true);
    else
      return;
    event.preventDefault();
  }

  /** @type {(holder: Holder, level: number, left: number, whole: number) => void} */
  draw(holder, level, left, whole) {
    const button = element("button", "", element("span", "", `${holder.size} · ${holder.label}`));

    Object.assign(button.style, {top: `${level * LEVEL_HEIGHT}px`, left: `${100 * left / whole}%`,
      width: `${100 * holder.bytes / whole}%`, background: holder.colour});
    button.tabIndex = level ? -1 : 0;
    button.setAttribute("aria-label", holder.detail);
    for (const name of ["focus", "mouseenter"])
      button.addEventListener(name, () => { this.detail.textContent = holder.detail; });
    button.addEventListener("click", () => this.zoom(level ? holder : holder.parent || holder, true));
    this.boxes.push({holder, level, button});
    for (const child of holder.children) {
      if (level + 1 < LEVELS && child.bytes >= whole * LEAST_WIDTH)
        this.draw(child, level + 1, left, whole);
      left += child.bytes;
    }
  }

  /**
   * The trail lies below the chart and the chart never shrinks, so that it stays under the pointer.
   * @type {(top: Holder, focus: boolean) => void}
   */
  zoom(top, focus) {
    this.boxes = [];
    this.draw(top, 0, 0, Math.max(top.bytes, 1));
    this.height = Math.max(this.height, ...this.boxes.map(box => (box.level + 1) * LEVEL_HEIGHT));
    this.chart.style.height = `${this.height}px`;
    this.chart.replaceChildren(...this.boxes.map(box => box.button));
    this.names.replaceChildren(legend(this.boxes.filter(box => box.level === 1).slice(0, MOST_IN_LEGEND)
      .map(({holder}) => ({name: `${holder.size} · ${holder.label}`, colour: holder.colour}))));
    this.trail.replaceChildren();
    for (let above = top.parent; above; above = above.parent) {
      const button = element("button", "plain", above.label), holder = above;
      button.addEventListener("click", () => this.zoom(holder, true));
      this.trail.prepend(button);
    }
    if (focus)
      this.boxes[0].button.focus({preventScroll: true});
    this.detail.textContent = top.parent ? top.detail : `${HINT} ${this.note}`;
  }
}

/** @type {(whole: Holder, note: string) => HTMLElement} */
function drawIcicle(whole, note) {
  const icicle = new Icicle(whole, note);
  return element("div", "", icicle.chart, icicle.trail, icicle.names, icicle.detail);
}

/**
 * The tree of `top`.
 * @param {Block} table
 */
function drawDominators(table) {
  const label = table.columns.findIndex(column => column.title === "Holder");
  const share = table.columns.findIndex(column => column.title === "Share");
  const children = readTree(table, row => {
    const name = textAt(table, row, "type"), size = cellAt(table, row, "retained").text;
    const count = cellAt(table, row, "count"), several = name && Number(count.value) > 1 ? `${count.text} × ` : "";
    return {label: several + (textAt(table, row, "root") ? name : shortName(name || row.cells[label].text)), size,
      detail: `${row.cells[label].text} retains ${size} ${textAt(table, row, "address")}`,
      bytes: numberAt(table, row, "retained"), colour: name ? colourOf(name) : REST_COLOUR};
  });
  const bytes = children.reduce((sum, child) => sum + child.bytes, 0), size = formatBytes(bytes);
  const part = table.rows.reduce((sum, row) => sum + (row.depth ? 0 : Number(row.cells[share].value)), 0);
  const title = `shown, ${(100 * part).toFixed(1)}% of the live objects`;
  /** @type {Holder} */
  const whole = {label: title, size, detail: `${size} ${title}`, bytes, colour: REST_COLOUR, parent: null, children};
  children.forEach(child => { child.parent = whole; });
  return drawIcicle(whole, "The space below a box that no box fills is its own, or that of objects too small to show.");
}

/**
 * The live objects of a report, by owner and then by type.
 * @param {Block} table
 */
function drawOwners(table) {
  const [whole] = readTree(table, row => {
    const name = textAt(table, row, "name"), kind = textAt(table, row, "kind");
    const size = cellAt(table, row, "bytes").text, suspect = numberAt(table, row, "suspect");
    const before = suspect ? `Suspect ${suspect}: ` : kind === "type" ? `${cellAt(table, row, "count").text} × ` : "";
    return {label: before + (kind === "type" ? shortName(name) : name), size,
      detail: `${before}${name}: ${size}, ${cellAt(table, row, "share").text} of the whole`,
      bytes: numberAt(table, row, "bytes"),
      colour: suspect ? "hsl(14 85% var(--light))" : kind === "rest" ? REST_COLOUR : colourOf(name)};
  });
  return drawIcicle(whole, "");
}
