// A large tree, pod by pod.

import { clamp, grouped, most } from '../collections.js';
import { isTrunk } from '../fabric.js';
import { counted } from '../format.js';
import { MOST_INNER_CABLES, Scene, hostsOf, isInner, podNames } from './scene.js';
import { layTiers } from './tiers.js';

/** @import { Fabric, Switch } from '../fabric.js' */

const LOW_CARD = 72;

/**
 * Rows of cards that fill the room. Pods far smaller than the rest share a low row at the end.
 * @param {Switch[][]} pods @param {number} width @param {number} room
 */
function arrange(pods, width, room) {
  const largest = most(pods, (pod) => pod.length);
  const { large = [], small = [] } = Object.fromEntries(
    grouped(pods.keys(), (pod) => (8 * pods[pod].length < largest ? 'small' : 'large')),
  );
  const height = room - LOW_CARD * Math.sign(small.length);
  const aspect = clamp(largest / 28, 1.35, 3);
  const sizeWith = (/** @type {number} */ columns) =>
    Math.min(width / columns / aspect, height / Math.ceil(large.length / columns));
  const columns = large.map((_, at) => at + 1).reduce((best, it) => (sizeWith(it) > sizeWith(best) ? it : best));
  /** @param {number[]} some @param {number} count @param {number} h */
  const rowsOf = (some, count, h) =>
    [...grouped(some, (pod) => Math.floor(some.indexOf(pod) / count)).values()].map((row) => ({
      row,
      w: width / count,
      h,
    }));
  const tall = clamp(height / Math.ceil(large.length / columns), LOW_CARD, 310);
  return [...rowsOf(large, columns, tall), ...rowsOf(small, columns, LOW_CARD)];
}

/** A card for each pod, and one line from it to the core. @param {Fabric} fabric @param {number} width @param {number} height */
export function cards(fabric, width, height) {
  const byPod = grouped(fabric.switches, (it) => it.spot.pod);
  const [core, pods] = [byPod.get(null) ?? [], fabric.pods.map((_, pod) => byPod.get(pod) ?? [])];
  const coreHeight = core.length ? 34 + 30 * new Set(core.map((it) => it.spot.tier)).size : 0;
  let y = coreHeight + 22;
  const rows = arrange(pods, width - 20, height - y);
  const lane = Math.min(3, width / 300);
  const gutter = 8 + lane * rows.length;
  const scene = new Scene(
    width,
    Math.max(
      height,
      rows.reduce((sum, row) => sum + row.h, y),
    ),
  );
  if (core.length) {
    scene.frames.push({ x: 10, y: 8, w: width - 20, h: coreHeight, pod: null });
    scene.captions.push({
      x: 18,
      y: 20,
      texts: [`Core · ${counted(core.length, 'switch')}`],
      room: width,
      align: 'left',
      isStrong: true,
    });
    layTiers(scene, core, { x: 18, y: 28, w: width - 36, h: coreHeight - 24 });
  }
  rows.forEach((shelf, depth) => {
    shelf.row.forEach((pod, column) => {
      const [x, w, h, name] = [10 + gutter + column * shelf.w, shelf.w - gutter, shelf.h - 8, fabric.pods[pod]];
      scene.frames.push({ x, y, w, h, pod });
      const servers = new Set(pods[pod].flatMap(hostsOf).flatMap((host) => host.server ?? [])).size;
      const texts = [...(servers ? [`${name} · ${counted(servers, 'server')}`] : []), ...podNames(name)];
      scene.captions.push({ x: x + 7, y: y + 12, texts, room: Math.max(w - 40, w / 2), align: 'left', isStrong: true });
      if (pods[pod].length) layTiers(scene, pods[pod], { x: x + 6, y: y + 24, w: w - 12, h: h - 30 });
      const riser = x - 6 - lane * depth;
      const cables = pods[pod].flatMap((it) => it.cables.filter((cable) => isTrunk(cable) && !isInner(cable)));
      if (cables.length)
        scene.bundles.push({
          points: [
            { x, y: y + 12 },
            { x: riser, y: y + 12 },
            { x: riser, y: 8 + coreHeight },
          ],
          cables,
        });
    });
    y += shelf.h;
  });
  scene.addCables(fabric.switches, isInner, MOST_INNER_CABLES * 1.5);
  return scene;
}
