// The tables as a graph, and what ails each part of it.

import { grouped } from './collections.js';
import { naturally } from './format.js';

/**
 * @typedef {import('./types.js').Place} Place
 * @typedef {{label: string, tier: number, pod: number | null, run: number, runName: string, x: number, y: number}} Spot
 * @typedef {{guid: string, name: string, server: string | null, isUp: boolean, cables: Cable[], spot?: Spot}} Device
 *   Only a switch has a spot.
 * @typedef {{id: number, a: Device, aPort: number, b: Device, bPort: number, gbps: number, isUp: boolean}} Cable
 * @typedef {Device & {spot: Spot}} Switch
 * @typedef {Device | Cable} Part
 * @typedef {'down' | 'error' | 'warning' | 'drained'} Trouble
 */

/** The gravest first. @type {Trouble[]} */
export const TROUBLES = ['down', 'error', 'warning', 'drained'];

/** @param {Cable} cable @param {Device} near */
export const farEnd = (cable, near) => (cable.a === near ? cable.b : cable.a);

/** @param {Cable} cable @param {Device} near */
export const portAt = (cable, near) => (cable.a === near ? cable.aPort : cable.bPort);

/** @param {Cable} cable */
export const isTrunk = (cable) => Boolean(cable.a.spot && cable.b.spot);

/** @param {Part} part */
export const titleOf = (part) =>
  'a' in part ? `${part.a.name}:${part.aPort} – ${part.b.name}:${part.bPort}` : part.name;

/** A name that the manager takes for it, whatever its description holds. @param {Part} part */
export const handleOf = (part) => ('a' in part ? `${part.a.guid}:${part.aPort}` : part.guid);

/** A host is in its first leaf's. @param {Device} device */
export const podOf = (device) =>
  (device.spot ?? device.cables.map((cable) => farEnd(cable, device).spot)[0])?.pod ?? null;

export class Fabric {
  /** @type {Map<number, Device>} */ devices = new Map();
  /** @type {Map<string | null, Device>} */ byGuid = new Map();
  /** @type {Map<number, Cable>} */ cables = new Map();

  /** @param {import('./types.js').Tables} tables */
  constructor({ nodes, cables, spots, layout }) {
    this.shape = layout.shape ?? 'tree';
    this.pods = layout.pods ?? [];
    for (const [id, [digits, name, server, isUp]] of Object.entries(nodes)) {
      /** @type {Device} */
      const device = {
        guid: `0x${digits.padStart(16, '0')}`,
        name,
        server,
        isUp: Boolean(isUp),
        cables: [],
        spot: undefined,
      };
      if (spots[id]) {
        const [label, tier, pod, run, runName, x, y] = spots[id];
        device.spot = { label, tier, pod, run, runName, x, y };
      }
      this.devices.set(Number(id), device);
      this.byGuid.set(device.guid, device);
    }
    for (const [id, [near, aPort, far, bPort, gbps, isUp]] of Object.entries(cables)) {
      const [a, b] = [this.devices.get(near), this.devices.get(far)];
      if (!a || !b) continue;
      const cable = { id: Number(id), a, aPort, b, bPort, gbps, isUp: Boolean(isUp) };
      this.cables.set(cable.id, cable);
      a.cables.push(cable);
      if (a !== b) b.cables.push(cable);
    }
    const all = [...this.devices.values()];
    this.switches = /** @type {Switch[]} */ (all.filter((device) => device.spot));
    this.hosts = all.filter((device) => !device.spot);
    /** @type {Map<string | null, Device[]>} */
    this.servers = grouped(this.hosts, (host) => host.server);
    this.servers.delete(null);
  }

  /** The cable in a port, or else the device. @param {Place} place @returns {Part | undefined} */
  at({ node_guid, port }) {
    const device = this.byGuid.get(node_guid);
    const isHere = (/** @type {Cable} */ it) =>
      (it.a === device && it.aPort === port) || (it.b === device && it.bPort === port);
    return device?.cables.find(isHere) ?? device;
  }

  /** What {@link handleOf} gave. @param {string} handle */
  find(handle) {
    const [node_guid, port = '0'] = handle.split(':');
    return this.at({ name: '', node_guid, port: Number(port) });
  }

  serverNames() {
    return /** @type {string[]} */ ([...this.servers.keys()]).sort(naturally);
  }

  /** @param {import('./types.js').Finding[]} findings @param {import('./types.js').Drain[]} drains */
  troubles(findings, drains) {
    /** @type {Map<Part, Trouble>} */
    const troubles = new Map();
    /** @param {Part | undefined} part @param {Trouble} trouble */
    const note = (part, trouble) => part && !troubles.has(part) && troubles.set(part, trouble);
    for (const parts of [this.devices, this.cables]) parts.forEach((part) => part.isUp || note(part, 'down'));
    for (const { place } of drains) note(this.at(place), 'drained');
    for (const { kind, severity, places } of findings) {
      // For a missing rail the place is one that is there, and whose cable is sound.
      const partAt = (/** @type {Place} */ place) =>
        kind === 'missing_rail' ? this.byGuid.get(place.node_guid) : this.at(place);
      if (severity !== 'advice') places.forEach((place) => note(partAt(place), severity));
    }
    return troubles;
  }
}
