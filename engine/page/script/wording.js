// Times and counts, as the commands write them.
export const moment = time => new Date(time).toISOString().slice(0, 19).replace("T", " ") + "Z";
export const clock = step => (step.inferred ? "~" : "") + moment(step.time);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function span(millis) {
  const seconds = Math.max(millis, 0) / 1000;
  if (seconds < 1) return `${Math.floor(seconds * 10) / 10}s`;
  const parts = [[seconds / 86400, "d"], [seconds / 3600 % 24, "h"], [seconds / 60 % 60, "m"], [seconds % 60, "s"]];
  const first = parts.findIndex(([count]) => count >= 1);
  return parts.slice(first, first + 2).map(([count, unit]) => count >= 1 ? Math.floor(count) + unit : "").join("");
}
