// The timeline of one run: what is shown, filtered and chosen.

import { jobCard, lifeOf, momentCard, nodesCard } from "./card.js";
import { Clock, duration } from "./clock.js";
import { colouringOf, FILTERED_OUT, isDark, OTHERS, paler, toCss, WITHOUT_JOB } from "./colours.js";
import { blocksOf, LAUNCHING, NONE, rowsDuring, rowsOf, SUSPENDED } from "./data.js";
import { enlarge, fewBlocksIn, meanLevels, paint, periodsAt } from "./picture.js";
import { Plots } from "./plots.js";
import { counted, element, NUMBERS, swatch } from "./text.js";

/** @import { Area, Run, Stretches } from "./data.js" */
/** @import { Levels, Shape } from "./plots.js" */

// Up to this many blocks get edges and ids.
const MOST_SHAPES = 2500;
// Filtered jobs are enlarged if they are few, or hold less than this share of the machine. Others
// can be seen as they are, and would only cover the idle nodes between them.
const FAINT_SHARE = 0.02;
const MOST_SUGGESTIONS = 200;
// A drawing that takes longer than this waits until the wheel or the pointer rests. Meanwhile Bokeh
// stretches the last one.
const [QUICK_MILLISECONDS, REST_MILLISECONDS] = [40, 80];
export const FILTERS = /** @type {const} */ (["user", "partition"]);

/** @param {string} name */
export function part(name) {
  return /** @type {HTMLInputElement} */ (document.getElementById(`timeline-${name}`));
}

/**
 * A name as it can be typed into a field.
 * @param {string} name
 */
export function typable(name) {
  return name.replace(/[\r\n]/g, "").trim();
}

