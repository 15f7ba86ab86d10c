// All that the page knows, and who is told when it changes.

import { Fabric } from './fabric.js';

/** @typedef {import('./types.js').Tables} Tables */
/** @typedef {keyof Tables | 'fabric' | 'troubles' | 'link' | 'clock' | 'address' | 'chosen' | 'theme'} Topic */
/** @typedef {'connecting' | 'live' | 'lost' | 'unauthorized'} Link */

/** @returns {Tables} */
const blank = () => ({
  status: {},
  nodes: {},
  cables: {},
  spots: {},
  layout: {},
  findings: {},
  doctor: {},
  heat: {},
  counters: {},
  tenants: {},
  jobs: {},
  events: {},
  notes: {},
});

export const state = {
  tables: blank(),
  fabric: new Fabric(blank()),
  /** The worst first. @type {import('./types.js').Finding[]} */
  findings: [],
  /** @type {Map<import('./fabric.js').Part, import('./fabric.js').Trouble>} */
  troubles: new Map(),
  /** @type {Link} */
  link: 'connecting',
  /** By the manager's clock, which is `skew` ahead of ours: when it last answered. */
  heardAt: 0,
  skew: 0,
  /** What the open panel is about, by handle. The map shows it. */
  chosen: { handles: /** @type {string[]} */ ([]), isRoute: false },
};

/** @param {import('./types.js').Finding} finding */
export const isUrgent = (finding) => finding.severity !== 'advice';

export const managerTime = () => Date.now() + state.skew;

/** @type {Set<{topics: Topic[], react: () => unknown}>} */
const listeners = new Set();

/**
 * Calls `react` now, and after each change of a topic until `until` is aborted.
 * @param {Topic[]} topics @param {() => unknown} react @param {AbortSignal} [until]
 */
export function follow(topics, react, until) {
  const listener = { topics, react };
  listeners.add(listener);
  until?.addEventListener('abort', () => listeners.delete(listener));
  react();
}

/** @param {Topic[]} topics */
export function announce(...topics) {
  for (const listener of [...listeners]) {
    if (listeners.has(listener) && listener.topics.some((topic) => topics.includes(topic))) listener.react();
  }
}

/** @param {string[]} handles @param {boolean} [isRoute] */
export function choose(handles, isRoute = false) {
  if (JSON.stringify(state.chosen) === JSON.stringify({ handles, isRoute })) return;
  state.chosen = { handles, isRoute };
  announce('chosen');
}

/** @param {{is_whole: boolean, patches: Record<string, Record<string, unknown>>[]}} changes */
export function apply({ is_whole, patches }) {
  if (is_whole) state.tables = blank();
  const tables = /** @type {Record<string, Record<string, unknown>>} */ (state.tables);
  const topics = /** @type {Topic[]} */ (is_whole ? Object.keys(tables) : patches.flatMap(Object.keys));
  for (const [name, rows] of patches.flatMap(Object.entries)) {
    // A job may be called __proto__.
    Object.setPrototypeOf((tables[name] ??= {}), null);
    for (const [key, row] of Object.entries(rows)) {
      if (row === null) delete tables[name][key];
      else tables[name][key] = row;
    }
  }
  /** @param {Topic[]} some */
  const changed = (...some) => some.some((topic) => topics.includes(topic));
  if (changed('nodes', 'cables', 'spots', 'layout')) {
    state.fabric = new Fabric(state.tables);
    topics.push('fabric');
  }
  if (changed('fabric', 'findings', 'doctor') || patches.some((patch) => patch.status?.drains)) {
    const { findings, doctor, status } = state.tables;
    state.findings = [...new Set(doctor.order)].map((key) => findings[key]);
    state.troubles = state.fabric.troubles(state.findings, status.drains ?? []);
    topics.push('troubles');
  }
  announce(...topics);
}
