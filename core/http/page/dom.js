// Builds elements. A string always becomes text, so no description can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * An attribute whose value is a function listens to the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => dress(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Every card has buttons of the same text, so its heading counts too. @param {Element} element */
const wordsOf = (element) => `${element.closest('li')?.querySelector('h3')?.textContent}\n${element.textContent}`;

/**
 * Replaces the children, unless they would look the same. The focus stays on what has the same words.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const fresh = present(children);
  /** @param {Node | string} child @param {number} at */
  const isSame = (child, at) => parent.childNodes[at].isEqualNode(typeof child === 'string' ? new Text(child) : child);
  if (fresh.length === parent.childNodes.length && fresh.every(isSame)) return;
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const words = focused && wordsOf(focused);
  parent.replaceChildren(...fresh);
  const twin = focused && [...parent.querySelectorAll(focused.tagName)].find((it) => wordsOf(it) === words);
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** @param {string} text @param {(event: Event) => unknown} click @param {string} [look] */
export const button = (text, click, look) => h('button', { type: 'button', class: look, click }, text);

/** @param {string} text @param {HTMLElement} control */
export const field = (text, control) => h('label', { class: 'field' }, h('span', {}, text), control);

/** @param {string[]} headings @param {Child[][]} rows */
export const table = (headings, rows) =>
  h(
    'table',
    {},
    h('thead', {}, h('tr', {}, ...headings.map((text) => h('th', { scope: 'col' }, text)))),
    h('tbody', {}, ...rows.map((cells) => h('tr', {}, ...cells.map((cell) => h('td', {}, cell))))),
  );

/**
 * Asks before an order is given.
 * @param {string} question @param {string} verb @param {Child[]} cost
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb, ...cost) {
  const dialog = h('dialog', { 'aria-label': question }, h('h2', {}, question), ...cost);
  const choices = [button('Cancel', () => dialog.close()), button(verb, () => dialog.close('yes'), 'primary')];
  dialog.append(h('div', { class: 'actions' }, ...choices));
  document.body.append(dialog);
  dialog.showModal();
  choices[0].focus();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    });
  });
}
