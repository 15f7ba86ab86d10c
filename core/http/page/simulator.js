// On a simulated fabric: ways to break it. Each acts on what is chosen, or else picks something.

import { address, go } from './address.js';
import { order } from './api.js';
import { button, byId, fill, h } from './dom.js';
import { farEnd, handleOf, isTrunk, titleOf } from './fabric.js';
import { counted, naturally } from './format.js';
import { follow, state } from './state.js';
import { complaint } from './words.js';

const JOB_SERVERS = 32;
const JOB_PREFIX = 'demo-';

/** @param {string} command */
const simulate = (command) => order('simulate', { command });

/** @template T @param {T[]} choices @param {string} what */
function anyOf(choices, what) {
  if (!choices.length) throw new Error(`no ${what} is left`);
  return choices[Math.floor(Math.random() * choices.length)];
}

const chosenPart = () => (state.chosen.handles.length === 1 ? state.fabric.find(state.chosen.handles[0]) : undefined);
/** @param {import('./fabric.js').Part} part */
const isSound = (part) => !state.troubles.has(part);

function aCable() {
  const part = chosenPart();
  const own = (part ? ('a' in part ? [part] : part.cables) : []).filter((cable) => cable.isUp);
  const all = own.length ? own : [...state.fabric.cables.values()].filter(isSound);
  return anyOf(all.some(isTrunk) ? all.filter(isTrunk) : all, 'sound cable');
}

async function pullCable() {
  const cable = aCable();
  await simulate(`pull ${handleOf(cable)}`);
  return `Pulled ${titleOf(cable)}.`;
}

/** By itself it spares the leaves where it can, and the manager's own. */
async function failSwitch() {
  const { switches } = state.fabric;
  const isOurs = (/** @type {import('./fabric.js').Device} */ it) =>
    it.cables.some((cable) => farEnd(cable, it).name === state.tables.status.name);
  const others = switches.filter((it) => isSound(it) && !isOurs(it));
  const upper = others.filter((it) => it.spot.tier > 1);
  const victim =
    switches.find((it) => it === chosenPart() && it.isUp) ?? anyOf(upper.length ? upper : others, 'switch');
  await simulate(`off ${victim.guid}`);
  return `Switched ${victim.name} off.`;
}

async function addErrors() {
  const cable = aCable();
  await simulate(`errors ${handleOf(cable)} 500/s`);
  return `${titleOf(cable)} now makes 500 errors a second.`;
}

/**
 * Sends, or stops sending, the traffic that a job announces.
 * @param {string} hostlist @param {boolean} isOn
 */
export function runJob(hostlist, isOn) {
  const gbps = state.fabric.hosts.find((host) => host.cables.length)?.cables[0].gbps ?? 100;
  return simulate(`ring ${hostlist} ${isOn ? 0.8 * gbps : 0}`);
}

async function startJob() {
  const { fabric, tables } = state;
  const busy = new Set(
    Object.values(tables.jobs)
      .flat()
      .map((id) => fabric.devices.get(id)?.server),
  );
  const free = fabric.serverNames().filter((name) => !busy.has(name) && fabric.servers.get(name)?.every(isSound));
  const size = Math.max(2, Math.min(JOB_SERVERS, Math.floor(fabric.servers.size / 4)));
  if (free.length < 2) throw new Error('a job needs two named servers that are free');
  const servers = Array.from(
    { length: Math.min(size, free.length) },
    () => free.splice(Math.random() * free.length, 1)[0],
  ).sort(naturally);
  let number = 1;
  while (tables.jobs[JOB_PREFIX + number]) number++;
  const hostlist = servers.join(',');
  await order('add_job', {
    name: JOB_PREFIX + number,
    traffic: { hosts: { hostlist, pattern: 'ring' } },
    wait_seconds: 0,
  });
  await runJob(hostlist, true);
  if (!address().colour) go({ colour: 'traffic' });
  return `Started ${JOB_PREFIX + number}, a ring of ${counted(servers.length, 'server')}.`;
}

async function mendAll() {
  const { fabric, tables } = state;
  const cables = [...fabric.cables.values()];
  const failing = cables.filter((cable) => tables.heat[cable.id]?.[2]);
  for (const { a, aPort, b, bPort } of failing) {
    await simulate(`errors ${a.guid}:${aPort} 0/s`);
    await simulate(`errors ${b.guid}:${bPort} 0/s`);
  }
  await simulate('mend');
  // A link that trains again is trusted again.
  for (const cable of failing.filter((it) => it.isUp && !isSound(it))) {
    await simulate(`pull ${handleOf(cable)}`);
    await simulate(`restore ${handleOf(cable)}`);
  }
  await simulate('traffic off');
  const demos = Object.keys(tables.jobs).filter((name) => name.startsWith(JOB_PREFIX));
  for (const name of demos) await order('remove_job', { name, wait_seconds: 0 });
  return 'Everything is mended, and the traffic has stopped.';
}

export function startSimulator() {
  const outcome = h('span', { class: 'outcome', role: 'status' });
  /** @param {string} text @param {() => Promise<string>} act */
  const offer = (text, act) => button(text, async () => fill(outcome, await act().catch(complaint)));
  byId('simulator').append(
    h('strong', {}, 'Simulated fabric'),
    offer('Pull a cable', pullCable),
    offer('Fail a switch', failSwitch),
    offer('Add errors', addErrors),
    offer('Start a job', startJob),
    offer('Mend all', mendAll),
    outcome,
  );
  outcome.append('Break it, and watch rsm respond.');
  follow(['status'], () => (byId('simulator').hidden = !state.tables.status.is_simulated));
}
