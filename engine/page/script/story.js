// The chosen lane's steps, and how long it stayed in each state.
import {$, make, put, row, table} from "dom";
import {countUpTo, log} from "log";
import {address, view} from "view";
import {clock, counted, span} from "wording";

const AROUND = 100;

export function drawStory(reveals) {
  const {lane} = view, own = lane?.steps ?? [], past = countUpTo(own, view.at);
  const stays = new Map(), totals = new Map();
  lane?.entries.forEach((entry, number) => {
    if (entry.state.path === "Deleted") return;
    stays.set(entry, (lane.entries[number + 1]?.time ?? log.end) - entry.time);
    totals.set(entry.state, (totals.get(entry.state) ?? 0) + stays.get(entry));
  });
  const link = (step, words) => make("a", {href: address(step.at, lane)}, words);
  const more = (step, count, noun) => count > 0 && make("tr", {}, make("td", {colspan: 5}, link(step, `Go to the ${counted(count, noun)}`)));
  const first = Math.max(past - AROUND, 0), end = past + AROUND;
  const rows = own.slice(first, end).map(step => row(
    [link(step, String(step.seq)), clock(step), step.state?.path, stays.has(step) && span(stays.get(step)), step.what],
    {class: step.at > view.at ? "later" : step === own[past - 1] ? "chosen" : "", "data-at": step.at}));
  put($("story-title"), lane ? `The story of ${lane.kind} ${lane.name}` : "Story");
  put($("aliases"), lane && [lane.group && `set ${lane.group}`, ...lane.aliases].filter(Boolean).join(" \u00b7 "));
  put($("stays"), [...totals].map(([state, total]) => make("span", {class: "chip", style: `background:${state.colour}`}, `${state.name} ${span(total)}`)));
  const all = [more(own[first - 1], first, "earlier step"), ...rows, more(own[end], own.length - end, "later step")];
  table("story", ["SEQ", "TIME", "ENTERED", "FOR", "WHAT"], all.filter(Boolean), "Nothing happened");
  if (reveals) $("story-box").scrollTop = ($("story").querySelector(".chosen")?.offsetTop ?? 0) - $("story-box").clientHeight / 2;
}
