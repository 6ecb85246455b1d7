"use strict";
// Text from the cluster reaches the page only as text nodes.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const ROW = 22, MOST_ROWS = 40;
const HUES = {Provisioning: 45, Provisioned: 210, Running: 135, Deleting: 280, Failed: 0};
const SPECIAL = {"Running.Ready": "#4ade80", "Running.NotReady": "#f97316", "Running.Initializing": "#bef264",
                 "Provisioned.Stalled": "#f87171", Failed: "#ef4444", Deleted: "transparent"};

const states = data.states.map(([path, about]) => ({path, about, phase: path.split(".")[0], name: path.split(".").pop()}));
const steps = data.steps.map(([seq, time, lane, state, what, inferred], at) => ({at, seq, time, lane, state, what, inferred}));
const lanes = data.lanes.map(([name, kind, path], number) => ({number, name, kind, path, steps: [], entries: []}));
for (const step of steps) {
  lanes[step.lane]?.steps.push(step);
  if (step.state >= 0) lanes[step.lane]?.entries.push(step);
}
for (const state of states) {
  const rank = states.filter(each => each.phase === state.phase).indexOf(state);
  state.colour = SPECIAL[state.path] ?? `hsl(${HUES[state.phase]} 75% ${82 - 6 * rank}%)`;
}
const [firstTime, lastTime] = steps.reduce(([a, b], s) => [Math.min(a, s.time), Math.max(b, s.time)], [Infinity, 0]);
let at = Math.max(steps.length - 1, 0), shown = lanes, chosen = lanes.find(each => each.kind === "Machine") ?? lanes[0];

function make(tag, attributes = {}, ...children) {
  const isSvg = ["g", "rect", "text", "path", "marker"].includes(tag) || attributes.svg;
  const node = isSvg ? document.createElementNS($("chart").namespaceURI, tag) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (key !== "svg") node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}

function countUpTo(list, position, positionOf) {
  let low = 0, high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (positionOf(list[middle]) <= position) low = middle + 1; else high = middle;
  }
  return low;
}

const stateOf = lane => states[lane.entries[countUpTo(lane.entries, at, each => each.at) - 1]?.state];
const valueOf = changes => changes[countUpTo(changes, at, each => each[0]) - 1]?.[1];
const clock = step => (step.inferred ? "~" : "") + new Date(step.time).toISOString().slice(0, 19).replace("T", " ") + "Z";
const across = step => 100 * ($("scaled").checked ? (step.time - firstTime) / (lastTime - firstTime || 1) : step.at / steps.length);

function fill(table, header, rows, none) {
  const head = make("tr", {}, ...header.map(each => make("th", {}, each)));
  table.replaceChildren(...(rows.length ? [head, ...rows] : [make("tr", {}, make("td", {class: "none"}, none))]));
}

const row = (cells, attributes = {}) => make("tr", attributes, ...cells.map(each => make("td", {}, String(each ?? "-"))));

function drawLane(lane, place) {
  const track = make("div", {class: "track"});
  lane.entries.forEach((entry, number) => {
    const next = lane.entries[number + 1], left = across(entry), {colour, path} = states[entry.state];
    const style = `left:${left}%;width:${(next ? across(next) : 100) - left}%;background:${colour}`;
    track.append(make("div", {class: "stay", style, title: `${path} from ${clock(entry)}`, onclick: () => { at = entry.at; }}));
  });
  const sparse = Math.ceil(lane.steps.length / 200);
  for (const step of lane.entries.length ? [] : lane.steps.filter((_, number) => number % sparse === 0)) {
    track.append(make("div", {class: "tick", style: `left:${across(step)}%`}));
  }
  if (steps.length) track.append(make("div", {class: "cursor", style: `left:${across(steps[at])}%`}));
  const attributes = {class: lane === chosen ? "lane chosen" : "lane", style: `top:${place * ROW}px`, onclick: () => go(at, lane)};
  const state = lane.kind === "Machine" ? stateOf(lane)?.path ?? "" : lane.kind;
  return make("div", attributes, make("div", {class: "name", title: lane.name}, lane.name), track, make("div", {class: "state"}, state));
}

