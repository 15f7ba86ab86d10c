// The view is all in the address, so it can be shared, and Back works.

/**
 * @typedef {'tab' | 'show' | 'open' | 'colour' | 'only' | 'from' | 'to' | 'since'} Key
 * @typedef {Partial<Record<Key, string>>} Address
 */

/** @returns {Address} */
export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The present address with these changes. An empty value is left out. @param {Address} changes */
export function linkTo(changes) {
  const pairs = Object.entries({ ...address(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs)}`.replaceAll('%3A', ':');
}

/** @param {Address} changes */
export function go(changes) {
  location.hash = linkTo(changes);
}

/** The map then opens wherever it is. @param {string} name @returns {Address} */
export const showing = (name) => ({ show: name, tab: '', open: '' });
