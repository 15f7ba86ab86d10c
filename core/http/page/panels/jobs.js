// The jobs whose traffic has routes of its own.

import { go } from '../address.js';
import { order, read } from '../api.js';
import { button, confirmed, field, h } from '../dom.js';
import { clock, counted, percent } from '../format.js';
import { runJob } from '../simulator.js';
import { state } from '../state.js';
import { aside, success } from '../words.js';
import { attempt, form, loaded, textBox } from './loading.js';

const MOST_SHOWN = 200;

/** @param {AbortSignal} until */
export function jobs(until) {
  const outcome = h('div');

  /** @param {import('../types.js').Job} job */
  const remove = async ({ name, traffic }) => {
    if (
      !(await confirmed(
        `Remove the job ${name}?`,
        'Remove',
        h('p', {}, 'Its traffic goes on, but no longer has routes laid for it.'),
      ))
    )
      return;
    await attempt(outcome, 'Removing…', async () => {
      const { text } = await order('remove_job', { name });
      const [, hostlist] = traffic.match(/^ring on (.*)/) ?? [];
      if (hostlist && state.tables.status.is_simulated) await runJob(hostlist, false);
      return [success(text)];
    });
  };
  /** @param {import('../types.js').Job} job */
  const card = (job) =>
    h(
      'li',
      {},
      h('h3', {}, job.name, h('time', {}, clock(job.since))),
      h('p', { class: 'clipped' }, job.traffic),
      h(
        'p',
        { class: 'faint' },
        counted(job.flows, 'flow'),
        job.flow_bandwidth !== null && `, which get ${percent(job.flow_bandwidth)} of what they ask`,
      ),
      h(
        'div',
        { class: 'actions' },
        button('Show on the map', () => go({ colour: 'job', only: job.name })),
        button('Remove…', () => remove(job)),
      ),
    );
  const { element } = loaded(['jobs', 'events'], until, async () => {
    /** @type {import('../types.js').Job[]} */
    const all = (await read('jobs')).jobs;
    return [
      all.length === 0 &&
        aside('There are no jobs. Announce one, and its flows get routes that share as few cables as they can.'),
      h('ul', { class: 'cards', 'aria-label': 'Jobs' }, ...all.slice(0, MOST_SHOWN).map(card)),
      all.length > MOST_SHOWN && aside(`\`rsm job list\` shows all ${counted(all.length, 'job')}.`),
    ];
  });

  const [name, hosts] = [textBox('train-42'), textBox('A hostlist, such as gpu[001-064]', { list: 'names' })];
  const pattern = h('select', {}, ...['ring', 'tree', 'all-to-all'].map((it) => h('option', {}, it)));
  const add = () =>
    attempt(outcome, 'Laying its routes…', async () => {
      const fields = { name: name.value.trim(), traffic: { hosts: { hostlist: hosts.value, pattern: pattern.value } } };
      const question = h('p', {}, 'There is a job of that name. Its routes make way for those of the new one.');
      if (state.tables.jobs[fields.name] && !(await confirmed(`Replace the job ${fields.name}?`, 'Replace', question)))
        return [];
      await order('add_job', fields);
      name.form?.reset();
      return [success(`added the job ${fields.name}`)];
    });
  return [
    element,
    outcome,
    h('h3', {}, 'Add a job'),
    form('Add the job', add, field('Name', name), field('Servers', hosts), field('Pattern', pattern)),
  ];
}
