// Lays the document out: a card for each of its parts, with a drawing for the tables that have one.
/* global readDocument, element, SECTION, TREE, drawTable, drawDominators, drawOwners */
/* global isStack, drawStack, attachMore, searchStacks, formatCount */
/* global drawMemory, drawSpaces, drawRegions, drawPath, drawGrowth */

// By enum doc_style.
const STYLES = ["", "strong", "faint", "command", "line", "line own", "line faint"];
// The lists whose items are findings.
const ALARMS = ["suspects", "hangs", "deadlocks"];

/** @param {Block} table */
const foldedTable = table => element("details", "", element("summary", "", "As a table"), drawTable(table));

/**
 * What stands for a table, by its key.
 * @type {Map<string, ((table: Block) => HTMLElement)[]>}
 */
const DRAWINGS = new Map(Object.entries({
  memory_parts: [drawMemory],
  nodes: [drawDominators, foldedTable],
  groups: [drawDominators, drawTable],
  owner_chart: [drawOwners, foldedTable],
  spaces: [drawSpaces, drawTable],
  regions: [drawRegions, foldedTable],
  path: [drawPath],
  steps: [drawPath],
  history: [drawGrowth],
}));

/**
 * A command to type. Where the browser withholds the clipboard, the button leaves it selected.
 * @param {string} text
 */
function drawCommand(text) {
  const code = element("code", "command", text), button = element("button", "plain copy", "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch (refusal) {
      /** @type {Selection} */ (getSelection()).selectAllChildren(code);
      button.textContent = "Selected";
    }
  });
  return element("span", "", code, button);
}

/** @type {(into: HTMLElement, field: Field) => void} */
function addField(into, field) {
  const last = into.lastElementChild;
  const list = last && last.tagName === "DL" ? last : into.appendChild(element("dl", ""));
  const text = field.cell.value === null ? "unknown" : field.cell.text;
  list.append(element("dt", "", field.label),
    element("dd", "", field.key === "next" && field.cell.value !== null ? drawCommand(text) : text));
}

/** @param {Block} block */
const hasRows = block => block.columns.length > 0 || block.kind === TREE;

/** @type {(into: HTMLElement, item: Item, heading: string) => void} */
function addItem(into, item, heading) {
  if (item.is === "field") {
    addField(into, item);
  } else if (item.is === "say") {
    into.append(STYLES[item.style] === "command" ? element("p", "", drawCommand(item.text))
      : element("p", STYLES[item.style], item.text));
  } else if (item.key === "more" || isStack(item)) {
    const details = isStack(item) ? into.appendChild(drawStack(item)) : attachMore(into);
    item.items.forEach(inner => addItem(details, inner, "h3"));
  } else if (item.rows.length || item.items.length) {
    if (item.title)
      into.append(element(heading, "", item.title));
    if (item.rows.length)
      into.append(...(DRAWINGS.get(item.key || "") || [drawTable]).map(draw => draw(item)));
    item.items.forEach(inner => addItem(into, inner, "h3"));
  }
}

/**
 * A titled block is a card; what lies between such blocks shares one.
 * @type {(items: Item[], cards: HTMLElement[], kind: string) => void}
 */
function addCards(items, cards, kind) {
  /** @type {HTMLElement | null} */
  let open = null;
  for (const item of items) {
    if (item.is === "block" && !item.title && !hasRows(item) && item.kind !== SECTION) {
      addCards(item.items, cards, ALARMS.includes(item.key || "") ? "card alarm" : "card");
      open = null;
      continue;
    }
    // A remark on what came before needs no card of its own.
    if (!open && cards.length && item.is === "say" && STYLES[item.style] === "faint") {
      addItem(cards[cards.length - 1], item, "h2");
      continue;
    }
    const starts = item.is === "block" && Boolean(item.title) && !isStack(item);
    if (!open || starts)
      cards.push(open = element("section", item.is === "say" && STYLES[item.style] === "strong" ? "card verdict" : kind));
    addItem(open, item, "h2");
    if (item.is === "block" && starts && !hasRows(item))
      open = null;
  }
}

/** @type {(kind: string, title: string, lines: string[]) => HTMLElement} */
const notice = (kind, title, lines) =>
  element("section", kind, element("h2", "", title), ...lines.map(line => element("p", "", line)));

/** @param {Answer} answer */
function layOut(answer) {
  /** @type {HTMLElement[]} */
  const cards = [];
  const notes = answer.leftOut ?
    [`${formatCount(answer.leftOut)} lines were left out to keep this page small; --json has them all.`] : [];
  if (!answer.complete)
    cards.push(notice("card alarm", "This answer is partial", answer.warnings));
  else
    notes.push(...answer.warnings);
  addCards(answer.items, cards, "card");
  if (notes.length)
    cards.push(notice("card", "Notes", notes));
  return cards.filter(card => card.firstChild);
}

function main() {
  /** @type {(selector: string) => HTMLElement} */
  const find = selector => /** @type {HTMLElement} */ (document.querySelector(selector));
  const answer = readDocument(JSON.parse(find("#data").textContent || ""));

  document.title = `heapscope ${answer.command} ${answer.subject || ""}`;
  find("h1").append(` ${answer.command} `, element("span", "", answer.subject || ""));
  find("main").replaceChildren(...layOut(answer));
  searchStacks(find("main"));
  [...document.querySelectorAll("h2")].slice(0, 20).forEach((heading, i) => {
    const link = element("a", "", (heading.textContent || "").split(":")[0]);
    heading.id = `part-${i}`;
    link.setAttribute("href", `#${heading.id}`);
    find("nav").append(link);
  });
}

main();
