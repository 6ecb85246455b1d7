// Which step and lane are shown, and the links that lead there: #at=SEQ&name=NAME.
import {make} from "dom";
import {countUpTo, laneNamed, latest, log} from "log";

// `at` is Infinity at the end of the log, and so stays there as the log grows.
export const view = {at: Infinity, lane: undefined, showsAll: new Set()};
export const position = () => Math.min(view.at, log.steps.length - 1);
export const time = () => view.at === Infinity ? log.end : log.steps[view.at].time;
export const stateOf = lane => latest(lane.entries, view.at)?.state;

export function address(at, lane) {
  const parts = new URLSearchParams(), step = log.steps[at];
  if (step) {
    const later = countUpTo(log.steps, step.seq, "seq") - 1 - at;  // one record can make several steps
    parts.set("at", later ? `${step.seq}-${later}` : step.seq);
  }
  if (lane) parts.set("name", lane.name);
  if (lane && laneNamed(lane.name, at) !== lane) parts.set("kind", lane.kind);
  return `#${parts}`;
}

export function located(hash) {
  const parts = new URLSearchParams(hash.slice(1)), point = parts.get("at") ?? "", numbers = /^(\d+)(?:-(\d+))?$/.exec(point);
  let at = Infinity;
  if (numbers) at = countUpTo(log.steps, Number(numbers[1]), "seq") - 1 - Number(numbers[2] ?? 0);
  else if (Date.parse(point)) at = log.steps.findLastIndex(step => step.time <= Date.parse(point));
  return [at, laneNamed(parts.get("name"), at, parts.get("kind"))];
}

export function nameLink(name, kind) {
  const lane = laneNamed(name, view.at, kind);
  return lane ? make("a", {href: address(view.at, lane)}, name) : name;
}

// The first of a long list, with a button for the rest.
export function some(id, items, most, draw, wrap = button => button) {
  if (items.length <= most || view.showsAll.has(id)) return items.map(draw);
  return [...items.slice(0, most).map(draw), wrap(make("button", {"data-all": id}, `Show ${items.length - most} more`))];
}
