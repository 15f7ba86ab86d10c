// The live page. Each part follows the state, which live.js and the address keep current.

import { startHeader } from './header.js';
import { startMap } from './map/map.js';
import { startPanels } from './panels/panels.js';
import { startSearch } from './search.js';
import { startSimulator } from './simulator.js';
import { announce } from './state.js';

// It is still there only if it was wrong.
if (location.search) history.replaceState(null, '', location.pathname + location.hash);
addEventListener('hashchange', () => announce('address'));
startHeader();
startSearch();
startPanels();
startMap();
startSimulator();
