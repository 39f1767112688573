// The colours of jobs, and their legend. A colour is a number, 0xRRGGBB.

import { DAY, duration, HOUR, MINUTE } from "./clock.js";
import { DOWN, DRAINED, NONE, OFF, UNFINISHED } from "./data.js";
import { swatch } from "./text.js";

/** @import { Named, Run } from "./data.js" */

/** @typedef {{ofJobs: Uint32Array, legend: (Node | string)[]}} Colouring */

export const FILTERED_OUT = 0xe4e7eb;
export const OTHERS = 0x9aa5b1;
const MOST_IN_LEGEND = 9;
/** @type {Map<number, {name: string, colour: number}>} */
export const WITHOUT_JOB = new Map([
  [UNFINISHED, { name: "Job not ended", colour: 0x7d8896 }],
  [DOWN, { name: "Down", colour: 0x3a3f47 }],
  [DRAINED, { name: "Drained", colour: 0xb9bec6 }],
  [OFF, { name: "Switched off", colour: 0xd5dbe3 }],
]);

const fromCss = (/** @type {string} */ colour) => Number.parseInt(colour.slice(1), 16);
export const toCss = (/** @type {number} */ colour) => `#${colour.toString(16).padStart(6, "0")}`;

/**
 * Halfway to white, in each channel.
 * @param {number} colour
 */
export function paler(colour) {
  return ((colour >> 1) & 0x7f7f7f) + 0x808080;
}

/**
 * Whether text on it must be white.
 * @param {number} colour
 */
export function isDark(colour) {
  return 0.3 * (colour >> 16) + 0.59 * ((colour >> 8) & 255) + 0.11 * (colour & 255) < 125;
}

/**
 * @param {Run} run
 * @param {string} by "wait", "job", "user" or "partition"
 * @returns {Colouring}
 */
export function colouringOf(run, by) {
  if (by === "user" || by === "partition") return byName(run, by);
  if (by === "wait") return byWait(run);
  const palette = run.jobColours.map(fromCss);
  const ofJobs = new Uint32Array(run.ids.length).map((_, job) => palette[job % palette.length]);
  return { ofJobs, legend: ["Each job has a colour, which it keeps when it is resized."] };
}

/**
 * The scale is the same for every run, so that they can be compared.
 * @param {Run} run
 * @returns {Colouring}
 */
function byWait(run) {
  const [shortest, longest] = [10, 7 * DAY];
  const palette = run.waitColours.map(fromCss);
  const scale = (palette.length - 1) / Math.log(longest / shortest);
  const colourOf = (/** @type {number} */ wait) =>
    palette[Math.round(scale * Math.log(Math.min(longest, Math.max(shortest, wait)) / shortest))];
  const legend = [shortest, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, longest].map((wait) => {
    const bound = wait === shortest ? "≤ " : wait === longest ? "≥ " : "";
    return swatch(toCss(colourOf(wait)), bound + duration(wait));
  });
  const ofJobs = new Uint32Array(run.ids.length).map((_, job) => colourOf(run.jobs.wait[job]));
  return { ofJobs, legend: ["Waited", ...legend] };
}

/**
 * Those that hold most of the machine get a colour of their own.
 * @param {Run} run
 * @param {Named} column
 * @returns {Colouring}
 */
function byName(run, column) {
  const [names, codes] = [run.names[column], run.jobs[column]];
  const used = new Float64Array(names.length);
  run.periods.job.forEach((job, row) => {
    if (job !== NONE) used[codes[job]] += run.periods.held[row] * run.periods.length[row];
  });
  const colours = new Uint32Array(names.length).fill(OTHERS);
  const largest = [...names.keys()].sort((one, other) => used[other] - used[one]);
  const legend = largest.slice(0, MOST_IN_LEGEND).map((code, rank) => {
    colours[code] = fromCss(run.jobColours[rank]);
    return swatch(run.jobColours[rank], names[code] || "none");
  });
  if (names.length > MOST_IN_LEGEND) legend.push(swatch(toCss(OTHERS), "all others"));
  return { ofJobs: new Uint32Array(codes.length).map((_, job) => colours[codes[job]]), legend };
}
