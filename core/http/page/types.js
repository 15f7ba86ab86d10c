// What the manager sends, as far as the page reads it. /api/v1/openapi.json has all of it.

/**
 * @typedef {{name: string, node_guid: string | null, port: number}} Place
 * @typedef {'error' | 'warning' | 'advice'} Severity
 * @typedef {{kind: string, severity: Severity, since: string | null, places: Place[],
 *   servers: {count: number, hostlist: string}, text: string, cure: string}} Finding
 * @typedef {{place: Place, far: Place | null, ordered_as: string, since: string}} Drain
 * @typedef {{role: string, place: Place, priority: number}} Manager
 * @typedef {{role?: string, name?: string, port_guid?: string, other_managers?: Manager[], drains?: Drain[],
 *   is_simulated?: boolean, swept_at?: string}} Status
 * @typedef {{time: string, event: string, text: string, kind?: string | null, place?: Place | null, far?: Place | null,
 *   ends?: Place[], up?: boolean, raised?: boolean, problem?: {severity: Severity}}} Happening
 * @typedef {{from: Place, to: Place, mbps: number, mtu: number | null, hops: {from: Place, to: Place, link: string}[]}} Trace
 * @typedef {{port: number, state: string, lid: number | null, link: string | null, far: Place | null, keys: string[],
 *   groups: {mgid: string}[]}} ShownPort
 * @typedef {{name: string, node_guid: string, is_switch: boolean, ports: ShownPort[]}} ShownNode
 * @typedef {{from: Place, to: Place, link: string, flows: number}} JobLink
 * @typedef {{place: Place, counters: Record<string, {total: number}>}} PortCounters
 * @typedef {{nodes: ShownNode[], findings: Finding[], absent?: {name: string, last_seen_on: Place | null}[],
 *   job: {servers: number, cables: number, slow: JobLink[], shared: JobLink[]} | null,
 *   counters: {ports: PortCounters[]} | string | null, history: {entries: Happening[]} | string | null}} Shown
 * @typedef {{blocks: number, withdrawn_entries: number, pauses_multicast: boolean,
 *   random_bandwidth_before: number, random_bandwidth: number}} Cost
 * @typedef {{name: string, traffic: string, flows: number, since: string, flow_bandwidth: number | null}} Job
 * @typedef {{name: string, pkey: string, is_in_file: boolean, is_ordered: boolean, ipoib: boolean, sl: number,
 *   classes: {class: string, membership: string}[], servers: Finding['servers'],
 *   members: {is_ordered: boolean, state: string | null}[]}} Partition
 */

/**
 * The tables of core/http/src/live, each with its rows by key.
 * @typedef {object} Tables
 * @property {Status} status
 * @property {Record<string, [guid: string, name: string, server: string | null, isUp: number]>} nodes
 * @property {Record<string, [a: number, aPort: number, b: number, bPort: number, gbps: number, isUp: number]>} cables
 * @property {Record<string, [label: string, tier: number, pod: number | null, run: number, runName: string, x: number, y: number]>} spots
 * @property {{shape?: 'tree' | 'grid' | 'rings', pods?: string[]}} layout
 * @property {Record<string, Finding>} findings
 * @property {{order?: number[], census?: {findings: number, servers: number, servers_lacking_rails: number}}} doctor
 * @property {Record<string, [percent: number, waits: number, errors: number]>} heat
 * @property {{read_at?: number}} counters
 * @property {Record<string, number[]>} tenants
 * @property {Record<string, number[]>} jobs
 * @property {Record<string, Happening>} events
 * @property {{last?: number}} notes
 */

export {};
