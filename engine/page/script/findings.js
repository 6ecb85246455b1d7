// What `diagnose` says at this step, and the findings of other times with each wording that they had.
import {$, make, none, put} from "dom";
import {countUpTo, historyOf, laneNamed, latest, log, rowsAt} from "log";
import {address, nameLink, some, time, view} from "view";
import {moment, span} from "wording";

const ABOUT_A_STATE = ["MachineFailed", "ProvisioningStalled", "JoinStalled", "NodeUninitialized", "NodeNotReady", "DeletionStuck"];
const adviceOf = finding => JSON.stringify([finding.cause, finding.confirm, finding.fix, finding.prevent]);

// The step of the finding's own object that led to it. Without a lane, the step where it was found.
function causeOf({at, value: finding}) {
  const lane = [finding.name, ...finding.related].map(name => laneNamed(name, at, finding.kind)).find(Boolean);
  const own = lane?.steps.slice(0, countUpTo(lane.steps, at)) ?? [];
  const entry = ABOUT_A_STATE.includes(finding.code) && own.findLast(step => step.state);
  const began = finding.since && own.findLast(step => Math.abs(step.time - Date.parse(finding.since)) < 1000);
  return [(entry || began || own.at(-1))?.at ?? Math.min(at, log.steps.length - 1), lane];
}

function advice(finding) {
  const line = (text, mayRun) => mayRun && finding.commands.includes(text)
    ? make("dd", {class: "command"}, make("code", {}, text), make("button", {"data-copy": ""}, "Copy")) : make("dd", {}, text);
  const parts = {Evidence: finding.evidence, Confirm: finding.confirm, Fix: finding.fix, Prevent: [finding.prevent].filter(Boolean)};
  return make("dl", {}, Object.entries(parts).map(([label, lines]) =>
    lines.length > 0 && [make("dt", {}, label), ...lines.map(text => line(text, label !== "Evidence"))]));
}

// A finding that comes back is told again, as one of its own.
function episodes() {
  return historyOf("findings").flatMap(([key, changes]) => {
    const found = [];
    for (const change of changes) {
      if (!found.length || found.at(-1).end) found.push({key: `${key} ${found.length}`, wordings: []});
      if (change.value) found.at(-1).wordings.push(change);
      else found.at(-1).end = change;
    }
    return found;
  });
}

// Findings are made at the end of a round, so one holds from its cause on if that is of the same round.
function start(first) {
  const [at] = first.cause ??= causeOf(first);
  return log.steps[at]?.time === first.time ? Math.min(at, first.at) : first.at;
}

const holds = ({wordings, end}) => start(wordings[0]) <= view.at && !(end?.at <= view.at);

// Once it is over, the wording that helps most is the last of those with the most commands to fix it.
function wordingOf(episode) {
  const {wordings} = episode, commands = ({value}) => value.fix.filter(line => value.commands.includes(line)).length;
  if (holds(episode)) return (latest(wordings, view.at) ?? wordings[0]).value;
  return wordings.reduce((best, wording) => commands(wording) >= commands(best) ? wording : best).value;
}

function card(episode, number) {
  const {key, wordings, end} = episode, [first] = wordings, isOn = holds(episode);
  const finding = wordingOf(episode), [at, lane] = first.cause;
  const distinct = new Map(wordings.toReversed().map(wording => [adviceOf(wording.value), wording]));
  distinct.delete(adviceOf(finding));
  const when = ({at, time}) => make("a", {href: address(Math.min(at, log.steps.length - 1), lane)}, moment(time));
  return make("div", {class: `finding ${isOn ? finding.severity : "ended"}`, "data-key": `${key} ${isOn}`},
    make("a", {href: address(at, lane), title: "Go to its cause"}, `${finding.code}: ${finding.headline}`),
    make("p", {class: "none"}, `${finding.severity === "error" ? "Error" : "Warning"}, found at `, when(first), end && [", over by ", when(end)]),
    make("p", {}, finding.cause),
    finding.others.length > 0 && make("p", {class: "others"}, "Also: ", some(key, finding.others, 5, name => [nameLink(name, finding.kind), " "])),
    make("details", isOn && number < 2 ? {open: ""} : {}, make("summary", {}, "Evidence and advice"),
      end && none("This finding is over, so its commands may no longer apply."), advice(finding)),
    some(`${key} wordings`, [...distinct.values()].sort((a, b) => a.time - b.time), 5, wording =>
      make("details", {}, make("summary", {}, `As it read at ${moment(wording.time)}`), make("p", {}, wording.value.message), advice(wording.value))));
}

function wait([, {kind, name, message, since, until, evidence}]) {
  const lane = laneNamed(name, view.at, kind);
  return make("li", {}, lane ? make("a", {href: address(view.at, lane)}, message) : message,
    since && ` (${span(time() - Date.parse(since))})`, until && `, until ${moment(until)}`, evidence.map(none));
}

const titled = (title, content) => content.length > 0 && [make("h3", {}, title), make("ul", {}, content)];

export function drawFindings(isRead) {
  const all = episodes(), severity = episode => wordingOf(episode).severity;
  const now = all.filter(holds).sort((a, b) => severity(a).localeCompare(severity(b)));
  const others = all.filter(episode => !holds(episode)).reverse();
  const verdict = rowsAt("verdict", view.at)[0]?.[1] ?? (isRead ? "Nothing was checked at this step" : "Not known until the log has been read");
  put($("findings"), now.length ? some("findings", now, 20, card) : make("p", {}, verdict));
  put($("waiting"), titled("Waiting", some("waiting", rowsAt("waiting", view.at), 10, wait)));
  put($("not-checked"), titled("Not checked", some("not-checked", rowsAt("notChecked", view.at), 10, ([words]) => make("li", {}, words))));
  put($("other-findings"), others.length > 0 && [make("h3", {}, "At other times"), some("other-findings", others, 5, card)]);
}

// The lane of the first finding that holds, which is where a reader would start.
export const firstLaneWithFinding = () => episodes().filter(holds).map(episode => episode.wordings[0].cause[1]).find(Boolean);

export async function copy(button) {
  await navigator.clipboard.writeText(button.previousSibling.textContent);
  button.textContent = "Copied";
  setTimeout(() => { button.textContent = "Copy"; }, 1500);
}
