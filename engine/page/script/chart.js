// The Machine chart, with the path that the chosen Machine took. Arrows keep to the gaps between boxes.
import {$, narrow, put, svg} from "dom";
import {HUES, log} from "log";
import {stateOf, view} from "view";

const WIDTH = 140, HEIGHT = 24, ACROSS = 196, DOWN = 36, TITLE = 28;

function layOut() {
  const phases = [...new Set(log.states.filter(state => state.name !== state.phase).map(state => state.phase))];
  const places = new Map(), frames = [];
  let bottom = 0;
  [...phases, ""].forEach((phase, number) => {
    const states = log.states.filter(state => phase ? state.phase === phase : state.name === state.phase);
    const column = narrow.matches ? 0 : number, x = 16 + column * ACROSS, y = narrow.matches ? bottom + 6 : 2;
    const height = TITLE + states.length * DOWN;
    states.forEach((state, rank) => places.set(state, {x, y: y + TITLE + rank * DOWN, column, phase, rank}));
    if (phase) frames.push(
      svg("rect", {x: x - 10, y, width: WIDTH + 20, height, rx: 8, fill: `hsl(${HUES[phase]} 70% 55% / .14)`}),
      svg("text", {x, y: y + 18, "font-weight": 600}, phase));
    bottom = Math.max(bottom, y + height);
  });
  return {places, frames, bottom, width: narrow.matches ? ACROSS + 10 : (phases.length + 1) * ACROSS};
}

// An arrow goes straight down to the next box, or out at a side, and below all boxes if it skips a column.
function route(a, b, bottom, number) {
  if (a.phase === b.phase && b.rank === a.rank + 1) return `M${a.x + WIDTH / 2} ${a.y + HEIGHT}V${b.y}`;
  const out = 16 + number % 4 * 7;
  const side = (box, isRight) => isRight ? [box.x + WIDTH, box.x + WIDTH + out] : [box.x, box.x - out];
  const [start, near] = side(a, b.column >= a.column), [end, far] = side(b, b.column <= a.column);
  const detour = Math.abs(a.column - b.column) > 1 ? `V${bottom + out / 2}H${far}` : "";
  return `M${start} ${a.y + HEIGHT * 0.7}H${near}${detour}V${b.y + HEIGHT * 0.3}H${end}`;
}

export function drawChart() {
  const {lane} = view;
  $("chart-box").hidden = lane?.kind !== "Machine";
  if ($("chart-box").hidden) return;
  const {places, frames, bottom, width} = layOut(), current = stateOf(lane);
  const past = lane.arrows.filter(arrow => arrow.at <= view.at);
  const taken = [...new Map(past.map(arrow => [arrow.from.path + arrow.to.path, arrow])).values()];  // without repeats
  const visited = new Set(taken.flatMap(arrow => [arrow.from, arrow.to]));
  const boxes = [...places].map(([state, {x, y}]) => svg("g", {"data-state": state.path}, svg("title", {}, state.about),
    svg("rect", {x, y, width: WIDTH, height: HEIGHT, rx: 5, class: state === current ? "current" : visited.has(state) ? "visited" : "box"}),
    svg("text", {x: x + WIDTH / 2, y: y + 16, "text-anchor": "middle"}, state.name)));
  const arrows = taken.map(({from, to, guard}, number) =>
    svg("path", {d: route(places.get(from), places.get(to), bottom, number), class: "taken"}, svg("title", {}, guard)));
  const head = {id: "head", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 4.5, markerHeight: 4.5, orient: "auto"};
  $("chart").setAttribute("viewBox", `0 0 ${width} ${bottom + 22}`);
  put($("chart"), svg("marker", head, svg("path", {d: "M0 0L8 4L0 8z"})), frames, boxes, arrows);
  put($("chart-title"), current ? `${lane.name} is in ${current.path}. ${current.about}` : `${lane.name} first appears at a later step`);
}
