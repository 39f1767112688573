// Says in words what the pointer is at.

import { duration } from "./clock.js";
import { WITHOUT_JOB } from "./colours.js";
import {
  blocksOf,
  INTERRUPTED,
  LAUNCHING,
  NONE,
  nameOf,
  RUNNING,
  rowsDuring,
  rowsOf,
  SUSPENDED,
} from "./data.js";
import { counted, element, NUMBERS, shortened, swatch } from "./text.js";

/** @import { Clock } from "./clock.js" */
/** @import { Named, Run, Stretches } from "./data.js" */

const MOST_LISTED = 8;
const LONGEST_NAME = 200;

/**
 * A long list loses its middle.
 * @param {string[]} items
 * @param {string} between
 */
function listed(items, between) {
  const isLong = items.length > MOST_LISTED;
  return (isLong ? [...items.slice(0, MOST_LISTED - 2), "…", items.at(-1)] : items).join(between);
}

/**
 * @param {string} title
 * @param {[string, ...(Node | string)[]][]} rows Each a name and its lines. Empty ones are left out.
 */
function card(title, rows) {
  const cells = rows.flatMap(([name, ...lines]) => {
    const shown = lines.filter(Boolean).map((line) => element("div", line));
    return shown.length ? [element("dt", name), element("dd", ...shown)] : [];
  });
  return [element("strong", title), element("dl", ...cells)];
}

/**
 * @param {Run} run
 * @param {Clock} clock
 * @param {number} job
 * @param {number} period The one that the pointer is at, or NONE.
 */
export function jobCard(run, clock, job, period) {
  const { jobs, periods } = run;
  const name = (/** @type {Named} */ column) => shortened(nameOf(run, column, job), LONGEST_NAME);
  const own = rowsOf(periods, job);
  const total = (/** @type {number} */ kind) =>
    own.reduce((sum, row) => sum + (periods.kind[row] === kind ? periods.length[row] : 0), 0);
  const unlessZero = (/** @type {string} */ words, /** @type {number} */ seconds) =>
    seconds > 0 ? words.replace("%", duration(seconds)) : "";
  const hasRun = jobs.lastStart[job] !== NONE;
  const started = jobs.submitted[job] + jobs.lastStart[job];
  // A job that the run has taken over has no periods for the time before.
  const ran = total(RUNNING) + Math.max(0, -started);
  const causes = Object.entries(run.waitByCause)
    .filter(([, seconds]) => seconds[job] > 0)
    .sort(([, one], [, other]) => other[job] - one[job])
    .map(([cause, seconds]) =>
      swatch(run.causeColours[cause], `${cause}: ${duration(seconds[job])}`),
    );
  const limits = [
    unlessZero("time limit %", jobs.limit[job]),
    unlessZero("estimate %", jobs.estimate[job]),
  ];
  return card(`Job ${shortened(run.ids[job], LONGEST_NAME)}`, [
    ["User", name("user")],
    ["Account", name("account")],
    ["Partition", name("partition")],
    ["QOS", name("qos")],
    ["Request", [name("request"), ...limits].filter(Boolean).join(", ")],
    ["Submitted", clock.text(jobs.submitted[job])],
    ["Waited", duration(jobs.wait[job]), ...causes],
    ["Started", hasRun ? clock.text(started) : "never"],
    [
      "Ran",
      hasRun ? duration(ran) : "",
      unlessZero("and % before it was requeued", total(INTERRUPTED)),
    ],
    ["Suspended", unlessZero("%", total(SUSPENDED))],
    ["Ended", [clock.text(lifeOf(run, job).end), name("state")].filter(Boolean).join(", ")],
    ...sizesOf(run, own),
    ["Here", ...(period === NONE ? [] : linesOfPeriod(run, clock, period, own.length > 1))],
  ]);
}

/**
 * From its submission to its end.
 * @param {Run} run
 * @param {number} job
 */
export function lifeOf(run, job) {
  const start = run.jobs.submitted[job];
  const ends = [run.waits, run.periods].flatMap((table) =>
    rowsOf(table, job).map((row) => table.start[row] + table.length[row]),
  );
  return { start, end: ends.reduce((one, other) => Math.max(one, other), start) };
}

/**
 * @param {Run} run
 * @param {number[]} own The job's periods.
 * @returns {[string, ...(Node | string)[]][]}
 */
