// The tabs beside the map. A panel lives until the part of the address that it shows changes.

import { address, linkTo } from '../address.js';
import { byId, fill, h } from '../dom.js';
import { choose, follow, isUrgent, state } from '../state.js';
import { details } from './details.js';
import { findings } from './findings.js';
import { jobs } from './jobs.js';
import { route } from './route.js';
import { tenants } from './tenants.js';
import { timeline } from './timeline.js';

/** @type {Record<string, [title: string, build: (until: AbortSignal) => import('../dom.js').Child[]]>} */
const TABS = {
  '': ['Findings', findings],
  timeline: ['Timeline', timeline],
  route: ['Route', route],
  jobs: ['Jobs', jobs],
  tenants: ['Tenants', tenants],
};

function openTab() {
  const { tab = '' } = address();
  return Object.hasOwn(TABS, tab) ? tab : '';
}

function showTabs() {
  const waiting = state.findings.filter(isUrgent).length;
  const links = Object.entries(TABS).map(([tab, [title]]) => {
    const isOpen = tab === openTab() && !address().show;
    const badge = !tab && waiting > 0 && h('span', { class: 'badge' }, String(waiting));
    return h(
      'a',
      { href: linkTo({ tab, show: '', from: '', to: '', since: '' }), 'aria-current': isOpen && 'page' },
      title,
      badge,
    );
  });
  fill(byId('tabs'), ...links);
}

export function startPanels() {
  let life = new AbortController();
  let shown = '';
  follow(['address', 'troubles'], showTabs);
  follow(['address'], () => {
    const { show, from, to, since } = address();
    const wanted = JSON.stringify([openTab(), show, from, to, since]);
    if (wanted === shown) return;
    shown = wanted;
    life.abort();
    life = new AbortController();
    choose([]);
    const panel = byId('panel');
    const hadFocus = panel.contains(document.activeElement);
    const [title, build] = TABS[openTab()];
    const content = show ? details(show, life.signal) : [h('h2', { class: 'unseen' }, title), ...build(life.signal)];
    panel.replaceChildren(h('div', {}, ...content));
    panel.scrollTop = 0;
    if (hadFocus) panel.focus({ preventScroll: true });
  });
}