// Only the rows in view exist, so a thousand lanes cost no more than ten.
function drawLanes() {
  $("rows").style.height = `${shown.length * ROW}px`;
  const first = Math.floor($("lanes").scrollTop / ROW);
  $("rows").replaceChildren(...shown.slice(first, first + 14).map((lane, number) => drawLane(lane, first + number)));
}

function drawTally() {
  const counts = new Map();
  for (const state of lanes.map(stateOf)) counts.set(state, (counts.get(state) ?? 0) + 1);
  const there = states.filter(each => counts.has(each) && each.path !== "Deleted");
  $("state-counts").replaceChildren(...there.map(s => make("span", {style: `background:${s.colour}`}, `${counts.get(s)} ${s.path}`)));
}

function drawChart() {
  const WIDTH = 136, HEIGHT = 24, ACROSS = 190, DOWN = 36;
  const nested = [...new Set(states.filter(each => each.name !== each.phase).map(each => each.phase))];
  const columns = [...nested.map(phase => states.filter(each => each.phase === phase)), states.filter(each => each.name === each.phase)];
  const taken = (chosen?.path ?? []).filter(([position]) => position <= at), current = chosen && stateOf(chosen);
  const visited = new Set(taken.flatMap(([, from, to]) => [states[from], states[to]]));
  const places = new Map(), parts = [];
  columns.forEach((column, number) => {
    const x = 16 + number * ACROSS;
    if (nested[number]) {
      const fill = `hsl(${HUES[nested[number]]} 70% 94%)`;
      parts.push(make("rect", {x: x - 12, y: 2, width: WIDTH + 24, height: 26 + column.length * DOWN, rx: 8, fill}));
      parts.push(make("text", {x, y: 20, "font-weight": 600}, nested[number]));
    }
    column.forEach((state, rank) => {
      const y = 30 + rank * DOWN, look = state === current ? "current" : visited.has(state) ? "visited" : "box";
      places.set(state, {x, y, number, rank});
      parts.push(make("g", {"data-state": state.path}, make("title", {svg: true}, state.about),
        make("rect", {x, y, width: WIDTH, height: HEIGHT, rx: 5, class: look}),
        make("text", {x: x + WIDTH / 2, y: y + 16, "text-anchor": "middle"}, state.name)));
    });
  });
  for (const [, from, to, guard] of taken) {
    const a = places.get(states[from]), b = places.get(states[to]), middle = HEIGHT / 2;
    const [start, end] = a.number < b.number ? [a.x + WIDTH, b.x] : a.number > b.number ? [a.x, b.x + WIDTH] : [a.x + WIDTH, b.x + WIDTH];
    const bend = a.number === b.number ? [26, 26] : a.number < b.number ? [30, -30] : [-30, 30];
    const isNext = a.number === b.number && b.rank === a.rank + 1;
    const d = isNext ? `M${a.x + WIDTH / 2} ${a.y + HEIGHT}V${b.y}`
      : `M${start} ${a.y + middle}C${start + bend[0]} ${a.y + middle} ${end + bend[1]} ${b.y + middle} ${end} ${b.y + middle}`;
    parts.push(make("path", {d, class: "taken"}, make("title", {svg: true}, guard)));
  }
  const head = {id: "head", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 4.5, markerHeight: 4.5, orient: "auto"};
  $("chart").setAttribute("viewBox", `0 0 ${columns.length * ACROSS - 10} ${32 + Math.max(...columns.map(each => each.length)) * DOWN}`);
  $("chart").replaceChildren(make("marker", head, make("path", {d: "M0 0L8 4L0 8z", fill: "#c2410c"})), ...parts);
  $("chart-title").textContent = chosen?.kind !== "Machine" ? "Choose a Machine's lane to see its path"
    : current ? `${chosen.name} is in ${current.path}. ${current.about}` : `${chosen.name} is not there yet`;
}

function drawStory() {
  const own = chosen?.steps ?? [], past = countUpTo(own, at, each => each.at);
  const rows = own.slice(Math.max(past - 12, 0), past + 6).map(step => row(
    [step.seq, clock(step), states[step.state]?.path ?? "", step.what],
    {class: step.at > at ? "later" : step === own[past - 1] ? "chosen" : "", onclick: () => go(step.at, chosen)}));
  $("story-title").textContent = chosen ? `The story of ${chosen.name}` : "Story";
  fill($("story"), ["SEQ", "TIME", "ENTERED", "WHAT"], rows, "Nothing happened");
}

