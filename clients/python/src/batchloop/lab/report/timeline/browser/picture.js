// Works out what is to be seen in an area: its pixels, its curves, and the job at a point.

import { NONE } from "./data.js";

/** @import { Area, Run, Stretches } from "./data.js" */

/**
 * Each pixel is the mean of the colours in it, by their areas, so a job that is smaller than a
 * pixel still counts. The time is that of the blocks plus that of the pixels: a block only changes
 * a table of differences at its corners, and two running sums then fill all of them in.
 * @param {Run} run
 * @param {Uint32Array} rows The periods to paint.
 * @param {Area} area
 * @param {{width: number, height: number}} size
 * @param {(period: number) => number} colourOf As 0xRRGGBB.
 * @returns {Uint32Array} RGBA, row by row from the bottom.
 */
export function paint({ periods, blocks, firstBlock }, rows, area, { width, height }, colourOf) {
  const across = width / (area.end - area.start);
  const up = height / (area.high - area.low);
  // By column, row and channel: how much darker than white a pixel is than the one below it.
  const stride = 3 * (height + 2);
  const ink = new Float32Array((width + 1) * stride);
  // The same for the columns that a block covers in full, as a change from the column before.
  const inkFromHereOn = new Float32Array(ink.length);
  // Each other column looks like the one before it.
  const isNew = new Uint8Array(width + 2).fill(1, 0, 1);

  /** @type {(table: Float32Array, column: number, period: number, colour: number, part: number) => void} */
  const addColumn = (table, column, period, colour, part) => {
    const red = part * (255 - (colour >> 16));
    const green = part * (255 - ((colour >> 8) & 255));
    const blue = part * (255 - (colour & 255));
    for (let block = firstBlock[period]; block < firstBlock[period + 1]; block++) {
      const low = (blocks.low[block] - area.low) * up;
      const high = low + blocks.height[block] * up;
      if (high <= 0 || low >= height) continue;
      for (let sign = 1; sign >= -1; sign -= 2) {
        // An edge within a pixel counts for that pixel and the next, each by its distance.
        const edge = sign > 0 ? (low > 0 ? low : 0) : high < height ? high : height;
        const at = column * stride + 3 * (edge | 0);
        const next = sign * (edge - (edge | 0));
        const here = sign - next;
        table[at] += here * red;
        table[at + 1] += here * green;
        table[at + 2] += here * blue;
        table[at + 3] += next * red;
        table[at + 4] += next * green;
        table[at + 5] += next * blue;
      }
    }
  };
  for (let row = 0; row < rows.length; row++) {
    const period = rows[row];
    const start = (periods.start[period] - area.start) * across;
    const left = Math.max(0, start);
    const right = Math.min(width, start + periods.length[period] * across);
    if (right <= left) continue;
    const colour = colourOf(period);
    const first = left | 0;
    const last = right | 0;
    isNew[first] = isNew[first + 1] = isNew[last] = isNew[last + 1] = 1;
    addColumn(ink, first, period, colour, Math.min(right, first + 1) - left);
    if (last > first) addColumn(ink, last, period, colour, right - last);
    if (last > first + 1) {
      addColumn(inkFromHereOn, first + 1, period, colour, 1);
      addColumn(inkFromHereOn, last, period, colour, -1);
    }
  }

  return sumUp(ink, inkFromHereOn, isNew, width, height);
}

/**
 * Turns the two tables of `paint` into pixels.
 * @param {Float32Array} ink
 * @param {Float32Array} inkFromHereOn
 * @param {Uint8Array} isNew
 * @param {number} width
 * @param {number} height
 */
function sumUp(ink, inkFromHereOn, isNew, width, height) {
  const stride = 3 * (height + 2);
  const pixels = new Uint32Array(width * height);
  const column = new Uint32Array(height);
  const channels = new Uint8ClampedArray(column.buffer).fill(255);
  const carried = new Float64Array(stride);
  for (let x = 0; x < width; x++) {
    for (let channel = 0; isNew[x] && channel < 3; channel++) {
      for (let y = 0, at = channel, sum = 0; y < height; y++, at += 3) {
        carried[at] += inkFromHereOn[x * stride + at];
        sum += carried[at] + ink[x * stride + at];
        channels[4 * y + channel] = 255 - sum;
      }
    }
    for (let y = 0; y < height; y++) pixels[y * width + x] = column[y];
  }
  return pixels;
}

