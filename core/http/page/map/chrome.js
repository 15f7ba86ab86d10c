// What stands round the map: the trail, the choice of colours, the legend and the latest events.

import { address, go, linkTo } from '../address.js';
import { byId, fill, h } from '../dom.js';
import { TROUBLES } from '../fabric.js';
import { inWords, number } from '../format.js';
import { follow, state } from '../state.js';
import { eventLine, sign } from '../words.js';
import { MODES } from './colouring.js';

const LATEST = 3;

/** The value of `open` for the whole fabric. */
export const WHOLE = 'all';

/** @param {import('../fabric.js').Device | number | null} open @returns {[name: string, open: string][]} */
export function trailTo(open) {
  const device = typeof open === 'number' ? null : open;
  const pod = state.fabric.pods[typeof open === 'number' ? open : (device?.spot?.pod ?? -1)];
  const steps = [['Fabric', WHOLE], pod && [pod, pod], device && [device.name, device.guid]];
  return /** @type {[string, string][]} */ (steps.filter(Boolean));
}

/** @param {import('../fabric.js').Device | number | null} open @param {import('./colouring.js').Colouring} colouring */
export function showChrome(open, { legend, note }) {
  const steps = trailTo(open);
  const hint =
    open instanceof Object
      ? 'Choose a cable'
      : open === null && state.fabric.pods.length
        ? 'Choose a part to open it'
        : 'Choose a switch, and again to open it';
  fill(
    byId('trail'),
    ...steps.map(([name, value], at) =>
      at === steps.length - 1 ? h('strong', {}, name) : h('a', { href: linkTo({ open: value }) }, name),
    ),
    state.fabric.switches.length > 0 && h('span', { class: 'faint wide-only' }, hint),
  );

  const { colour = MODES[0], only } = address();
  /** @type {HTMLSelectElement} */ (byId('colour')).value = MODES.includes(colour) ? colour : MODES[0];
  const counts = TROUBLES.map((trouble) => [...state.troubles.values()].filter((it) => it === trouble).length);
  const troubles = TROUBLES.map(
    (trouble, at) =>
      (counts[at] > 0 || !(legend.length || note)) &&
      h('li', {}, sign(trouble), trouble, counts[at] > 0 && h('b', {}, number(counts[at]))),
  );
  const keys = legend.map((key) =>
    h(
      'li',
      {},
      h('span', { class: `swatch ${key.colour}` }),
      key.only ? h('a', { href: linkTo({ only: only ? '' : key.only }) }, key.text, only && ' ✕') : key.text,
    ),
  );
  fill(byId('legend'), ...keys, note && h('li', { class: 'faint' }, note), ...troubles);
}

export function startChrome() {
  const choice = /** @type {HTMLSelectElement} */ (byId('colour'));
  choice.append(...MODES.map((mode) => h('option', { value: mode }, inWords(mode))));
  choice.addEventListener('change', () => go({ colour: choice.value, only: '' }));
  follow(['events', 'fabric'], () =>
    fill(byId('ticker'), ...Object.values(state.tables.events).slice(-LATEST).reverse().map(eventLine)),
  );
}
