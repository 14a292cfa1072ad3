// Tables that can be sorted and searched.
/* global element, TREE */
/* exported drawTable */

const FIRST_ROWS = 15;
const LEAST_ROWS_TO_SEARCH = 6;

/**
 * Numbers by size, addresses by value, other texts by the alphabet.
 * @type {(a: Cell, b: Cell) => number}
 */
function compareCells(a, b) {
  const difference = Number(a.value) - Number(b.value);
  return Number.isNaN(difference) ? a.text.localeCompare(b.text) : difference;
}

class Table {
  /** @param {Block} block */
  constructor(block) {
    this.block = block;
    // A drawing in characters is for terminals; the page has its own.
    this.shown = block.columns.flatMap((column, i) => column.title && column.key !== "bar" ? [i] : []);
    this.numeric = block.columns.map((_, i) => block.rows.some(row => typeof row.cells[i].value === "number"));
    this.sortedBy = -1;
    this.direction = 1;
    this.most = FIRST_ROWS;
    this.search = document.createElement("input");
    this.headers = this.shown.map(i => this.header(i));
    this.body = element("tbody", "");
    this.more = element("button", "plain");

    Object.assign(this.search, {type: "search", placeholder: "Search", hidden: block.rows.length < LEAST_ROWS_TO_SEARCH});
    this.search.setAttribute("aria-label", "Search this table");
    this.search.addEventListener("input", () => this.fill());
    this.more.addEventListener("click", () => {
      this.most = this.most === FIRST_ROWS ? Infinity : FIRST_ROWS;
      this.fill();
    });
    this.fill();
  }

  /** @param {number} column */
  header(column) {
    const button = element("button", "", this.block.columns[column].title || "");
    const header = element("th", this.numeric[column] ? "number" : "", button);
    button.addEventListener("click", () => {
      this.direction = this.sortedBy === column ? -this.direction : this.numeric[column] ? -1 : 1;
      this.sortedBy = column;
      this.headers.forEach(other => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
      this.fill();
    });
    return header;
  }

  /** @type {(row: Row, nested: boolean) => HTMLElement} */
  line(row, nested) {
    const cells = this.shown.map(i =>
      element("td", this.numeric[i] ? "number" : row.cells[i].text.length > 24 ? "long" : "", row.cells[i].text));
    if (nested)
      cells[cells.length - 1].style.paddingLeft = `${0.6 + Math.min(row.depth, 20) * 0.8}rem`;
    return element("tr", "", ...cells);
  }

  fill() {
    const wanted = this.search.value.toLowerCase(), by = this.sortedBy;
    const rows = this.block.rows.filter(row => this.shown.some(i => row.cells[i].text.toLowerCase().includes(wanted)));
    const nested = this.block.kind === TREE && by < 0 && !wanted;
    if (by >= 0)
      rows.sort((a, b) => this.direction * compareCells(a.cells[by], b.cells[by]));
    this.body.replaceChildren(...rows.slice(0, this.most).map(row => this.line(row, nested)));
    if (!rows.length)
      this.body.append(element("tr", "", element("td", "faint", "No row matches.")));
    this.more.hidden = rows.length <= FIRST_ROWS;
    this.more.textContent = this.most === FIRST_ROWS ? `Show all ${rows.length} rows` : "Show fewer";
  }
}

/** @param {Block} block */
function drawTable(block) {
  const table = new Table(block);
  const head = element("thead", "", element("tr", "", ...table.headers));
  return element("div", "table", table.search,
    element("div", "scroll", element("table", "", head, table.body)), table.more);
}
