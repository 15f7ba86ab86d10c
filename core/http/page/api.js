// Calls to /api/v1. The cookie signs them.

export class Refusal extends Error {
  /** @param {{kind: string, text: string, hosts?: string[]}} fields */
  constructor(fields) {
    super(fields.text);
    this.fields = fields;
  }
}

/** @param {string} path @param {RequestInit} [options] */
export async function send(path, options) {
  const response = await fetch(`api/v1/${path}`, { cache: 'no-store', ...options }).catch(() => {
    throw new Error('the manager does not answer');
  });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

/** @param {string} name @param {Record<string, string>} [fields] */
export const read = async (name, fields) => (await send(`${name}?${new URLSearchParams(fields)}`)).json();

/** @param {string} name @param {object} [fields] */
export const order = async (name, fields = {}) =>
  (await send(name, { method: 'POST', body: JSON.stringify(fields) })).json();
