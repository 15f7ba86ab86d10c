// What the colours mean. Each has a second cue: a width, a level, a sign or a name.

import { grouped } from '../collections.js';
import { farEnd } from '../fabric.js';
import { counted, naturally, short } from '../format.js';
import { state } from '../state.js';

/**
 * @typedef {import('../fabric.js').Device} Device
 * @typedef {import('../fabric.js').Cable} Cable
 * @typedef {{colour: string, level: number}} Tint The colour is a variable of the style sheet. Level 4 is the highest.
 * @typedef {{text: string, colour: string, level?: number, only?: string}} Key
 * @typedef {{tints: Map<Device | Cable, Tint>, tags: {name: string, colour: string, members: Device[]}[], legend: Key[], note?: string}} Colouring
 * @typedef {{column: number, limits: number[], unit: string, none: string}} Scale
 */

export const MODES = ['state', 'errors', 'traffic', 'congestion', 'tenant', 'job'];

/** @type {Record<string, Scale>} */
const SCALES = {
  traffic: { column: 0, limits: [1, 25, 50, 85], unit: '% of a link', none: 'No cable carries traffic.' },
  congestion: { column: 1, limits: [1e4, 1e6, 1e7, 1e8], unit: ' wait ticks a second', none: 'No port is waiting.' },
  errors: { column: 2, limits: [1, 100, 1e4, 1e6], unit: ' errors', none: 'No port has counted an error.' },
};
const HUES = 8;
const MOST_KEYS = 8;

/** A device is as hot as its hottest cable. @param {Scale} scale @returns {Colouring} */
function byHeat({ column, limits, unit, none }) {
  const tints = new Map();
  const levels = limits.map((_, at) => ({ colour: `heat-${at + 1}`, level: at + 1 }));
  for (const [id, row] of Object.entries(state.tables.heat)) {
    const cable = state.fabric.cables.get(Number(id));
    const tint = levels[limits.filter((limit) => row[column] >= limit).length - 1];
    for (const part of cable?.isUp && tint ? [cable, cable.a, cable.b] : []) {
      if ((tints.get(part)?.level ?? 0) < tint.level) tints.set(part, tint);
    }
  }
  const legend = levels.map((tint, at) => ({
    ...tint,
    text: `${at ? '' : 'from '}${short(limits[at])}${at === limits.length - 1 ? unit : ''}`,
  }));
  const note = state.tables.counters.read_at ? none : 'The counters have not been read yet.';
  return { tints, tags: [], legend, note: tints.size ? undefined : note };
}

/** A leaf has the colour of most of its hosts. @param {Record<string, number[]>} table @param {string} noun @param {string | undefined} only */
function byMembers(table, noun, only) {
  const all = Object.keys(table)
    .sort(naturally)
    .map((name, at) => ({
      name,
      colour: `hue-${at % HUES}`,
      members: table[name].flatMap((id) => state.fabric.devices.get(id) ?? []),
    }));
  const tags = all.some((tag) => tag.name === only) ? all.filter((tag) => tag.name === only) : all;
  /** @type {Map<Device, Tint>} */
  const tints = new Map(tags.flatMap(({ colour, members }) => members.map((host) => [host, { colour, level: 4 }])));
  const homes = [...tints].flatMap(([host, tint]) => host.cables.map((cable) => ({ leaf: farEnd(cable, host), tint })));
  for (const [leaf, guests] of grouped(homes, (home) => home.leaf)) {
    const [commonest] = [...grouped(guests, (guest) => guest.tint.colour).values()].sort((a, b) => b.length - a.length);
    tints.set(leaf, commonest[0].tint);
  }
  const legend = tags.slice(0, MOST_KEYS).map(({ name, colour }) => ({ text: name, colour, only: name }));
  const note = !all.length
    ? `There are no ${noun}s.`
    : tags.length > MOST_KEYS
      ? `of ${counted(tags.length, noun)}`
      : undefined;
  return { tints, tags, legend, note };
}

/** @param {string} mode @param {string | undefined} only @returns {Colouring} */
export function colouring(mode, only) {
  if (mode === 'tenant') return byMembers(state.tables.tenants, mode, only);
  if (mode === 'job') return byMembers(state.tables.jobs, mode, only);
  return Object.hasOwn(SCALES, mode) ? byHeat(SCALES[mode]) : { tints: new Map(), tags: [], legend: [] };
}

/** @param {Cable} cable */
export function heatInWords(cable) {
  const row = state.tables.heat[cable.id] ?? [0, 0, 0];
  return Object.values(SCALES).flatMap(({ column, unit }) => (row[column] ? short(row[column]) + unit : []));
}
