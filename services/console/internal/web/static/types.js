// @ts-check
// The shapes of what the server sends, for a type checker. Nothing loads this file.

/** @typedef {{name?: string, role?: 'watch' | 'run' | 'admin'}} Session */
/**
 * What a page is given. The signal fires when the page is left.
 * @typedef {{args: string[], query: URLSearchParams, signal: AbortSignal, session: Session}} Visit
 */
/**
 * @template T
 * @typedef {{total: number, offset: number, size: number, rows: T[]}} Page
 */
/** @typedef {{paused: boolean, reason?: string, by?: string, since?: string}} Pause */
/** @typedef {{alerts: number, pause: Pause}} Notices */
/** @typedef {{run_id: string, finished: string, status: string, cached?: boolean, partial?: boolean}} LastRun */
/**
 * @typedef {{name: string, states: string[], online: boolean, running: boolean, last_seen?: string, disabled?: string,
 *   held?: {job_id: string, reason: string}, duplicate?: string, noop?: boolean,
 *   environment?: string, version?: string, last_run?: LastRun, last_noop_run?: LastRun}} FleetNode
 */
/** @typedef {Page<FleetNode> & {totals: Record<string, number>, environments: string[] | null}} NodeList */
/** @typedef {{start: string, unchanged: number, changed: number, failed: number}} Step */
/** @typedef {{step_seconds: number, steps: Step[]}} Chart */
/** @typedef {{total: number, unchanged: number, changed: number, refreshed: number, failed: number, skipped: number}} Counts */
/** @typedef {{node: string, run_id: string, status: string, noop: boolean, counts: Counts, seconds: number}} Run */
/** @typedef {Run & {finished: string, environment?: string, summary: string}} PastRun */
/** @typedef {{rows: PastRun[], older?: string}} RunList */
/** @typedef {Run & {started: string, planned: number, doing?: string, output?: string}} LiveRun */
/** @typedef {{node: string, run_id: string, time: string, ref: string, label: string, message: string}} ResourceChange */
/**
 * @typedef {{job?: JobView, count: number, running: LiveRun[], finished: Page<PastRun>, changes: ResourceChange[],
 *   has_more_changes?: boolean, problem?: string}} Picture
 */
/** @typedef {{property: string, status: string, from?: string, to?: string, message: string, diff?: string, corrective?: boolean}} Change */
/**
 * @typedef {{type: string, title: string, file?: string, line?: number, containers?: string[], outcome: string,
 *   label: string, output?: string, message?: string, changes?: Change[], seconds: number}} Resource
 */
/** @typedef {{type?: string, title?: string, level: string, text: string}} LogLine */
/**
 * @typedef {Run & {job_id?: string, environment: string, started: string, cached?: boolean, halted?: boolean, error?: {message: string},
 *   resources: Page<Resource>, logs: Page<LogLine>, has_logs: boolean, summary: string, totals: {label: string, count: number}[]}} Report
 */
/** @typedef {{name: string, value: string, searchable?: boolean}} Setting */
/** @typedef {{type: string, title: string, parent: number, containers?: number[], file?: string, line?: number}} Vertex */
/** @typedef {{from: number, to: number, refresh?: boolean}} Edge */
/**
 * @typedef {{vertices: Vertex[], edges: Edge[], compiled?: string, environment: string, outcomes: Record<string, string>,
 *   run?: PastRun, run_without_catalog?: PastRun, problem?: string}} Graph
 */
/**
 * @typedef {{alert_id: string, rule: string, message: string, node?: string, nodes?: string[], run_id?: string,
 *   raised: string, cleared?: string, reason?: string}} Alert
 */
/** @typedef {Page<Alert> & {rules_errors: string[] | null}} AlertList */
/**
 * @typedef {{node: string, path: string, time: string, run_id: string, sha256?: string, size: number,
 *   directory?: boolean, created?: boolean, secret?: boolean, omitted?: string, command?: string, kept_on_node?: boolean}} Backup
 */
/** @typedef {{nodes?: string[], noop?: boolean, tags?: string[], batch?: number, concurrency?: number, max_failures?: number}} RunRequest */
/**
 * @typedef {{request: RunRequest, canaries?: string[], unknown?: {name: string, nearest?: string}[], unmatched?: string[], revoked?: string[],
 *   offline?: string[], disabled?: string[], set_to_noop?: string[], duplicate?: string[], held?: string[], pause: Pause, confirmation: object}} Plan
 */
/** @typedef {{state: string, label: string, count: number, first: string[], settled: boolean}} NodeGroup */
/**
 * @typedef {{job_id: string, state: string, reason?: string, requested_by: string, noop?: boolean, accepted: string, expires: string,
 *   nodes: NodeGroup[], comparison?: {done: boolean, nodes: number}}} Job
 */
/** @typedef {{job_id: string, reason: string, count: number, nodes?: string[]}} Hold */
/** @typedef {Job & {request: RunRequest, canaries?: string[], offline?: string[], hold?: Hold}} JobView */

export {};
