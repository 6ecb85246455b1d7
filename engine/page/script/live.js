// Asks the daemon for new batches, and it answers once it has one, or after a second.
// A hidden tab does not ask, so that the daemon can stop its reader.
const PAUSE_MILLIS = 500, TIMEOUT_MILLIS = 30000;

export async function follow(take) {
  let reading = "", count = 0, problem = "", isRead = false;
  for (;; await new Promise(resolve => setTimeout(resolve, PAUSE_MILLIS))) {
    if (document.hidden) continue;
    let answer;
    try {
      const response = await fetch(`timeline?reading=${reading}&count=${count}`, {signal: AbortSignal.timeout(TIMEOUT_MILLIS)});
      answer = await response.json();
    } catch {
      take({batches: [], problem: "The daemon does not answer; trying again"});
      continue;
    }
    const batches = answer.batches.filter(batch => !batch.problem);
    isRead = batches.length > 0 || (isRead && answer.reading === reading);
    problem = answer.batches.at(-1)?.problem ?? problem;
    ({reading, count} = answer);
    take({batches, problem, now: isRead && !problem ? answer.now : 0});
  }
}
