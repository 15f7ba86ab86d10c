/**
 * @template T, K
 * @param {Iterable<T>} items @param {(item: T) => K} keyOf
 */
export function grouped(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/**
 * The greatest, or -Infinity. `Math.max` cannot take as many arguments as a fabric has cables.
 * @template T
 * @param {T[]} items @param {(item: T) => number} valueOf
 */
export const most = (items, valueOf) => items.reduce((best, item) => Math.max(best, valueOf(item)), -Infinity);

/**
 * @template T
 * @param {T[]} items @param {(item: T) => number} valueOf
 */
export const least = (items, valueOf) => -most(items, (item) => -valueOf(item));

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
