// The route between two hosts. The map draws it.

import { address, go } from '../address.js';
import { read } from '../api.js';
import { field, h } from '../dom.js';
import { counted, number } from '../format.js';
import { choose, state } from '../state.js';
import { aside, placeLink } from '../words.js';
import { form, loaded, textBox } from './loading.js';

/** A server with several adapters stands for its first. @param {string} name */
const asPort = (name) => {
  const adapters = state.fabric.servers.get(name) ?? [];
  return adapters.length > 1 ? adapters.reduce((a, b) => (b.isUp && (!a.isUp || b.name < a.name) ? b : a)).guid : name;
};

/** @param {AbortSignal} until */
export function route(until) {
  const { from = '', to = '' } = address();
  const [start, end] = [from, to].map((value) => textBox('A server, adapter, GUID or LID', { value, list: 'names' }));
  const draw = () => go({ from: start.value.trim(), to: end.value.trim(), open: '' });
  const { element } = loaded(['events', 'fabric'], until, async () => {
    if (!from || !to) return [aside('The route is drawn on the map, as the switches hold it now.')];
    /** @type {import('../types.js').Trace} */
    const trace = await read('trace', { from: asPort(from), to: asPort(to) }).catch((error) => {
      if (!until.aborted) choose([]);
      throw error;
    });
    const ends = [trace.from.node_guid, trace.to.node_guid].map(String);
    if (!until.aborted) choose([...ends, ...trace.hops.map((hop) => `${hop.from.node_guid}:${hop.from.port}`)], true);
    const hops = trace.hops.map((hop) =>
      h('li', {}, placeLink(hop.from), ' → ', placeLink(hop.to), h('small', {}, ` ${hop.link}`)),
    );
    return [
      h('h3', {}, `${counted(hops.length, 'cable')}, ${number(trace.mbps / 1000)} Gb/s, MTU ${trace.mtu ?? 'unknown'}`),
      h('ol', { class: 'hops', 'aria-label': 'Route' }, ...hops),
    ];
  });
  return [form('Draw the route', draw, field('From', start), field('To', end)), element];
}
