// What the batches of projections/history/timeline.py add up to.
export const log = {};
export const HUES = {Provisioning: 45, Provisioned: 210, Running: 135, Deleting: 280, Failed: 0};
const SPECIAL = {"Running.Ready": "#4ade80", "Running.NotReady": "#f97316", "Running.Initializing": "#bef264",
                 "Provisioned.Stalled": "#f87171", Failed: "#ef4444", Deleted: "transparent"};

// A batch that has the states is the first of its reading, and replaces all before it.
function begin(paths) {
  const states = paths.map(([path, about]) => ({path, about, phase: path.split(".")[0], name: path.split(".").pop()}));
  for (const state of states) {
    const rank = states.filter(other => other.phase === state.phase).indexOf(state);
    state.colour = SPECIAL[state.path] ?? `hsl(${HUES[state.phase]} 75% ${82 - 4 * rank}%)`;
  }
  Object.assign(log, {states, lanes: [], steps: [], panels: new Map(), named: new Map(), start: Infinity, end: 0, hasInferred: false});
}

export function add(batch) {
  if (batch.states.length) begin(batch.states);
  for (const [number, name, kind, group, aliases] of batch.lanes) {
    const lane = log.lanes[number] ??= {number, steps: [], entries: [], arrows: []};
    Object.assign(lane, {name, kind, group, aliases, words: [name, group, ...aliases].join(" ").toLowerCase()});
    for (const known of [name, ...aliases]) log.named.set(known, (log.named.get(known) ?? new Set()).add(lane));
  }
  for (const [seq, time, number, state, what, inferred] of batch.steps) {
    const step = {at: log.steps.length, seq, time, lane: log.lanes[number], state: log.states[state], what, inferred};
    log.steps.push(step);
    step.lane?.steps.push(step);
    if (step.state) step.lane?.entries.push(step);
    log.start = Math.min(log.start, time);
    log.hasInferred ||= inferred;
  }
  for (const [at, lane, from, to, guard] of batch.arrows) log.lanes[lane].arrows.push({at, from: log.states[from], to: log.states[to], guard});
  for (const [at, time, panel, key, value] of batch.rows) {
    if (!log.panels.has(panel)) log.panels.set(panel, new Map());
    const rows = log.panels.get(panel);
    if (!rows.has(key)) rows.set(key, []);
    const changes = rows.get(key);
    changes.push({at: Math.max(at, changes.at(-1)?.at ?? 0), time, value});
  }
  log.cluster = batch.cluster;
  log.end = Math.max(log.end, batch.asOf);
}

export function countUpTo(list, limit, key = "at") {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle][key] <= limit) low = middle + 1; else high = middle;
  }
  return low;
}

export const latest = (list, at) => list[countUpTo(list, at) - 1];
export const historyOf = panel => [...log.panels.get(panel) ?? []];
export const rowsAt = (panel, at) => historyOf(panel).map(([key, changes]) => [key, latest(changes, at)?.value]).filter(([, value]) => value);

// A name can be used again, so this is the last lane of that name to have begun by then.
export function laneNamed(name, at, kind) {
  const all = [...log.named.get(name) ?? []], ofKind = all.filter(lane => lane.kind === kind), lanes = ofKind.length ? ofKind : all;
  return lanes.findLast(lane => lane.steps[0]?.at <= at) ?? lanes[0];
}
