// A lane for each Machine on a time axis, under its set, in the order in which they were first seen.
import {$, make, narrow, none, put} from "dom";
import {countUpTo, log} from "log";
import {position, stateOf, time, view} from "view";
import {clock, counted, moment} from "wording";

const MOST_TICKS = 200, ROWS_IN_VIEW = 18, MINUTE = 60000, DAY = 86400000;
const ROUND_GAPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200].map(seconds => seconds * 1000);
const folded = new Set(), collator = new Intl.Collator("en", {numeric: true});
const height = () => narrow.matches ? 42 : 22;
let groups = [], rows = [];

export function regroup() {
  const byKey = new Map();
  const groupOf = (key, name, rank) => byKey.get(key) ?? byKey.set(key, {key, name, rank, members: []}).get(key);
  for (const lane of log.lanes) {
    if (lane.kind === "MachineSet") {
      const group = groupOf(`set ${lane.name}`, lane.name, 0);
      if (group.lane) group.members.push(group.lane);  // an earlier set of that name
      group.lane = lane;
    } else if (lane.group) groupOf(`set ${lane.group}`, lane.group, 0).members.push(lane);
    else if (lane.kind === "Machine") groupOf("none", "In no set", 1).members.push(lane);
    else groupOf(lane.kind, `${lane.kind}s`, 2).members.push(lane);
  }
  groups = [...byKey.values()].sort((a, b) => a.rank - b.rank || collator.compare(a.name, b.name));
}

function arrange() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const showsDeleted = $("deleted").checked;
  const matches = lane => (showsDeleted || stateOf(lane)?.path !== "Deleted")
    && words.every(word => lane.words.includes(word) || stateOf(lane)?.path.toLowerCase().includes(word));
  rows = groups.flatMap(group => {
    const members = group.members.filter(matches), isMatch = group.lane && matches(group.lane);
    if (!members.length && !isMatch) return [];
    const shown = folded.has(group.key) && !words.length ? [] : members;
    return [{group, lane: group.lane, isHead: true, isMatch}, ...shown.map(lane => ({group, lane, isMatch: true}))];
  });
}

export function matching() {
  arrange();
  return rows.filter(row => row.isMatch).map(row => row.lane);
}

export function neighbour(by) {
  const lanes = rows.map(row => row.lane).filter(Boolean);
  return lanes[Math.max(Math.min(lanes.indexOf(view.lane) + by, lanes.length - 1), 0)];
}

// Folds or opens that group, or the chosen lane's. Gives the lane that stands for it.
export function fold(key) {
  const group = groups.find(other => key ? other.key === key : other.lane === view.lane || other.members.includes(view.lane));
  if (group && !folded.delete(group.key)) folded.add(group.key);
  return group?.lane;
}

// What the width of a track stands for: `key` is the field of a step that it measures, its position or its time.
function axis() {
  const scale = $("scale").value;
  if (scale === "steps") return {key: "at", from: 0, to: log.steps.length, end: log.steps.length, cursor: position()};
  const start = Math.min(log.start, log.end), width = scale === "all" ? Math.max(log.end - start, 1000) * 1.02 : scale * 1000;
  const to = scale === "all" ? start + width : Math.min(time() + width / 2, log.end + width / 50);
  return {key: "time", from: to - width, to, end: log.end, cursor: time()};
}

const percent = ({from, to}, value) => Math.max(Math.min(100 * (value - from) / (to - from), 101), -1);

export function stepAcross(fraction) {
  const {key, from, to} = axis();
  return countUpTo(log.steps, from + fraction * (to - from), key) - 1;
}

function timeLabel(time, gap) {
  const [day, hours] = moment(time).split(" ");
  return gap >= DAY ? day : hours.slice(0, gap >= MINUTE ? 5 : 8);
}

