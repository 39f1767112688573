// Reads a run from the page. Times are seconds since its first submission.

/** @typedef {"user" | "account" | "partition" | "qos" | "state" | "request"} Named */
/** @typedef {Record<"job" | "start" | "length", Float64Array>} Stretches In the order of starts. */
/** @typedef {{start: number, end: number, low: number, high: number}} Area Times and nodes. */

/**
 * @typedef {object} Run As contents.py writes it.
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {number} nodes
 * @property {string} unit What `nodes` counts.
 * @property {string} sizeUnit What a period's size counts.
 * @property {string[]} nodeNames Empty if the results have none.
 * @property {{unixStart: number, zone: string} | null} calendar
 * @property {string[]} ids
 * @property {Record<Named, string[]>} names The jobs' columns of these names hold places in them.
 * @property {Record<Named | "submitted" | "wait" | "lastStart" | "limit" | "estimate",
 *   Float64Array>} jobs `lastStart` counts from the submission, and is -1 if it never ran.
 * @property {Stretches & Record<"size" | "held" | "kind" | "blocks", Float64Array>} periods
 * @property {Record<"low" | "height", Float64Array>} blocks Those of each period, in turn.
 * @property {Uint32Array} firstBlock For each period, and for the end.
 * @property {Stretches} waits
 * @property {Record<string, Float64Array>} waitByCause For each cause, the seconds of each job.
 * @property {Record<string, string>} causeColours
 * @property {string[]} jobColours
 * @property {string[]} waitColours
 */

// The kinds of periods, as in periods.py. The second four have no job.
export const [RUNNING, LAUNCHING, INTERRUPTED, SUSPENDED] = [0, 1, 2, 3];
export const [UNFINISHED, DOWN, DRAINED, OFF] = [4, 5, 6, 7];
export const NONE = -1;

/**
 * Undoes `pack` of packing.py.
 * @param {string} base64
 * @returns {Promise<Run>}
 */
export async function unpack(base64) {
  const letters = atob(base64);
  const packed = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) packed[at] = letters.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let read = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const { facts, layout } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, read)));
  const run = { ...facts, waitByCause: {} };
  for (const [table, name, count, width, least, step, rises] of layout) {
    const planes = bytes.subarray(read, read + count * width);
    read += planes.length;
    run[table] ??= {};
    run[table][name] = unpackColumn(planes, count, least, step, rises);
  }
  run.firstBlock = new Uint32Array(run.periods.blocks.length + 1);
  for (let at = 1; at < run.firstBlock.length; at++) {
    run.firstBlock[at] = run.firstBlock[at - 1] + run.periods.blocks[at - 1];
  }
  return run;
}

/**
 * @param {Uint8Array} planes
 * @param {number} count
 * @param {number} least
 * @param {number} step
 * @param {boolean} rises If true, the planes hold the differences between neighbours.
 */
function unpackColumn(planes, count, least, step, rises) {
  const column = new Float64Array(count);
  for (let row = 0, before = 0; row < count; row++) {
    let steps = 0;
    for (let at = planes.length - count + row; at >= 0; at -= count) {
      steps = steps * 256 + planes[at];
    }
    before = steps + least + (rises ? before : 0);
    column[row] = before * step;
  }
  return column;
}

/**
 * The rows of those that touch the time from `start` to `end`.
 * @param {Stretches} stretches
 * @param {{start: number, end: number}} time
 */
export function rowsDuring({ start: starts, length: lengths }, { start, end }) {
  const rows = new Uint32Array(starts.length);
  let count = 0;
  for (let row = 0; row < starts.length && starts[row] <= end; row++) {
    if (starts[row] + lengths[row] >= start) rows[count++] = row;
  }
  return rows.subarray(0, count);
}

/**
 * @param {Stretches} stretches
 * @param {number} job
 */
export function rowsOf(stretches, job) {
  const rows = [];
  for (let row = 0; row < stretches.job.length; row++) {
    if (stretches.job[row] === job) rows.push(row);
  }
  return rows;
}

/**
 * @param {Run} run
 * @param {number} period
 * @returns {Area[]}
 */
export function blocksOf({ periods, blocks, firstBlock }, period) {
  const start = periods.start[period];
  const end = start + periods.length[period];
  return Array.from({ length: periods.blocks[period] }, (_, at) => {
    const low = blocks.low[firstBlock[period] + at];
    return { start, end, low, high: low + blocks.height[firstBlock[period] + at] };
  });
}

/**
 * @param {Run} run
 * @param {Named} column
 * @param {number} job
 */
export function nameOf(run, column, job) {
  return run.names[column][run.jobs[column][job]];
}
