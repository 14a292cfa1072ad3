// Tables that can be sorted and searched.
/* global element, cellAt, formatCount, omittedText, TREE, LONG_NAME */
/* exported drawTable, searchBox */

const FIRST_ROWS = 15;
const LEAST_ROWS_TO_SEARCH = 6;

/**
 * Numbers by size, addresses by value, other texts by the alphabet. What is unknown comes last.
 * @type {(a: Cell, b: Cell, direction: number) => number}
 */
function compareCells(a, b, direction) {
  if (a.value === null || b.value === null)
    return Number(a.value === null) - Number(b.value === null);
  const difference = Number(a.value) - Number(b.value);
  return direction * (Number.isNaN(difference) ? a.text.localeCompare(b.text) : difference);
}

/**
 * @param {string} label
 * @param {(wanted: string, printing: boolean) => void} filter is given nothing to look for while the page is printed
 */
function searchBox(label, filter) {
  const input = document.createElement("input");
  Object.assign(input, {type: "search", placeholder: "Search"});
  input.setAttribute("aria-label", label);
  input.addEventListener("input", () => filter(input.value.toLowerCase(), false));
  addEventListener("beforeprint", () => filter("", true));
  addEventListener("afterprint", () => filter(input.value.toLowerCase(), false));
  return input;
}

class Table {
  /** @param {Block} block */
  constructor(block) {
    this.block = block;
    // A drawing in characters is for terminals; the page has its own.
    this.shown = block.columns.flatMap((column, i) => column.title !== null && column.key !== "bar" ? [i] : []);
    this.kinds = block.columns.map((_, i) => block.rows.some(row => typeof row.cells[i].value === "number") ? "number"
      : block.rows.some(row => LONG_NAME.test(row.cells[i].text)) ? "long" : "");
    this.sortedBy = -1;
    this.direction = 1;
    this.expanded = false;
    this.wanted = "";
    this.headers = this.shown.map(i => this.header(i));
    this.body = element("tbody", "");
    this.more = element("button", "plain");
    this.note = element("p", "faint note");
    this.search = searchBox("Search this table", (wanted, printing) => {
      this.wanted = wanted;
      this.fill(printing);
    });
    this.search.hidden = block.rows.length < LEAST_ROWS_TO_SEARCH;
    this.more.addEventListener("click", () => {
      this.expanded = !this.expanded;
      this.fill(false);
    });
    this.fill(false);
  }

  /** @param {number} column */
  header(column) {
    const button = element("button", "", this.block.columns[column].title || "");
    const header = element("th", this.kinds[column], button);
    button.hidden = !button.textContent;
    button.addEventListener("click", () => {
      this.direction = this.sortedBy === column ? -this.direction : this.kinds[column] === "number" ? -1 : 1;
      this.sortedBy = column;
      this.headers.forEach(other => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
      this.fill(false);
    });
    return header;
  }

  /** @param {Row} row */
  isCurrent(row) {
    return cellAt(this.block, row, "current").value === true;
  }

  /** @type {(row: Row, nested: boolean) => HTMLElement} */
  line(row, nested) {
    const cells = this.shown.map(i => {
      const cell = element("td", this.kinds[i], row.cells[i].text);
      cell.dataset.title = this.block.columns[i].title || "";
      cell.classList.toggle("none", row.cells[i].value === null || !row.cells[i].text);
      return cell;
    });
    if (nested)
      cells[cells.length - 1].style.paddingLeft = `${0.6 + Math.min(row.depth, 20) * 0.8}rem`;
    return element("tr", this.isCurrent(row) ? "current" : "", ...cells);
  }

  /**
   * What the reader does not see, and why.
   * @type {(matches: number, unprinted: number) => string}
   */
  explain(matches, unprinted) {
    const {rows, omitted} = this.block;
    const none = omitted ? `None of the ${formatCount(rows.length)} rows on this page matches.` : "No row matches.";
    return [matches ? "" : none, unprinted ? `${formatCount(unprinted)} more rows are not printed.` : "",
      omitted ? omittedText(omitted) : ""].filter(Boolean).join(" ");
  }

  /**
   * Where a table is the whole answer, all of it is printed.
   * @param {boolean} printing
   */
  fill(printing) {
    const wanted = this.wanted, by = this.sortedBy;
    const rows = this.block.rows.filter(row => this.shown.some(i => row.cells[i].text.toLowerCase().includes(wanted)));
    const whole = this.expanded || (printing && document.querySelectorAll("table").length === 1);
    if (by >= 0)
      rows.sort((a, b) => compareCells(a.cells[by], b.cells[by], this.direction));
    const first = Math.max(0, rows.findIndex(row => this.isCurrent(row)) - Math.floor(FIRST_ROWS / 2));
    const shown = whole || rows.length <= FIRST_ROWS ? rows : rows.slice(first, first + FIRST_ROWS);
    this.body.replaceChildren(...shown.map(row => this.line(row, this.block.kind === TREE && by < 0 && !wanted)));
    this.note.textContent = this.explain(rows.length, printing ? rows.length - shown.length : 0);
    this.more.hidden = rows.length <= FIRST_ROWS;
    this.more.textContent = this.expanded ? "Show fewer" : `Show all ${formatCount(rows.length)} rows`;
  }
}

/** @param {Block} block */
function drawTable(block) {
  const table = new Table(block);
  const head = element("thead", "", element("tr", "", ...table.headers));
  const kind = table.shown.some(i => table.kinds[i] === "long") || table.shown.length > 4 ? "wide" : "";
  return element("div", "table", table.search,
    element("div", "scroll", element("table", kind, head, table.body)), table.more, table.note);
}