function sizesOf({ periods, sizeUnit }, own) {
  const held = own.filter((row) => periods.kind[row] !== SUSPENDED);
  const sizes = held
    .map((row) => periods.size[row])
    .filter((size, at, all) => size !== all[at - 1]);
  if (sizes.length < 2) return [["Size", ...sizes.map((size) => counted(size, sizeUnit))]];

  const canvas = Object.assign(element("canvas"), { width: 480, height: 72 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [first, last] = [held[0], held[held.length - 1]];
  const across = canvas.width / (periods.start[last] + periods.length[last] - periods.start[first]);
  const largest = sizes.reduce((one, other) => Math.max(one, other));
  for (const row of held) {
    const left = (periods.start[row] - periods.start[first]) * across;
    const height = (periods.size[row] / largest) * canvas.height;
    pen.rect(left, canvas.height, periods.length[row] * across, -height);
  }
  pen.fillStyle = "#2a6fb0";
  pen.fill();
  const texts = sizes.map((size) => NUMBERS.format(size));
  const summary = `${counted(sizes.length - 1, "change")}, at most ${counted(largest, sizeUnit)}`;
  return [["Sizes", `${listed(texts, " → ")} ${sizeUnit}s`, canvas, summary]];
}

/**
 * @param {Run} run
 * @param {Clock} clock
 * @param {number} period
 * @param {boolean} hasOthers Whether the job has other periods.
 */
function linesOfPeriod(run, clock, period, hasOthers) {
  const { start, length, size, kind } = run.periods;
  const time = `from ${clock.text(start[period])}, for ${duration(length[period])}`;
  if (kind[period] === SUSPENDED) return ["suspended", time];
  const amount = counted(size[period], run.sizeUnit);
  const doing = new Map([
    [LAUNCHING, `launching on ${amount}`],
    [INTERRUPTED, `${amount}, in an attempt that was interrupted`],
  ]);
  const nodes = `on ${nodesOf(run, period)}`;
  return hasOthers ? [doing.get(kind[period]) ?? amount, time, nodes] : [nodes];
}

/**
 * @param {Run} run
 * @param {number} period
 */
function nodesOf(run, period) {
  /** @type {number[][]} */
  const ranges = [];
  for (const { low, high } of blocksOf(run, period).sort((one, other) => one.low - other.low)) {
    const last = ranges.at(-1);
    if (last && Math.floor(low) <= last[1] + 1) last[1] = Math.ceil(high) - 1;
    else ranges.push([Math.floor(low), Math.ceil(high) - 1]);
  }
  const name = (/** @type {number} */ node) => shortened(run.nodeNames[node] || `${node}`, 40);
  const texts = ranges.map((ends) => [...new Set(ends)].map(name).join("–"));
  const isOne = ranges.length === 1 && ranges[0][0] === ranges[0][1];
  return `${run.unit}${isOne ? "" : "s"} ${listed(texts, ", ")}`;
}

/**
 * @param {Run} run
 * @param {Clock} clock
 * @param {number} period
 */
export function nodesCard(run, clock, period) {
  const { start, length, kind } = run.periods;
  return card(WITHOUT_JOB.get(kind[period])?.name ?? "", [
    ["Where", nodesOf(run, period)],
    ["From", clock.text(start[period])],
    ["For", duration(length[period])],
  ]);
}

/**
 * The state of the machine and of the queue at one time.
 * @param {Run} run
 * @param {Clock} clock
 * @param {number} time
 * @param {(job: number) => boolean} matches
 */
export function momentCard(run, clock, time, matches) {
  const rowsIn = (/** @type {Stretches} */ table) =>
    [...rowsDuring(table, { start: time, end: time })].filter(
      (row) => table.start[row] + table.length[row] > time && matches(table.job[row]),
    );
  const running = rowsIn(run.periods).filter((row) => run.periods.held[row] > 0);
  const held = running.reduce((sum, row) => sum + run.periods.held[row], 0);
  const share = `${(100 * Math.min(1, held / run.nodes)).toFixed(1)}% of the machine`;
  const waiting = rowsIn(run.waits).map((row) => run.waits.job[row]);
  const oldest = waiting
    .sort((one, other) => run.jobs.submitted[one] - run.jobs.submitted[other])
    .slice(0, 3)
    .map((job) => shortened(`${run.ids[job]}: ${nameOf(run, "request", job)}`, 80));
  return card(clock.text(time), [
    ["In use", `${share}, by ${counted(running.length, "job")}`],
    ["Waiting", counted(waiting.length, "job")],
    ["Oldest", ...oldest],
  ]);
}
