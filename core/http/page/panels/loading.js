// Parts of a panel that come from the manager.

import { fill, h } from '../dom.js';
import { follow } from '../state.js';
import { aside, complaint } from '../words.js';

/** @typedef {import('../dom.js').Child} Child */

/** However stormy the fabric, a panel asks no more often than this. */
const REST_MS = 400;

/**
 * An element that holds what `load` gives, and is loaded again after each change of a topic.
 * @param {import('../state.js').Topic[]} topics @param {AbortSignal} until @param {() => Promise<Child[]>} load
 */
export function loaded(topics, until, load) {
  const element = h('div', {}, aside('Loading…'));
  let isBusy = false;
  let isDue = false;
  const reload = async () => {
    isDue = true;
    if (isBusy) return;
    isBusy = true;
    while (isDue && !until.aborted) {
      isDue = false;
      fill(element, ...(await load().catch((error) => [complaint(error)])));
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    isBusy = false;
  };
  follow([...topics, 'link'], reload, until);
  return { element, reload };
}

/**
 * Shows in `place` that an order is under way, and then how it went.
 * @param {HTMLElement} place @param {string} doing @param {() => Promise<Child[]>} act
 */
export async function attempt(place, doing, act) {
  fill(place, h('p', { class: 'faint', role: 'status' }, doing));
  fill(place, ...(await act().catch((error) => [complaint(error)])));
  place.scrollIntoView({ block: 'nearest' });
}

/** @param {string} verb @param {() => unknown} act @param {Child[]} fields */
export function form(verb, act, ...fields) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    act();
  };
  return h('form', { submit }, ...fields, h('div', { class: 'actions' }, h('button', { class: 'primary' }, verb)));
}

/** @param {string} placeholder @param {import('../dom.js').Attributes} [more] */
export const textBox = (placeholder, more) =>
  h('input', { required: true, autocomplete: 'off', spellcheck: 'false', placeholder, ...more });
