// The stacks of `stacks`, which fold and can be searched, and the lines that open to show more.
/* global element, formatCount, searchBox */
/* exported isStack, drawStack, attachMore, searchStacks */

const STACKS_OPEN = 6;

/** @param {Block} block */
const isStack = block => block.key === "thread" || block.key === "task";

/** @param {Block} block */
const drawStack = block => element("details", "stack", element("summary", "", block.title || ""));

/**
 * Make the last line of `into` open to show more. Returns the element that is to hold that.
 * @param {HTMLElement} into
 */
function attachMore(into) {
  const last = into.lastElementChild;
  const summary = element("summary", "", "More");
  if (last && last.tagName === "P") {
    summary.className = last.className;
    summary.replaceChildren(...last.childNodes);
    last.remove();
  } else if (last && last.tagName === "SUMMARY") {
    summary.textContent = "All of these threads";
  }
  return into.appendChild(element("details", "more", summary));
}

/**
 * Whether the text that `details` folds away has `wanted`.
 * @type {(details: Element, wanted: string) => boolean}
 */
const hides = (details, wanted) =>
  [...details.children].slice(1).some(child => (child.textContent || "").toLowerCase().includes(wanted));

/**
 * Open the first stacks, and put a search before them all.
 * @param {HTMLElement} main
 */
function searchStacks(main) {
  const stacks = /** @type {HTMLDetailsElement[]} */ ([...main.querySelectorAll("details.stack")]);
  const more = /** @type {HTMLDetailsElement[]} */ ([...main.querySelectorAll("details.more")]);
  const note = element("p", "faint note");
  /** @type {(wanted: string, printing: boolean) => void} */
  const filter = (wanted, printing) => {
    stacks.forEach((stack, i) => {
      stack.hidden = !(stack.textContent || "").toLowerCase().includes(wanted);
      stack.open = printing || Boolean(wanted) || (i < STACKS_OPEN && !stack.closest(".more"));
    });
    more.forEach(details => { details.open = Boolean(wanted) && hides(details, wanted); });
    const matches = stacks.filter(stack => !stack.hidden).length;
    note.textContent = wanted ? `${formatCount(matches)} of the ${formatCount(stacks.length)} stacks on this page match.` : "";
  };
  const card = stacks.length ? stacks[0].closest("section") : null;
  if (card)
    card.prepend(searchBox("Search the stacks", filter), note);
  filter("", false);
}
