// Rollouts, pools and the sync between the two APIs, at this step.
import {$, make, none, put, row, table} from "dom";
import {rowsAt} from "log";
import {nameLink, some, view} from "view";
import {counted, span} from "wording";

const byKey = ([a], [b]) => a.localeCompare(b);

function rollout([name, {state, replaced, total, outdated, seconds_left: left, waits_for: waitsFor, problem}]) {
  const isOn = state !== "Idle";
  const figures = isOn ? total && `, ${replaced} of ${total} replaced` : outdated && `, with ${counted(outdated, "outdated Machine")}`;
  return make("div", {class: "rollout"},
    make("p", {}, nameLink(name, "MachineSet"), ` is in ${state}`, figures, left && `, about ${span(left * 1000)} left`),
    isOn && total && make("progress", {value: replaced, max: total}),
    isOn && waitsFor && none(`Waits for ${waitsFor}`), problem && make("p", {class: "problem"}, problem));
}

export function drawPanels(isRead) {
  const seen = new Map(rowsAt("seen", view.at));
  const absent = (kind, words) => !isRead ? "Not known until the log has been read" : seen.has(kind) ? words : `${kind}s were not seen`;
  const rollouts = rowsAt("rollouts", view.at).sort(byKey);
  put($("rollouts"), rollouts.length ? some("rollouts", rollouts, 20, rollout) : none(absent("MachineSet", "No rollouts")));
  const pools = rowsAt("pools", view.at).sort(byKey).map(([name, counts]) => row([nameLink(name, "MachineConfigPool"), ...counts.map(String)]));
  table("pools", ["POOL", "NODES", "UPDATED", "READY", "UNAVAILABLE", "DEGRADED"], pools, absent("MachineConfigPool", "No pools"));
  const rank = ([, name, , isInSync]) => name === view.lane?.name ? 0 : isInSync ? 2 : 1;
  const mirrored = rowsAt("sync", view.at).map(([, value]) => value).sort((a, b) => rank(a) - rank(b));
  const rows = some("sync", mirrored, 20, ([kind, name, authority, isInSync, reason]) =>
    row([[`${kind} `, nameLink(name, kind)], authority, isInSync ? "yes" : reason ?? "-"]), button => row([button]));
  table("sync", ["OBJECT", "AUTHORITY", "IN SYNC"], rows, absent("Machine", "Nothing is mirrored"));
}
