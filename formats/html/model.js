// The document as html.c writes it, and the helpers that the other scripts share.
/* exported readDocument, element, cellAt, numberAt, textAt, formatBytes, shortName, SECTION, TREE */
"use strict";

/**
 * @typedef {{value: number | string | boolean | null, text: string}} Cell
 * @typedef {{depth: number, cells: Cell[]}} Row
 * @typedef {{key: string | null, title: string | null}} Column
 * @typedef {{is: "field", key: string | null, label: string, cell: Cell}} Field
 * @typedef {{is: "say", style: number, text: string}} Sentence
 * @typedef {{is: "block", kind: number, key: string | null, title: string | null,
 *            columns: Column[], rows: Row[], items: Item[]}} Block
 * @typedef {Field | Sentence | Block} Item
 * @typedef {{items: Item[], complete: boolean, leftOut: number, command: string,
 *            subject: string | null, warnings: string[]}} Answer
 */

// From enum doc_block_kind.
const SECTION = 0, TREE = 3;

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
  const open = [{is: "block", kind: SECTION, key: null, title: null, columns: [], rows: [], items: []}];

  for (const [name, number, ...rest] of events.slice(0, -1)) {
    const block = open[open.length - 1];
    if (name === "open") {
      const columns = [];
      for (let i = 2; i < rest.length; i += 2)
        columns.push({key: text(rest[i]), title: text(rest[i + 1])});
      open.push({is: "block", kind: number, key: text(rest[0]), title: text(rest[1]), columns, rows: [], items: []});
      block.items.push(open[open.length - 1]);
    } else if (name === "close") {
      open.pop();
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
 * Strings among the children become text nodes.
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className)
    node.className = className;
  node.append(...children);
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
 * For sizes that the page works out itself.
 * @param {number} bytes
 */
function formatBytes(bytes) {
  const power = Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB` : `${bytes} B`;
}

/**
 * A type's name without its namespaces.
 * @param {string} name
 */
const shortName = name => name.replace(/[\p{L}\d_]+\.(?=[\p{L}_<])/gu, "");
