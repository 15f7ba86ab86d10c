// Partitions: who can talk to whom.

import { go } from '../address.js';
import { order, read } from '../api.js';
import { button, confirmed, field, h } from '../dom.js';
import { counted, number } from '../format.js';
import { aside, hostlistLink, prose, sign, success } from '../words.js';
import { attempt, form, loaded, textBox } from './loading.js';

/** @typedef {import('../types.js').Partition} Partition */

const MOST_SHOWN = 100;

/** @param {{text: string, warnings: string[]}} change */
const told = ({ text, warnings }) => [
  success(
    warnings.reduce(
      (rest, warning) =>
        rest
          .split('\n')
          .filter((line) => !line.includes(warning))
          .join('\n'),
      text,
    ),
  ),
  ...warnings.map((warning) => h('p', { class: 'note' }, sign('warning', 'Warning'), h('span', {}, ...prose(warning)))),
];

/** @param {Partition} partition */
function members({ classes, servers, members: all }) {
  /** @param {string} state @param {string} text */
  const those = (state, text) => {
    const count = all.filter((member) => member.state === state).length;
    return count > 0 && `; ${number(count)} ${text}`;
  };
  return [
    classes.length > 0 && h('p', {}, classes.map((it) => `${it.class} (${it.membership})`).join(', ')),
    all.length > 0 &&
      h(
        'p',
        {},
        counted(all.length, 'port'),
        servers.count > 0 && ' of ',
        servers.count > 0 && hostlistLink(servers.hostlist),
        those('absent', 'absent'),
        those('lacks_key', 'without the key yet'),
      ),
  ];
}

/** @param {AbortSignal} until */
export function tenants(until) {
  const outcome = h('div');
  /** @param {string} doing @param {string} request @param {object} fields */
  const change = (doing, request, fields) =>
    attempt(outcome, doing, async () => told(await order(request, fields).finally(reload)));

  /** @param {Partition} partition */
  const remove = async ({ name, pkey, members: all }) => {
    const count = counted(all.filter((member) => member.is_ordered).length, 'port');
    const cost = h(
      'p',
      {},
      `This takes the key ${pkey} from ${count}, and all their traffic in this partition stops at once.`,
    );
    if (await confirmed(`Remove the tenant ${name || pkey}?`, 'Remove', cost))
      await change('Removing…', 'remove_partition', { partition: pkey });
  };
  /** @param {Partition} partition */
  const card = (partition) =>
    h(
      'li',
      {},
      h('h3', {}, partition.name || 'Unnamed', h('small', {}, partition.pkey)),
      ...members(partition),
      h(
        'p',
        { class: 'faint' },
        [partition.ipoib && 'IPoIB', `SL ${partition.sl}`, partition.is_in_file && 'from the configuration']
          .filter(Boolean)
          .join(' · '),
      ),
      h(
        'div',
        { class: 'actions' },
        partition.pkey !== '0x7fff' &&
          button('Show on the map', () => go({ colour: 'tenant', only: partition.name || partition.pkey })),
        partition.is_ordered && button('Remove…', () => remove(partition)),
      ),
    );

  const filter = h('input', {
    type: 'search',
    class: 'filter',
    placeholder: 'Filter by name or key',
    'aria-label': 'Filter',
    hidden: true,
  });
  const { element, reload } = loaded(['tenants', 'notes'], until, async () => {
    /** @type {Partition[]} */
    const all = (await read('partitions')).partitions;
    filter.hidden = all.length < 10 && !filter.value;
    const wanted = all.filter(({ name, pkey }) =>
      `${name} ${pkey}`.toLowerCase().includes(filter.value.trim().toLowerCase()),
    );
    return [
      h('ul', { class: 'cards', 'aria-label': 'Tenants' }, ...wanted.slice(0, MOST_SHOWN).map(card)),
      wanted.length > MOST_SHOWN && aside(`The filter finds the other ${number(wanted.length - MOST_SHOWN)}.`),
    ];
  });
  filter.addEventListener('input', reload);

  const [name, hosts] = [textBox('blue'), textBox('A hostlist, such as gpu[001-064]', { list: 'names' })];
  const membership = h('select', {}, ...['full', 'limited'].map((it) => h('option', {}, it)));
  const add = () =>
    change('Writing the keys…', 'add_partition', {
      partition: name.value.trim(),
      hosts: [hosts.value],
      membership: membership.value,
    });
  const fields = [field('Name', name), field('Servers', hosts), field('Member', membership)];
  return [
    filter,
    element,
    outcome,
    h('h3', {}, 'Add a tenant, or servers to one'),
    form('Add to the tenant', add, ...fields),
  ];
}
