// Counters over time, summed over the cables of what is chosen.

import { read } from '../api.js';
import { most } from '../collections.js';
import { h, svg } from '../dom.js';
import { short, span } from '../format.js';
import { aside } from '../words.js';
import { loaded } from './loading.js';

/** @typedef {[time: number, sample: Record<string, number>]} Round */

const SERIES = [
  ['gbps', 'Traffic', 'Gb/s'],
  ['errors_per_second', 'Errors', 'a second'],
  ['waits_per_second', 'Waiting', 'ticks/s'],
];
const MOST_CABLES = 1024;

/** @param {Round[]} rounds @param {string[]} series */
function chart(rounds, [key, title, unit]) {
  const [start, end] = [rounds[0][0], rounds[rounds.length - 1][0]];
  const peak = most(rounds, (round) => round[1][key]);
  const points = rounds
    .map(([time, sample]) => `${(100 * (time - start)) / (end - start)},${29 - (27 * sample[key]) / (peak || 1)}`)
    .join(' ');
  return h(
    'figure',
    {},
    h('figcaption', {}, title, h('strong', {}, short(rounds[rounds.length - 1][1][key]), h('small', {}, ` ${unit}`))),
    svg(
      'svg',
      { viewBox: '0 0 100 30', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      svg('polygon', { points: `0,30 ${points} 100,30` }),
      svg('polyline', { points }),
    ),
    h('small', {}, `peak ${short(peak)}`),
  );
}

/** @param {() => import('../fabric.js').Part[]} partsNow @param {AbortSignal} until */
export function trend(partsNow, until) {
  return loaded(['counters', 'chosen'], until, async () => {
    const cables = [...new Set(partsNow().flatMap((part) => ('a' in part ? [part] : part.cables)))];
    if (!cables.length || cables.length > MOST_CABLES) return [];
    /** @type {Round[]} */
    const rounds = await read('page/trend', { cables: cables.map((cable) => cable.id).join(',') });
    if (rounds.length < 2)
      return [h('h3', {}, 'Counters'), aside('A graph follows once the counters have been read twice.')];
    return [
      h('h3', {}, `Counters over the last ${span(rounds[rounds.length - 1][0] - rounds[0][0])}`),
      h('div', { class: 'trends' }, ...SERIES.map((series) => chart(rounds, series))),
    ];
  }).element;
}
