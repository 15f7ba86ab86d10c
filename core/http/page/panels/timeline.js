// What happened, from the manager's history.

import { address, linkTo } from '../address.js';
import { order } from '../api.js';
import { grouped, most } from '../collections.js';
import { h, svg } from '../dom.js';
import { clock, counted } from '../format.js';
import { managerTime } from '../state.js';
import { aside, eventLine, toneOf } from '../words.js';
import { loaded } from './loading.js';

/** @typedef {import('../types.js').Happening} Happening */

/** @type {Record<string, [title: string, hours: number]>} */
const SPANS = { '': ['Last hour', 1], day: ['Day', 24], week: ['Week', 168], month: ['Month', 720] };
const BARS = 60;
const MOST_ENTRIES = 500;

/** Faults rise above the line, and all else hangs below it. @param {Happening[]} entries @param {number} start @param {number} end */
function strip(entries, start, end) {
  const barOf = (/** @type {Happening} */ entry) =>
    Math.min(BARS - 1, Math.floor((BARS * (Date.parse(entry.time) - start)) / (end - start)));
  const bars = [...grouped(entries, barOf)];
  const tallest = most(bars, ([, some]) => some.length);
  const rectangles = bars.flatMap(([x, some]) => {
    const faults = some.filter((entry) => ['down', 'warning'].includes(toneOf(entry))).length;
    const [up, down] = [faults, some.length - faults].map((count) => 15 * Math.sqrt(count / tallest));
    return [
      svg('rect', { class: 'fault', x, y: 15 - up, width: 0.8, height: up }),
      svg('rect', { x, y: 15, width: 0.8, height: down }),
    ];
  });
  return h(
    'figure',
    { class: 'strip' },
    svg(
      'svg',
      { viewBox: `0 0 ${BARS} 30`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      svg('path', { d: `M0 15H${BARS}` }),
      ...rectangles,
    ),
    h('figcaption', {}, h('span', {}, clock(start)), h('span', {}, 'faults are above the line'), h('span', {}, 'now')),
  );
}

/** @param {AbortSignal} until */
export function timeline(until) {
  const { since = '' } = address();
  const hours = (Object.hasOwn(SPANS, since) ? SPANS[since] : SPANS[''])[1];
  const { element } = loaded(['events', 'notes', 'address'], until, async () => {
    const start = managerTime() - hours * 3_600_000;
    const words = ['list', `since=${new Date(start).toISOString()}`, `limit=${MOST_ENTRIES}`];
    /** @type {{entries: Happening[], has_more: boolean}} */
    const { entries, has_more } = await order('service', { name: 'history', words });
    const choices = Object.entries(SPANS).map(([key, [title]]) =>
      h('a', { href: linkTo({ since: key }), 'aria-current': key === since && 'true' }, title),
    );
    return [
      h('p', { class: 'choices' }, ...choices),
      entries.length
        ? strip(entries, has_more ? Date.parse(entries[0].time) : start, managerTime())
        : aside('Nothing happened.'),
      h('ol', { class: 'events', 'aria-label': 'Timeline' }, ...entries.reverse().map(eventLine)),
      has_more && aside(`These are the last ${counted(MOST_ENTRIES, 'entry')}; \`rsm history\` has the rest.`),
    ];
  });
  return [element];
}