/**
 * Paints over `pixels` so that even the smallest block has two each way.
 * @param {Uint32Array} pixels
 * @param {Run} run
 * @param {Uint32Array} rows
 * @param {Area} area
 * @param {{width: number, height: number}} size
 * @param {(period: number) => number} colourOf
 */
export function enlarge(
  pixels,
  { periods, blocks, firstBlock },
  rows,
  area,
  { width, height },
  colourOf,
) {
  const across = width / (area.end - area.start);
  const up = height / (area.high - area.low);
  for (const period of rows) {
    const colour = colourOf(period);
    const rgba = 0xff000000 | ((colour & 255) << 16) | (colour & 0xff00) | (colour >> 16);
    const start = (periods.start[period] - area.start) * across;
    const left = Math.max(0, Math.min(width - 2, Math.floor(start)));
    const right = Math.min(width, Math.max(left + 2, start + periods.length[period] * across));
    for (let block = firstBlock[period]; block < firstBlock[period + 1]; block++) {
      const low = (blocks.low[block] - area.low) * up;
      const high = low + blocks.height[block] * up;
      if (high <= 0 || low >= height || high === low) continue;
      if (high - low >= 2 && periods.length[period] * across >= 2) continue;
      const bottom = Math.max(0, Math.min(height - 2, Math.floor(low)));
      for (let y = bottom; y < Math.min(height, Math.max(bottom + 2, high)); y++) {
        for (let x = left; x < right; x++) pixels[y * width + x] = rgba;
      }
    }
  }
}

/**
 * The blocks in an area, or null if there are more than `most`.
 * @param {Run} run
 * @param {Uint32Array} rows
 * @param {Area} area
 * @param {number} most
 */
export function fewBlocksIn({ periods, blocks, firstBlock }, rows, area, most) {
  const found = [];
  for (const period of rows) {
    const start = periods.start[period];
    for (let block = firstBlock[period]; block < firstBlock[period + 1]; block++) {
      const low = blocks.low[block];
      const high = low + blocks.height[block];
      if (high < area.low || low > area.high) continue;
      if (found.length === most) return null;
      found.push({ period, start, end: start + periods.length[period], low, high });
    }
  }
  return found;
}

/**
 * In each of `count` steps of the area's time, the exact mean of the summed heights.
 * @param {Stretches} stretches
 * @param {Uint32Array} rows
 * @param {Area} area
 * @param {number} count
 * @param {Float64Array} [heights] By default 1.
 */
export function meanLevels({ start, length }, rows, area, count, heights) {
  const changes = new Float64Array(count + 2);
  const scale = count / (area.end - area.start);
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    for (let sign = 1; sign >= -1; sign -= 2) {
      const time = start[row] - area.start + (sign > 0 ? 0 : length[row]);
      const edge = Math.max(0, Math.min(count, time * scale));
      const height = sign * (heights ? heights[row] : 1);
      changes[edge | 0] += height * (1 - (edge % 1));
      changes[(edge | 0) + 1] += height * (edge % 1);
    }
  }
  for (let step = 1; step < count; step++) changes[step] += changes[step - 1];
  return changes.subarray(0, count).map((level) => Math.max(0, level));
}

/**
 * The periods that touch a small area, from the one that covers most of it.
 * @param {Run} run
 * @param {Uint32Array} rows
 * @param {Area} spot
 */
export function periodsAt({ periods, blocks, firstBlock }, rows, spot) {
  const covered = [];
  for (const period of rows) {
    let nodes = NONE;
    for (let block = firstBlock[period]; block < firstBlock[period + 1]; block++) {
      const top = Math.min(spot.high, blocks.low[block] + blocks.height[block]);
      const overlap = top - Math.max(spot.low, blocks.low[block]);
      if (overlap >= 0) nodes = Math.max(0, nodes) + overlap;
    }
    if (nodes === NONE) continue;
    const end = Math.min(spot.end, periods.start[period] + periods.length[period]);
    covered.push({ period, part: nodes * (end - Math.max(spot.start, periods.start[period])) });
  }
  return covered.sort((one, other) => other.part - one.part).map(({ period }) => period);
}