function drawPanels() {
  const pools = data.pools.map(([name, changes]) => [name, valueOf(changes)]).filter(([, counts]) => counts);
  const header = ["POOL", "NODES", "UPDATED", "READY", "UNAVAIL.", "DEGRADED"];
  fill($("pools"), header, pools.map(([name, counts]) => row([name, ...counts])), "No pools");
  const rank = each => each[1] === chosen?.name ? 0 : each[3] === true ? 2 : 1;
  const all = data.sync.map(valueOf).filter(Boolean).sort((a, b) => rank(a) - rank(b));
  const rows = all.slice(0, MOST_ROWS).map(([kind, name, authority, isInSync, reason]) =>
    row([`${kind} ${name}`, authority, isInSync ? "yes" : reason]));
  if (all.length > MOST_ROWS) rows.push(row([`and ${all.length - MOST_ROWS} more`]));
  fill($("sync"), ["OBJECT", "AUTHORITY", "IN SYNC"], rows, "Nothing is mirrored");
}

function drawFindings() {
  const cards = data.findings.map(({finding, step, ended}) => make("div", {class: `finding ${ended ? "ended" : finding.severity}`},
    make("button", {title: "Go to its cause", onclick: () => go(step)}, `${finding.code}: ${finding.headline}`),
    make("p", {}, finding.cause),
    make("p", {class: "none"}, [ended && `Over by ${ended}`, finding.others.length && `${finding.others.length} more alike`].filter(Boolean).join(". ")),
    make("details", {}, make("summary", {}, "Evidence and advice"), make("pre", {}, finding.evidence.join("\n")), make("pre", {}, finding.advice))));
  $("findings").replaceChildren(...(cards.length ? cards : [make("p", {class: "none"}, "No problems")]));
}

function go(position, lane) {
  at = Math.max(Math.min(position, steps.length - 1), 0);
  const step = steps[at];
  chosen = lane ?? lanes[step?.lane] ?? chosen;
  const box = $("lanes"), top = shown.indexOf(chosen) * ROW;
  $("rows").style.height = `${shown.length * ROW}px`;
  if (top >= 0 && (top < box.scrollTop || top + ROW > box.scrollTop + box.clientHeight)) box.scrollTop = top - box.clientHeight / 2;
  $("slider").value = at;
  const entered = states[step?.state] ? ` \u2192 ${states[step.state].path}` : "";
  $("now").textContent = step ? `#${step.seq} \u00b7 ${clock(step)} \u00b7 ${lanes[step.lane]?.name ?? "machinelog"}: ${step.what}${entered}` : "Nothing happened";
  for (const draw of [drawLanes, drawTally, drawChart, drawStory, drawPanels]) draw();
}

function stepInLane(by) {
  const own = chosen?.steps ?? [];
  const step = own[by > 0 ? countUpTo(own, at, each => each.at) : countUpTo(own, at - 1, each => each.at) - 1];
  if (step) go(step.at);
}

document.addEventListener("keydown", event => {
  if (event.target === $("filter") || event.ctrlKey || event.metaKey || event.altKey) return;
  const sideways = by => event.shiftKey ? stepInLane(by) : go(at + by);
  const vertical = by => go(at, shown[shown.indexOf(chosen) + by] ?? chosen);
  const move = {ArrowLeft: () => sideways(-1), ArrowRight: () => sideways(1), ArrowUp: () => vertical(-1),
                ArrowDown: () => vertical(1), Home: () => go(0), End: () => go(Infinity)}[event.key];
  if (move) {
    event.preventDefault();
    move();
  }
});
$("back").onclick = () => go(at - 1);
$("forward").onclick = () => go(at + 1);
$("slider").oninput = () => go(Number($("slider").value));
$("lanes").onscroll = $("scaled").onchange = drawLanes;
$("filter").oninput = () => {
  shown = lanes.filter(each => each.name.includes($("filter").value.trim()));
  go(at, shown.includes(chosen) ? chosen : shown[0] ?? chosen);
};
$("slider").max = at;
$("title").textContent = document.title = `machinelog replay ${data.cluster}`.trim();
$("origin").textContent = `${data.origin}, as of ${data.asOf}`;
drawFindings();
go(at, lanes[steps[data.findings[0]?.step]?.lane] ?? chosen);
