// Keeps the state current, and finds the manager again after a loss.

import { Refusal, send } from './api.js';
import { announce, apply, state } from './state.js';

const PATIENCE_MS = 10_000;
const RETRY_MS = 1000;
/** A hidden tab only keeps its title current, and leaves the browser's few connections to the others. */
const HIDDEN_PAUSE_MS = 5000;

/** Ends early when the tab is shown. @param {number} milliseconds */
function pause(milliseconds) {
  const until = AbortSignal.timeout(milliseconds);
  return new Promise((resolve) => {
    until.addEventListener('abort', resolve);
    document.addEventListener('visibilitychange', resolve, { signal: until });
  });
}

/** @param {import('./state.js').Link} link */
function setLink(link) {
  if (state.link === link) return;
  state.link = link;
  announce('link');
}

async function stayCurrent() {
  for (let version = ''; ;) {
    let changes;
    try {
      const wait = document.hidden || state.link !== 'live' ? '' : '&wait';
      // The whole of a large fabric may take long on a slow line.
      const signal = AbortSignal.timeout(version ? PATIENCE_MS : 6 * PATIENCE_MS);
      const response = await send(`page/changes?after=${version}${wait}`, { signal });
      changes = await response.json();
      state.skew = Number(response.headers.get('rsm-now')) - Date.now();
      state.heardAt = Number(response.headers.get('rsm-heard'));
    } catch (error) {
      setLink(error instanceof Refusal && error.fields.kind === 'unauthorized' ? 'unauthorized' : 'lost');
      await pause(RETRY_MS);
      continue;
    }
    version = changes.version;
    try {
      apply(changes);
    } catch (error) {
      // A fault in one view must not freeze the others.
      reportError(error);
    }
    setLink('live');
    if (document.hidden) await pause(HIDDEN_PAUSE_MS);
  }
}

stayCurrent();
