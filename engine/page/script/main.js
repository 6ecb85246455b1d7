// Loads the data, and draws the page whenever the step, the lane or the log changes.
// `log` holds the data and `view` what is chosen. Each part of the page is drawn afresh from those two.
import {drawChart} from "chart";
import {$, put} from "dom";
import {drawFindings, firstLaneWithFinding} from "findings";
import {listen} from "input";
import {drawLanes, regroup} from "lanes";
import {follow} from "live";
import {add, log} from "log";
import {drawPanels} from "panels";
import {drawStory} from "story";
import {address, located, position, view} from "view";
import {clock, moment} from "wording";

const {origin, isLive, batch} = JSON.parse($("data").textContent);
let isRead = !isLive, isCurrent = false, problem = "", linkTimer;

function drawHeader() {
  const step = log.steps[position()], isAtEnd = view.at === Infinity;
  const entered = step?.state ? ` \u2192 ${step.state.path}` : "";
  document.title = `machinelog ${log.cluster}`.trim();
  put($("title"), document.title);
  put($("origin"), log.end && `${origin}, as of ${moment(log.end)}`);
  const mode = isAtEnd ? "Live" : "Looking back";
  put($("status"), isLive && (problem || (isCurrent ? mode : "Reading the log")));
  $("status").className = problem ? "error" : isCurrent && isAtEnd ? "good" : "";
  $("now").title = step ? `#${step.seq} \u00b7 ${clock(step)} \u00b7 ${step.lane?.name ?? "machinelog"}: ${step.what}${entered}` : "Nothing happened";
  put($("now"), $("now").title);
  $("now").ariaLive = isLive && isAtEnd ? "off" : "polite";
  $("slider").max = Math.max(log.steps.length - 1, 0);
  $("slider").value = position();
  $("latest").disabled = isAtEnd;
  $("inferred").hidden = !log.hasInferred;
}

function draw(reveals = false) {
  drawHeader();
  drawLanes(reveals);
  drawStory(reveals);
  drawChart();
  drawFindings(isRead);
  drawPanels(isRead);
}

function place(at, lane) {
  view.at = at === Infinity || !log.steps.length ? Infinity : Math.max(Math.min(at, log.steps.length - 1), 0);
  view.lane = lane ?? log.steps[view.at]?.lane ?? view.lane;
}

function go(at, lane) {
  place(isRead ? at : Infinity, lane);
  draw(true);
  // Browsers limit how often the address may change, and a held key steps faster than that.
  const link = () => history.replaceState(null, "", address(view.at, view.lane));
  if (!linkTimer) link();
  linkTimer ??= setTimeout(() => { linkTimer = undefined; link(); }, 500);
}

function load(batches) {
  const isNew = batches.some(batch => batch.states.length);
  const hash = isRead && view.lane ? address(view.at, view.lane) : location.hash;
  batches.forEach(add);
  if (batches.some(batch => batch.lanes.length) || isNew) regroup();
  if (isNew) {
    view.lane = undefined;
    place(...located(hash));
  }
  view.lane ??= firstLaneWithFinding() ?? log.lanes.find(lane => lane.kind === "Machine") ?? log.lanes[0];
  return isNew;
}

load([batch]);
if (isLive) view.at = Infinity;
listen(go, draw);
draw(true);
if (isLive) follow(answer => {
  const isNew = load(answer.batches);
  isRead ||= isNew;
  isCurrent = Boolean(answer.now);
  problem = answer.problem;
  log.end = Math.max(log.end, answer.now ?? 0);
  draw(isNew);
});
