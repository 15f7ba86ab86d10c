// The manager's sentences and places, with links in place of GUIDs.

import { go, showing } from './address.js';
import { h } from './dom.js';
import { clock } from './format.js';
import { state } from './state.js';

/** @typedef {import('./types.js').Place} Place */

const LONGEST_HOSTLIST = 72;

/** A plain click keeps the rest of the view, as it is by then. @param {string} name @param {string} text */
export function nameLink(name, text) {
  const click = (/** @type {Event} */ event) => {
    if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    go(showing(name));
  };
  return h('a', { href: `#${new URLSearchParams({ show: name })}`, click }, text);
}

/** @param {string} hostlist */
export const hostlistLink = (hostlist) =>
  nameLink(hostlist, hostlist.length > LONGEST_HOSTLIST ? `${hostlist.slice(0, LONGEST_HOSTLIST)}…` : hostlist);

/** @param {Place} place */
export function placeLink({ name, node_guid, port }) {
  const suffix = port ? `:${port}` : '';
  return nameLink((node_guid ?? name) + suffix, (state.fabric.byGuid.get(node_guid)?.name ?? name) + suffix);
}

/** @param {string} text */
export function prose(text) {
  const pieces = text.split(/("[^"]*" \(0x[0-9a-f]{16}\)(?: port \d+)?|`[^`]+`)/);
  return pieces.map((piece, index) => {
    if (index % 2 === 0) return piece;
    const [, name, node_guid, port] = piece.match(/^"(.*)" \((\w+)\)(?: port (\d+))?$/) ?? [];
    return node_guid ? placeLink({ name, node_guid, port: Number(port ?? 0) }) : h('code', {}, piece.slice(1, -1));
  });
}

/** A sign whose shape says what its colour says. @param {string} kind @param {string} [meaning] */
export const sign = (kind, meaning) =>
  h('span', meaning ? { class: `sign ${kind}`, role: 'img', 'aria-label': meaning } : { class: `sign ${kind}` });

/** @param {unknown} error */
export const complaint = (error) =>
  h(
    'p',
    { class: 'note bad', role: 'alert' },
    sign('error'),
    h('span', {}, ...prose(error instanceof Error ? error.message : String(error))),
  );

/** @param {string} text */
export const success = (text) => h('p', { class: 'note', role: 'status' }, sign('ok'), h('span', {}, ...prose(text)));

/** @param {string} text */
export const aside = (text) => h('p', { class: 'faint' }, ...prose(text));

/** @param {import('./types.js').Happening} event */
export function toneOf({ text }) {
  if (/^(link|port) down/.test(text)) return 'down';
  if (text.startsWith('problem')) return 'warning';
  return /^((link|port) up|no longer|\w+ sweep done)/.test(text) ? 'ok' : 'plain';
}

/** @param {import('./types.js').Happening} event */
export const eventLine = (event) =>
  h(
    'li',
    {},
    h('time', { datetime: event.time }, clock(event.time)),
    sign(toneOf(event)),
    h('span', {}, ...prose(event.text)),
  );
