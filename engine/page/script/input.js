// What the keys, clicks and controls do.
import {$, narrow} from "dom";
import {copy} from "findings";
import {drawRows, fold, matching, neighbour, stepAcross} from "lanes";
import {countUpTo, latest, log} from "log";
import {located, position, view} from "view";

const isSelected = node => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const focusLanes = () => $("lanes").focus();

export function listen(go, draw) {
  const choose = lane => go(view.at, lane ?? view.lane);
  const step = by => go(position() + by < log.steps.length ? position() + by : Infinity);

  function stepInLane(by) {
    const own = view.lane?.steps ?? [], next = by > 0 ? own[countUpTo(own, position())] : latest(own, position() - 1);
    if (next) go(next.at);
  }

  function keysFor({target, shiftKey}) {
    if (target === $("filter")) return {Enter: focusLanes, Escape: focusLanes, ArrowDown: focusLanes};
    if (target === $("scale") || (shiftKey && !getSelection().isCollapsed)) return {};
    const sideways = shiftKey ? stepInLane : step;
    const inLanes = {Enter: () => choose(fold()), PageUp: () => choose(neighbour(-15)), PageDown: () => choose(neighbour(15))};
    return {
      ArrowLeft: () => sideways(-1), ArrowRight: () => sideways(1), Home: () => go(0), End: () => go(Infinity, view.lane),
      ArrowUp: () => vertical(-1), ArrowDown: () => vertical(1), "/": () => $("filter").focus(), ...(target === $("lanes") && inLanes),
    };
  }

  function vertical(by) {
    $("lanes").focus({preventScroll: true});
    choose(neighbour(by));
  }

  document.onkeydown = event => {
    const act = !(event.ctrlKey || event.metaKey || event.altKey) && keysFor(event)[event.key];
    if (act) {
      event.preventDefault();
      act();
    }
  };

  document.onclick = ({target, clientX}) => {
    const dataAround = name => target.closest(`[data-${name}]`)?.dataset[name];
    if (dataAround("copy") !== undefined) {
      copy(target);
    } else if (dataAround("all")) {
      view.showsAll.add(dataAround("all"));
      draw();
    } else if (target.closest("a") || isSelected(target)) {
      // The browser follows the link, or the reader is selecting text.
    } else if (dataAround("fold")) {
      fold(dataAround("fold"));
      draw();
    } else {
      const lane = log.lanes[dataAround("lane")], box = target.closest(".track")?.getBoundingClientRect();
      if (dataAround("at")) go(Number(dataAround("at")), lane ?? view.lane);
      else if (box) go(stepAcross((clientX - box.left) / box.width), lane ?? view.lane);
      else if (lane) choose(lane);
    }
  };

  onhashchange = event => go(...located(new URL(event.newURL).hash));
  onresize = narrow.onchange = $("scale").onchange = $("deleted").onchange = () => draw();
  $("back").onclick = () => step(-1);
  $("forward").onclick = () => step(1);
  $("latest").onclick = () => go(Infinity, view.lane);
  $("slider").oninput = ({target}) => go(target.value === target.max ? Infinity : Number(target.value));
  $("lanes").onscroll = drawRows;
  $("filter").oninput = () => {
    const lanes = matching();
    choose(lanes.includes(view.lane) ? view.lane : lanes[0]);
  };
}
