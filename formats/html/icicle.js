// The dominator tree as an icicle chart: a box is as wide as what it retains, and zooms when chosen.
/* global element, numberAt, textAt, formatBytes, shortName */
/* exported drawIcicle */

/**
 * @typedef {{name: string, label: string, detail: string, bytes: number, parent: Holder | null,
 *            children: Holder[]}} Holder
 */

const LEVELS = 10, LEVEL_HEIGHT = 26, LEAST_WIDTH = 0.003;

/** @type {(table: Block, row: Row, parent: Holder) => Holder} */
function readHolder(table, row, parent) {
  const name = textAt(table, row, "type"), bytes = numberAt(table, row, "retained");
  const detail = `${row.cells[row.cells.length - 1].text} retains ${formatBytes(bytes)} ${textAt(table, row, "address")}`;
  return {name, label: textAt(table, row, "root") ? name : shortName(name), detail, bytes, parent, children: []};
}

/** @param {Block} table */
function readTree(table) {
  /** @type {Holder[]} */
  const open = [{name: "", label: "All that is shown", detail: "", bytes: 0, parent: null, children: []}];
  for (const row of table.rows) {
    const holder = readHolder(table, row, open[row.depth]);
    open[row.depth].children.push(holder);
    open[row.depth + 1] = holder;
  }
  open[0].bytes = open[0].children.reduce((sum, child) => sum + child.bytes, 0);
  open[0].detail = "Choose a box to zoom in; Escape or the top box zooms out. The space below a box " +
    "that no box fills is its own, or that of objects too small to show.";
  return open[0];
}

/**
 * One type has one colour.
 * @param {string} name
 */
const hueOf = name => [...name].reduce((hue, letter) => (hue * 31 + letter.charCodeAt(0)) % 360, 210);

class Icicle {
  /** @param {Holder} top */
  constructor(top) {
    this.top = top;
    this.trail = element("div", "");
    this.chart = element("div", "icicle");
    this.detail = element("p", "detail faint");
    this.chart.addEventListener("keydown", event => this.onKey(event));
    this.zoom(top, false);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const box = /** @type {HTMLElement} */ (event.target);
    const next = {ArrowRight: box.nextSibling, ArrowDown: box.nextSibling,
      ArrowLeft: box.previousSibling, ArrowUp: box.previousSibling}[event.key];
    if (next instanceof HTMLElement)
      next.focus();
    else if (event.key === "Escape" && this.top.parent)
      this.zoom(this.top.parent, true);
    else
      return;
    event.preventDefault();
  }

  /**
   * Returns the levels drawn.
   * @type {(holder: Holder, level: number, left: number) => number}
   */
  draw(holder, level, left) {
    const box = element("button", "", `${holder.label} ${formatBytes(holder.bytes)}`);
    let levels = level + 1;

    Object.assign(box.style, {top: `${level * LEVEL_HEIGHT}px`, left: `${100 * left}%`,
      width: `${100 * holder.bytes / this.top.bytes}%`});
    box.style.setProperty("--hue", String(hueOf(holder.name)));
    box.tabIndex = level ? -1 : 0;
    for (const name of ["focus", "mouseenter"])
      box.addEventListener(name, () => { this.detail.textContent = holder.detail; });
    box.addEventListener("click", () => this.zoom(level ? holder : holder.parent || holder, true));
    this.chart.append(box);
    for (const child of holder.children) {
      if (level + 1 < LEVELS && child.bytes >= this.top.bytes * LEAST_WIDTH)
        levels = Math.max(levels, this.draw(child, level + 1, left));
      left += child.bytes / this.top.bytes;
    }
    return levels;
  }

  /** @type {(top: Holder, focus: boolean) => void} */
  zoom(top, focus) {
    this.top = top;
    this.chart.replaceChildren();
    this.trail.replaceChildren();
    this.chart.style.height = `${this.draw(top, 0, 0) * LEVEL_HEIGHT}px`;
    this.detail.textContent = top.detail;
    for (let above = top.parent; above; above = above.parent) {
      const button = element("button", "plain", above.label), holder = above;
      button.addEventListener("click", () => this.zoom(holder, true));
      this.trail.prepend(button);
    }
    if (focus)
      /** @type {HTMLElement} */ (this.chart.firstChild).focus();
  }
}

/** @param {Block} table */
function drawIcicle(table) {
  const icicle = new Icicle(readTree(table));
  return element("div", "", icicle.trail, icicle.chart, icicle.detail);
}