export class Timeline {
  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.clock = new Clock(run);
    this.plots = new Plots(run, this.clock, () => this.drawSoon());
    this.colourBy = "";
    /** @type {Uint32Array} For each job. */
    this.colours = new Uint32Array(run.ids.length);
    /** @type {Uint8Array | null} For each job, 1 if it passes the filters. Null without any. */
    this.passes = null;
    this.chosenJob = NONE;
    this.hasShapes = false;
    this.drawingMilliseconds = 0;
    this.timer = 0;
    this.jobCount = "";
  }

  /** @param {number} job */
  matches(job) {
    return !this.passes || this.passes[job] === 1;
  }

  /** @param {number} period */
  colourOf(period) {
    const job = this.run.periods.job[period];
    if (job === NONE) return WITHOUT_JOB.get(this.run.periods.kind[period])?.colour ?? OTHERS;
    if (!this.matches(job)) return FILTERED_OUT;
    const colour = this.colours[job];
    return this.run.periods.kind[period] === LAUNCHING ? paler(colour) : colour;
  }

  /**
   * @param {Stretches} table
   * @param {Uint32Array} rows
   */
  matching({ job }, rows) {
    const { passes } = this;
    return passes ? rows.filter((row) => passes[job[row]] === 1) : rows;
  }

  /** From afar, the colours of single jobs would blend into grey, so waits take their place. */
  chooseColours() {
    const by = part("colour").value || (this.hasShapes ? "job" : "wait");
    if (by === this.colourBy) return;
    const { ofJobs, legend } = colouringOf(this.run, by);
    [this.colourBy, this.colours] = [by, ofJobs];
    const others = [...WITHOUT_JOB]
      .filter(([kind]) => this.run.periods.kind.includes(kind))
      .map(([, { name, colour }]) => swatch(toCss(colour), name));
    part("legend").replaceChildren(...legend, ...others);
  }

  readFilters() {
    const { run } = this;
    this.passes = null;
    for (const column of FILTERS) {
      const wanted = typable(part(column).value);
      // A job can name several partitions.
      const names = run.names[column].map((name) =>
        (column === "partition" ? [name, ...name.split(",")] : [name]).map(typable),
      );
      suggest(part(`${column}s`), names.flat(), wanted);
      part(column).disabled = !wanted && !run.names[column].some(Boolean);
      if (!wanted) continue;
      const isWanted = names.map((spellings) => spellings.includes(wanted));
      const passes = this.passes ?? new Uint8Array(run.ids.length).fill(1);
      this.passes = passes.map((passed, job) => (isWanted[run.jobs[column][job]] ? passed : 0));
    }
    const passing = this.passes && NUMBERS.format(this.passes.reduce((sum, one) => sum + one, 0));
    this.jobCount = `${passing ? `${passing} of ` : ""}${counted(run.ids.length, "job")}`;
  }

  drawSoon() {
    clearTimeout(this.timer);
    const isAskedFor = part("plots").ariaBusy === "true";
    part("plots").ariaBusy = "true";
    if (this.drawingMilliseconds > QUICK_MILLISECONDS) {
      this.timer = setTimeout(() => this.draw(), REST_MILLISECONDS);
    } else if (!isAskedFor) {
      // That is after all changes of this event, and before Bokeh paints.
      queueMicrotask(() => this.draw());
    }
  }

  draw() {
    this.plots.limitZoom();
    clearTimeout(this.timer);
    const began = performance.now();
    const { run, plots, clock } = this;
    const [area, size] = [plots.area(), plots.size()];
    const rows = rowsDuring(run.periods, area);
    const few = fewBlocksIn(run, rows, area, MOST_SHAPES);
    this.hasShapes = few !== null;
    this.chooseColours();
    plots.showShapes(this.shapesOf(few ?? []));
    plots.showPixels(this.pixelsOf(rows, area, size));

    /** @type {(table: Stretches, rows: Uint32Array, heights?: Float64Array) => Levels} */
    const levels = (table, shown, heights) => {
      const all = meanLevels(table, shown, area, size.width, heights);
      if (!this.passes) return { all, matching: all };
      const some = this.matching(table, shown);
      return { all, matching: meanLevels(table, some, area, size.width, heights) };
    };
    const waiting = levels(run.waits, rowsDuring(run.waits, area));
    plots.showLevels(levels(run.periods, rows, run.periods.held), waiting);
    this.markChosenJob();
    const shown = `${duration(area.end - area.start)} from ${clock.text(this.rounded(area.start))}`;
    part("status").textContent = `${this.jobCount} · ${shown}`;
    part("plots").ariaBusy = "false";
    this.drawingMilliseconds = performance.now() - began;
  }

  /**
   * @param {(Area & {period: number})[]} blocks
   * @returns {Shape[]}
   */
  shapesOf(blocks) {
    const { periods, ids } = this.run;
    return blocks.flatMap((block) => {
      const [job, kind] = [periods.job[block.period], periods.kind[block.period]];
      if (kind === SUSPENDED && !this.matches(job)) return [];
      const label = WITHOUT_JOB.get(kind)?.name ?? (this.matches(job) ? ids[job] : "");
      return [{ ...block, isDark: isDark(this.colourOf(block.period)), kind, label }];
    });
  }

  /**
   * @param {Uint32Array} rows
   * @param {Area} area
   * @param {{width: number, height: number}} size
   */
  pixelsOf(rows, area, size) {
    const { run } = this;
    const colourOf = (/** @type {number} */ period) => this.colourOf(period);
    const pixels = paint(run, rows, area, size, colourOf);
    if (!this.passes) return pixels;
    const passing = this.matching(run.periods, rows);
    const [held] = meanLevels(run.periods, passing, area, 1, run.periods.held);
    if (held < FAINT_SHARE * run.nodes || fewBlocksIn(run, passing, area, MOST_SHAPES)) {
      enlarge(pixels, run, passing, area, size, colourOf);
    }
    return pixels;
  }

  /**
   * To whole seconds, unless a pixel is less than that.
   * @param {number} time
   */
  rounded(time) {
    const { start, end } = this.plots.area();
    return end - start > this.plots.size().width ? Math.round(time) : time;
  }

  markChosenJob() {
    const { run, chosenJob } = this;
    if (chosenJob === NONE) return this.plots.mark([], []);
    const blocks = rowsOf(run.periods, chosenJob).flatMap((period) => blocksOf(run, period));
    const waits = rowsOf(run.waits, chosenJob).map((row) => {
      const start = run.waits.start[row];
      return { start, end: start + run.waits.length[row], low: 0, high: 0 };
    });
    const area = this.plots.area();
    const shown = blocks.filter(({ start, end }) => start <= area.end && end >= area.start);
    this.plots.mark(shown.slice(0, MOST_SHAPES), waits);
  }

  /**
   * The periods in the pixel at a point, the largest first; if it has none, those close to it.
   * @param {number} time
   * @param {number} node
   */
  periodsNear(time, node) {
    const { run } = this;
    const [area, { width, height }] = [this.plots.area(), this.plots.size()];
    const within = (/** @type {number} */ pixels) => {
      const across = (pixels * (area.end - area.start)) / width;
      const up = (pixels * (area.high - area.low)) / height;
      const spot = { start: time - across, end: time + across, low: node - up, high: node + up };
      return periodsAt(run, this.matching(run.periods, rowsDuring(run.periods, spot)), spot);
    };
    const [here, close] = [within(0.5), within(3)];
    const isLine = (/** @type {number} */ period) => run.periods.kind[period] === SUSPENDED;
    const line = this.hasShapes ? close.find(isLine) : undefined;
    if (line !== undefined) return [line];
    const found = (here.length ? here : close).filter((period) => !isLine(period));
    const ofJobs = found.filter((period) => run.periods.job[period] !== NONE);
    return ofJobs.length ? ofJobs : found;
  }

  /**
   * @param {MouseEvent} event
   * @returns {{job: number, card: Node[]}}
   */
  pointedAt(event) {
    const { run, clock } = this;
    const { time, node } = this.plots.locate(event) ?? {};
    if (time === undefined || node === undefined) return { job: NONE, card: [] };
    if (node === null) {
      return {
        job: NONE,
        card: momentCard(run, clock, this.rounded(time), (job) => this.matches(job)),
      };
    }
    const periods = this.periodsNear(time, node);
    if (periods.length === 0) return { job: NONE, card: [] };
    const job = run.periods.job[periods[0]];
    if (job === NONE) return { job, card: nodesCard(run, clock, periods[0]) };
    const others = new Set(periods.map((period) => run.periods.job[period])).size - 1;
    const hint = others ? [element("em", `${counted(others, "other job")} at this point`)] : [];
    return { job, card: [...jobCard(run, clock, job, periods[0]), ...hint] };
  }

  /** @param {{job: number, card: Node[]}} choice */
  choose({ job, card }) {
    this.chosenJob = job;
    part("chosen").replaceChildren(...card);
    this.markChosenJob();
  }

  /**
   * Zooms to the job with this id; if several have it, to each in turn.
   * @param {string} id
   */
  find(id) {
    const { run } = this;
    const jobs = [...run.ids.keys()].filter((job) => typable(run.ids[job]) === id);
    if (jobs.length === 0) {
      return this.choose({ job: NONE, card: id ? [element("em", `There is no job ${id}.`)] : [] });
    }
    const place = (jobs.indexOf(this.chosenJob) + 1) % jobs.length;
    const hint = `${place + 1} of ${jobs.length} with this id. Enter finds the next.`;
    const job = jobs[place];
    const card = jobCard(run, this.clock, job, NONE);
    this.choose({ job, card: jobs.length > 1 ? [...card, element("em", hint)] : card });

    const { start, end } = lifeOf(run, job);
    const blocks = rowsOf(run.periods, job).flatMap((period) => blocksOf(run, period));
    const low = blocks.reduce((least, block) => Math.min(least, block.low), run.nodes);
    const high = blocks.reduce((most, block) => Math.max(most, block.high), 0);
    const [across, up] = [(end - start) / 10, Math.max(16, 2 * (high - low))];
    const nodes = blocks.length ? { low: low - up, high: high + up } : this.plots.whole;
    this.plots.zoomTo({ ...nodes, start: start - across, end: end + across });
  }
}

/**
 * Offers the names that contain what has been typed.
 * @param {HTMLElement} list
 * @param {string[]} names
 * @param {string} typed
 */
function suggest(list, names, typed) {
  const fitting = names.filter((name) => name.toLowerCase().includes(typed.toLowerCase()));
  const sorted = [...new Set(fitting)]
    .filter(Boolean)
    .sort(new Intl.Collator("en", { numeric: true }).compare);
  list.replaceChildren(...sorted.slice(0, MOST_SUGGESTIONS).map((name) => new Option("", name)));
}
