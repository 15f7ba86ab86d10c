// Which scene shows what is open.

import { grouped, most } from '../collections.js';
import { farEnd } from '../fabric.js';
import { cards } from './cards.js';
import { backToBack, flat } from './flat.js';
import { star } from './star.js';
import { tree } from './tiers.js';

/** @import { Device, Fabric, Switch } from '../fabric.js' */

/** A tier whose switches would be closer than this is shown pod by pod. */
const LEAST_PITCH = 14;

/** Whether the whole fabric is too crowded to name its switches. @param {Fabric} fabric @param {number} width */
export function isCrowded({ switches, pods, shape }, width) {
  const widest = most([...grouped(switches, (it) => it.spot.tier).values()], (row) => row.length);
  return pods.length > 1 && (shape === 'tree' ? (width - 80) / (1.35 * widest) < LEAST_PITCH : switches.length > 100);
}

/**
 * @param {Fabric} fabric @param {Device | number | null} open A switch, a pod, or nothing.
 * @param {number} width @param {number} height
 */
export function sceneOf(fabric, open, width, height) {
  if (open !== null && typeof open !== 'number') return star(open, width, height);
  if (!fabric.switches.length) return backToBack(fabric, width, height);
  const isAbove = (/** @type {Switch} */ it) =>
    it.spot.pod === null && it.cables.some((cable) => farEnd(cable, it).spot?.pod === open);
  const switches = fabric.switches.filter((it) => open === null || it.spot.pod === open || isAbove(it));
  if (fabric.shape !== 'tree') return flat(fabric, switches, width, height);
  return open === null && isCrowded(fabric, width)
    ? cards(fabric, width, height)
    : tree(fabric, switches, width, height);
}