function drawAxis(scale) {
  const {key, from, to} = scale;
  const room = Math.max(Math.floor(($("axis").firstChild?.clientWidth || 300) / 80), 2);  // for so many labels
  const least = (to - from) / room;
  const gap = key === "at" ? Math.ceil(least) || 1 : ROUND_GAPS.find(round => round >= least) ?? Math.ceil(least / DAY) * DAY;
  const words = value => key === "at" ? `#${log.steps[value].seq}` : timeLabel(value, gap);
  const ticks = [];
  for (let value = Math.ceil(from / gap) * gap; log.steps.length && percent(scale, value) < 100 - 70 / room; value += gap) {
    ticks.push(make("span", {style: `left:${percent(scale, value)}%`}, words(value)));
  }
  put($("axis"), make("div", {class: "track"}, ticks));
}

function track(lane, scale) {
  const {key} = scale, entries = lane?.entries ?? [];
  const stays = entries.map((entry, number) => {
    const left = percent(scale, entry[key]), right = percent(scale, entries[number + 1]?.[key] ?? scale.end);
    const style = `left:${left}%;width:${right - left}%;background:${entry.state.colour}`;
    return right >= 0 && left <= 100 && make("div", {class: "stay", style, title: `${entry.state.path} from ${clock(entry)}`, "data-at": entry.at});
  });
  const places = new Set(entries.length ? [] : lane?.steps.map(step => Math.round(percent(scale, step[key]) * MOST_TICKS / 100)));
  const ticks = [...places].map(place => make("div", {class: "tick", style: `left:${place * 100 / MOST_TICKS}%`}));
  return make("div", {class: "track"}, stays, ticks, make("div", {class: "cursor", style: `left:${percent(scale, scale.cursor)}%`}));
}

function summary(group) {
  const states = group.members.map(stateOf).filter(state => state && state.path !== "Deleted");
  if (!states.length) return "";
  if (states.some(state => state.path === "Running.Unseen")) return counted(states.length, "Machine");  // without Nodes, readiness is unknown
  return `${states.filter(state => state.path === "Running.Ready").length} of ${counted(states.length, "Machine")} Ready`;
}

function drawRow({group, lane, isHead}, place, scale) {
  const name = lane?.name ?? group.name, isChosen = Boolean(lane) && lane === view.lane;
  const attributes = {
    id: `row-${place}`, class: `lane${isHead ? " group" : ""}${isChosen ? " chosen" : ""}`, style: `top:${place * height()}px`,
    role: "option", "aria-selected": isChosen, ...(lane ? {"data-lane": lane.number} : {"data-fold": group.key}),
  };
  return make("div", attributes,
    make("div", {class: "label"},
      isHead && make("span", {class: "fold", "data-fold": group.key}, folded.has(group.key) ? "\u25b8" : "\u25be"),
      make("div", {class: isHead ? "name set" : "name", title: name}, make("bdi", {dir: "ltr"}, name))),
    track(lane, scale),
    make("div", {class: "state"}, isHead ? summary(group) : stateOf(lane)?.path));
}

// Only the rows in view exist, so 5,000 lanes cost no more than twenty.
export function drawRows() {
  const first = Math.floor($("lanes").scrollTop / height()), scale = axis();
  const shown = rows.slice(first, first + ROWS_IN_VIEW).map((row, number) => drawRow(row, first + number, scale));
  put($("rows"), rows.length ? shown : none($("filter").value ? "Nothing matches the filter" : "No Machines were seen"));
  $("lanes").setAttribute("aria-activedescendant", $("rows").querySelector(".chosen")?.id ?? "");
  drawAxis(scale);
}

export function drawLanes(reveals) {
  arrange();
  $("rows").style.cssText = `--row:${height()}px;height:${Math.max(rows.length, 1) * height()}px`;
  const box = $("lanes"), top = view.lane ? rows.findIndex(row => row.lane === view.lane) * height() : -1;
  if (reveals && top >= 0 && (top < box.scrollTop || top + height() > box.scrollTop + box.clientHeight)) box.scrollTop = top - box.clientHeight / 2;
  drawRows();
  const counts = new Map();
  for (const state of log.lanes.map(stateOf)) counts.set(state, (counts.get(state) ?? 0) + 1);
  const there = log.states.filter(state => counts.has(state) && state.path !== "Deleted");
  put($("state-counts"), there.map(state => make("span", {class: "chip", style: `background:${state.colour}`}, `${counts.get(state)} ${state.path}`)));
}
