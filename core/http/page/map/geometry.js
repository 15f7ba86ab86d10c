// The course of a cable, and what lies under the pointer.

/**
 * @typedef {import('./scene.js').Scene} Scene
 * @typedef {import('./scene.js').Point} Point
 * @typedef {import('../fabric.js').Cable} Cable
 * @typedef {import('../fabric.js').Part} Part
 * @typedef {Part | import('./scene.js').Frame} Target
 * @typedef {[from: Point, bend: Point, to: Point]} Curve
 */

/** Parallel cables run side by side. @param {Scene} scene @param {Cable} cable @returns {Curve | undefined} */
export function curveOf(scene, cable) {
  const [a, b] = [scene.boxes.get(cable.a), scene.boxes.get(cable.b)];
  if (!a || !b) return undefined;
  const socket = scene.sockets.get(cable);
  if (scene.sockets.size && !socket) return undefined;
  const twins = cable.a.cables.filter((it) => it.a === cable.a && it.b === cable.b);
  const aside = (twins.indexOf(cable) - (twins.length - 1) / 2) * Math.min(5, Math.min(a.w, b.w) / twins.length);
  const [dx, dy] = [b.x - a.x, b.y - a.y];
  const length = Math.hypot(dx, dy) || 1;
  if (scene.pitch || Math.abs(dy) < 1) {
    // One that passes other switches arches round them.
    const isLong = !scene.pitch || (scene.isGrid && length > 1.3 * scene.pitch);
    const bow = 2 * aside + (isLong ? Math.min(length / 4, 0.75 * scene.pitch || 70) * Math.sign(dx || -dy) : 0);
    return [a, { x: a.x + dx / 2 + (bow * dy) / length, y: a.y + dy / 2 - (bow * dx) / length }, b];
  }
  const [from, to] = [a, b].map((box, at) => {
    const isHub = socket && box.w > (at ? a : b).w;
    return isHub ? socket : { x: box.x + aside, y: box.y + ((at ? -1 : 1) * Math.sign(dy) * box.h) / 2 };
  });
  return [from, { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 }, to];
}

/** @param {Curve} curve @param {number} t From 0 to 1. */
export const along = ([from, bend, to], t) => ({
  x: (1 - t) ** 2 * from.x + 2 * t * (1 - t) * bend.x + t ** 2 * to.x,
  y: (1 - t) ** 2 * from.y + 2 * t * (1 - t) * bend.y + t ** 2 * to.y,
});

/** A host's cable is too short to hold a sign, so its host stands for it. @param {Scene} scene @param {Target} target */
export function boxOf(scene, target) {
  if ('pod' in target) return { ...target, x: target.x + target.w / 2, y: target.y + target.h / 2 };
  if (!('a' in target)) return scene.boxes.get(target);
  const curve = curveOf(scene, target);
  const host =
    scene.sockets.size || !scene.boxes.keys().next().value?.spot
      ? undefined
      : [target.a, target.b].find((end) => !end.spot);
  if (!curve || host) return curve && host && scene.boxes.get(host);
  // The middle of a pod's cable to the core lies over some other pod.
  const isFromAPod = scene.bundles.length > 0 && target.a.spot?.pod !== target.b.spot?.pod;
  return { ...along(curve, isFromAPod ? Number(target.a.spot?.pod === null) : 0.5), w: 10, h: 10 };
}

/** @param {Curve} curve @param {Point} point */
function distance(curve, point) {
  const PIECES = 6;
  let best = Infinity;
  for (let piece = 0, from = curve[0]; piece < PIECES; piece++) {
    const to = along(curve, (piece + 1) / PIECES);
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    const t = Math.max(0, Math.min(1, ((point.x - from.x) * dx + (point.y - from.y) * dy) / (dx * dx + dy * dy || 1)));
    best = Math.min(best, Math.hypot(from.x + t * dx - point.x, from.y + t * dy - point.y));
    from = to;
  }
  return best;
}

/**
 * @param {Scene} scene @param {Map<Cable, Curve>} curves Those that can be picked. @param {Point} point @param {number} slack
 * @returns {Target | undefined}
 */
export function targetAt(scene, curves, point, slack) {
  /** @type {Target | undefined} */
  let nearest;
  let best = slack;
  for (const [device, { x, y, w, h }] of scene.boxes) {
    const apart = Math.max(Math.abs(point.x - x) - w / 2, Math.abs(point.y - y) - h / 2);
    if (apart < best) [nearest, best] = [device, apart];
  }
  for (const [cable, curve] of best > 0 ? curves : []) {
    const apart = distance(curve, point);
    if (apart < best) [nearest, best] = [cable, apart];
  }
  const isAround = (/** @type {import('./scene.js').Frame} */ it) =>
    point.x > it.x && point.x < it.x + it.w && point.y > it.y && point.y < it.y + it.h;
  return nearest ?? scene.frames.find((frame) => frame.pod !== null && isAround(frame));
}

/** The nearest one in a direction. @param {Scene} scene @param {Target[]} targets @param {Point} from @param {Point} way */
export function nextTarget(scene, targets, from, way) {
  let nearest;
  let best = Infinity;
  for (const target of targets) {
    const box = boxOf(scene, target) ?? from;
    const [dx, dy] = [box.x - from.x, box.y - from.y];
    const ahead = dx * way.x + dy * way.y;
    const cost = ahead + 3 * Math.abs(dx * way.y - dy * way.x);
    if (ahead > 0.5 && cost < best) [nearest, best] = [target, cost];
  }
  return nearest;
}
