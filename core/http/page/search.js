// The search box. The manager resolves what is typed; the page only suggests.

import { go, showing } from './address.js';
import { byId, fill, h } from './dom.js';
import { naturally } from './format.js';
import { state } from './state.js';

const SUGGESTIONS = 12;

/** @param {string} typed */
function suggest(typed) {
  const { servers, devices } = state.fabric;
  const wanted = typed.trim().toLowerCase();
  const names = new Set([...servers.keys(), ...[...devices.values()].map((device) => device.name)]);
  const fitting = wanted
    ? /** @type {string[]} */ ([...names]).filter((name) => name.toLowerCase().includes(wanted))
    : [];
  const best = fitting
    .sort((a, b) => a.length - b.length)
    .slice(0, SUGGESTIONS)
    .sort(naturally);
  fill(byId('names'), ...best.map((value) => h('option', { value })));
}

export function startSearch() {
  const box = /** @type {HTMLInputElement} */ (byId('search-text'));
  const find = () => box.value.trim() && go(showing(box.value.trim()));
  byId('search').addEventListener('submit', (event) => {
    event.preventDefault();
    find();
  });
  document.addEventListener('input', (event) => {
    if (!(event.target instanceof HTMLInputElement) || !event.target.list) return;
    const wasPicked = !(event instanceof InputEvent) || event.inputType === 'insertReplacementText';
    if (wasPicked && event.target === box) find();
    else suggest(event.target.value);
  });
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}
