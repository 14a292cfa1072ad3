// The document as html.c writes it, and the helpers that the other scripts share.
/* exported readDocument, element, cellAt, numberAt, textAt, formatBytes, formatCount, omittedText */
/* exported shortName, SECTION, TREE, LONG_NAME */
"use strict";

/**
 * @typedef {{value: number | string | boolean | null, text: string}} Cell
 * @typedef {{depth: number, cells: Cell[]}} Row
 * @typedef {{key: string | null, title: string | null}} Column
 * @typedef {{is: "field", key: string | null, label: string, cell: Cell}} Field
 * @typedef {{is: "say", style: number, text: string}} Sentence
 * @typedef {{is: "block", kind: number, key: string | null, title: string | null,
 *            columns: Column[], rows: Row[], omitted: number, items: Item[]}} Block
 * @typedef {Field | Sentence | Block} Item
 * @typedef {{items: Item[], complete: boolean, leftOut: number, command: string,
 *            subject: string | null, warnings: string[]}} Answer
 */

// From enum doc_block_kind.
const SECTION = 0, TREE = 3;
// From enum doc_style.
const FAINT = 2;
const LONG_NAME = /\S{20}/;

/** @param {number} count */
const formatCount = count => count.toLocaleString("en-US");

/** @param {number} count is beyond all safe integers if the rows were not counted */
function omittedText(count) {
  const more = Number.isSafeInteger(count) ? `${formatCount(count)} more` : "More";
  return `${more} ${count === 1 ? "is" : "are"} not on this page; --json with a larger --limit has them.`;
}

/** @type {(block: Block, count: number) => void} */
function addOmitted(block, count) {
  const last = block.items[block.items.length - 1];
  if (last && last.is === "block" && last.rows.length)
    last.omitted += count;
  else
    block.items.push({is: "say", style: FAINT, text: omittedText(count)});
}

/**
 * An event is [name, number, ...]. A text is an index into texts, or null; a cell is a text, or
 * [value, text].
 * @param {{texts: string[], events: any[][]}} data
 * @returns {Answer}
 */
function readDocument({texts, events}) {
  /** @type {(index: number | null) => string | null} */
  const text = index => index === null ? null : texts[index];
  /** @type {(raw: any) => Cell} */
  const cell = raw => Array.isArray(raw) ? {value: raw[0], text: texts[raw[1]]}
    : {value: text(raw), text: raw === null ? "–" : texts[raw]};
  /** @type {Block[]} */
  const open = [{is: "block", kind: SECTION, key: null, title: null, columns: [], rows: [], omitted: 0, items: []}];

  for (const [name, number, ...rest] of events.slice(0, -1)) {
    const block = open[open.length - 1];
    if (name === "open") {
      const columns = [];
      for (let i = 2; i < rest.length; i += 2)
        columns.push({key: text(rest[i]), title: text(rest[i + 1])});
      open.push({is: "block", kind: number, key: text(rest[0]), title: text(rest[1]), columns, rows: [],
        omitted: 0, items: []});
      block.items.push(open[open.length - 1]);
    } else if (name === "close") {
      block.omitted += number;
      open.pop();
    } else if (name === "omitted") {
      addOmitted(block, rest[0]);
    } else if (name === "field") {
      block.items.push({is: "field", key: text(rest[0]), label: texts[rest[1]], cell: cell(rest[2])});
    } else if (name === "row") {
      block.rows.push({depth: number, cells: rest.map(cell)});
    } else {
      block.items.push({is: "say", style: number, text: texts[rest[0]]});
    }
  }
  const [, complete, leftOut, command, subject, ...warnings] = events[events.length - 1];
  return {items: open[0].items, complete: Boolean(complete), leftOut, command: texts[command],
    subject: text(subject), warnings: warnings.map(index => texts[index])};
}

/**
 * A long name has no spaces, so let a line break after its separators, or failing that before a capital.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function breakable(text) {
  if (!LONG_NAME.test(text))
    return [text];
  return text.split(/(?<=[.+<$/:])(?=[\p{Lu}_<]|\p{L}{5})/u)
    .flatMap(part => /\S{32}/.test(part) ? part.split(/(?<=\p{Ll})(?=\p{Lu})/u) : [part])
    .flatMap((part, i) => i ? [document.createElement("wbr"), part] : [part]);
}

/**
 * Strings among the children become text nodes.
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className)
    node.className = className;
  for (const child of children)
    node.append(...(typeof child === "string" ? breakable(child) : [child]));
  return node;
}

/** @type {(table: Block, row: Row, key: string) => Cell} */
const cellAt = (table, row, key) =>
  row.cells[table.columns.findIndex(column => column.key === key)] || {value: null, text: "–"};

/** @type {(table: Block, row: Row, key: string) => number} */
const numberAt = (table, row, key) => Number(cellAt(table, row, key).value);

/** @type {(table: Block, row: Row, key: string) => string} */
const textAt = (table, row, key) => String(cellAt(table, row, key).value || "");

/**
 * For sizes that the page works out itself. It rounds as format_bytes() does: a tie goes to the even digit.
 * @param {number} bytes
 */
function formatBytes(bytes) {
  let value = bytes / 1024, power = 0;
  if (bytes < 1024)
    return `${bytes} B`;
  for (; value >= 1023.95; power++)
    value /= 1024;
  return `${(value % 1 === 0.25 ? value - 0.05 : value).toFixed(1)} ${"KMGTPE"[power]}iB`;
}

/**
 * A type's name without its namespaces.
 * @param {string} name
 */
const shortName = name => name.replace(/[\p{L}\d_]+\.(?=[\p{L}_<])/gu, "");
