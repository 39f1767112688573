// The three plots, with their axes and zoom. No other file uses Bokeh.

import { multiples, roundStep } from "./clock.js";
import { INTERRUPTED, SUSPENDED } from "./data.js";
import { NUMBERS, shortened } from "./text.js";

/** @import { Clock } from "./clock.js" */
/** @import { Area, Run } from "./data.js" */

/** @typedef {Area & {isDark: boolean, kind: number, label: string}} Shape */
/** @typedef {{all: Float64Array, matching: Float64Array}} Levels */

// Bokeh's scripts come before ours.
const bokeh = /** @type {any} */ (window).Bokeh;
// Edges show a block that is thinner than a pixel, but many of them would hide all colours.
const MOST_FLAT_EDGES = 200;
const FONT = "system-ui, sans-serif";
const [INK, BLUE] = ["#1c2430", "#2a6fb0"];

/** A glyph whose data can be replaced. */
class Layer {
  /**
   * @param {any} plot
   * @param {string} glyph Bokeh's name for it.
   * @param {string[]} varying The properties that the data gives.
   * @param {object} [style]
   */
  constructor(plot, glyph, varying, style) {
    this.varying = varying;
    const data = Object.fromEntries(varying.map((name) => [name, []]));
    const fields = Object.fromEntries(varying.map((field) => [field, { field }]));
    const source = new bokeh.ColumnDataSource({ data });
    this.renderer = plot.add_glyph(new bokeh[glyph]({ ...fields, ...style }), source);
  }

  /** @param {Record<string, unknown>[]} rows */
  show(rows) {
    this.renderer.visible = rows.length > 0;
    if (rows.length === 0) return;
    const columns = this.varying.map((name) => [name, rows.map((row) => row[name])]);
    // Without the check, Bokeh would first compare all of it with the data before.
    this.renderer.data_source.setv({ data: Object.fromEntries(columns) }, { check_eq: false });
  }
}

/**
 * Gives an axis our own ticks. Their labels are plain text, in which Bokeh looks for no formulas.
 * @param {any} axis
 * @param {(start: number, end: number) => Map<number, string>} ticksOf
 */
function setTicks(axis, ticksOf) {
  // Bokeh asks many times for each drawing.
  let [labels, labelledFor] = [new Map(), ""];
  class Ticker extends bokeh.BasicTicker {
    /** @type {(start: number, end: number) => object} */
    get_ticks(start, end) {
      const view = `${start} ${end} ${window.innerWidth}`;
      if (view !== labelledFor) [labels, labelledFor] = [ticksOf(start, end), view];
      return { major: [...labels.keys()], minor: [] };
    }
  }
  class Formatter extends bokeh.BasicTickFormatter {
    /** @param {number[]} ticks */
    doFormat(ticks) {
      return ticks.map((tick) => labels.get(tick) ?? "");
    }
  }
  axis.setv({ ticker: new Ticker(), formatter: new Formatter() });
}

export class Plots {
  /**
   * @param {Run} run
   * @param {Clock} clock
   * @param {() => void} onChange Called when the area or the size has changed.
   */
  constructor(run, clock, onChange) {
    this.whole = { start: run.start, end: run.end, low: 0, high: run.nodes };
    const range = (/** @type {number[]} */ [start, end], /** @type {number} */ min_interval) =>
      new bokeh.Range1d({ start, end, bounds: [start, end], min_interval });
    this.times = range([run.start, run.end], Math.min(1, (run.end - run.start) / 1000));
    this.nodes = range([0, run.nodes], 1);
    this.queueLengths = new bokeh.Range1d({ start: 0, end: 1 });
    const unit = run.unit[0].toUpperCase() + run.unit.slice(1);
    const gantt = this.addPlot(420, unit, this.nodes, (low, high) => nodeTicks(run, low, high));
    const percents = new Map([0, 0.5, 1].map((part) => [part * run.nodes, `${100 * part}%`]));
    const use = this.addPlot(84, "In use", range([0, run.nodes], 0), () => percents);
    const queue = this.addPlot(156, "Waiting jobs", this.queueLengths, (_, most) => {
      const ticks = multiples(roundStep(Math.max(1, most / 3)), 0, most);
      return new Map(ticks.map((tick) => [tick, NUMBERS.format(tick)]));
    });
    const axis = this.addAxis(queue, "below", clock.title);
    const count = () => Math.max(2, Math.min(9, window.innerWidth / 115));
    setTicks(axis, (start, end) => clock.ticks(start, end, count()));
    queue.min_border_bottom = 68;
    this.plots = [gantt, use, queue];
    this.addTools(gantt, [use, queue]);

    const quad = ["left", "right", "bottom", "top"];
    const line = ["x0", "x1", "y0", "y1"];
    this.image = new Layer(gantt, "ImageRGBA", ["image", "x", "y", "dw", "dh"]);
    const edge = { fill_color: null, line_color: INK, line_alpha: 0.5, line_width: 0.7 };
    this.edges = new Layer(gantt, "Quad", quad, edge);
    const hatch = { hatch_pattern: "/", hatch_color: "white", hatch_scale: 8, hatch_weight: 1.5 };
    this.hatched = new Layer(gantt, "Quad", quad, { ...hatch, fill_color: null, line_color: null });
    this.labels = new Layer(gantt, "Text", ["x", "y", "text", "text_color"], {
      text_align: "center",
      text_baseline: "middle",
      text_font: { value: FONT },
      text_font_size: { value: "11px" },
    });
    this.lines = [
      new Layer(gantt, "Segment", line, { line_color: "white", line_width: 3 }),
      new Layer(gantt, "Segment", line, { line_color: INK, line_dash: [4, 3] }),
    ];
    const outline = { fill_color: null, line_color: "black", line_width: 2 };
    this.outlines = new Layer(gantt, "Quad", quad, outline);
    this.curves = [use, queue].map((plot) =>
      ["#c9d1da", BLUE].map((fill_color) => {
        return new Layer(plot, "Patches", ["xs", "ys"], { fill_color, line_color: null });
      }),
    );
    const band = { fill_color: "#e8590c", fill_alpha: 0.2, line_color: null };
    this.bands = new Layer(queue, "VStrip", ["x0", "x1"], band);

    for (const { properties } of [this.times, this.nodes]) {
      properties.start.change.connect(onChange);
      properties.end.change.connect(onChange);
    }
    gantt.properties.inner_width.change.connect(onChange);
    /** @type {any[]} */
    this.views = [];
  }

  /**
   * @param {number} height
   * @param {string} title
   * @param {any} y_range
   * @param {(start: number, end: number) => Map<number, string>} ticksOf
   */
  addPlot(height, title, y_range, ticksOf) {
    const plot = new bokeh.Plot({
      height,
      x_range: this.times,
      y_range,
      sizing_mode: "stretch_width",
      toolbar_location: null,
      outline_line_color: "#aab2bd",
      lod_threshold: null,
      // Wide enough for any label, so that the plots stay in line and still while zooming.
      min_border_left: 96,
      min_border_right: 36,
      min_border_top: 7,
      min_border_bottom: 7,
    });
    setTicks(this.addAxis(plot, "left", title), ticksOf);
    return plot;
  }

  /**
   * @param {any} plot
   * @param {string} side
   * @param {string} title
   */
  addAxis(plot, side, title) {
    const axis = new bokeh.LinearAxis({
      axis_label: new bokeh.PlainText({ text: title }),
      axis_label_text_font: FONT,
      axis_label_text_font_style: "normal",
      major_label_text_font: FONT,
      axis_line_color: null,
      major_tick_in: 0,
    });
    plot.add_layout(axis, side);
    return axis;
  }

  /**
   * @param {any} gantt
   * @param {any[]} others
   */
  addTools(gantt, others) {
    const wheel = { speed: 1 / 300, maintain_focus: false };
    for (const plot of [gantt, ...others]) {
      const scroll = new bokeh.WheelZoomTool({ ...wheel, dimensions: "width" });
      const drag =
        plot === gantt
          ? new bokeh.BoxZoomTool({ dimensions: "auto" })
          : new bokeh.PanTool({ dimensions: "width" });
      plot.add_tools(scroll, drag);
      plot.toolbar.setv({ active_scroll: scroll, active_drag: drag, logo: null });
    }
    gantt.add_tools(new bokeh.PanTool(), new bokeh.ZoomInTool({ factor: 0.5 }));
    gantt.add_tools(new bokeh.ZoomOutTool({ factor: 0.5, maintain_focus: false }));
    gantt.toolbar_location = "right";
  }

  /** @param {HTMLElement} parent */
  async show(parent) {
    this.views = await bokeh.Plotting.show(this.plots, parent);
  }

  remove() {
    for (const view of this.views) view.remove();
  }

  /** @returns {Area} */
  area() {
    const { times, nodes } = this;
    return { start: times.start, end: times.end, low: nodes.start, high: nodes.end };
  }

  /**
   * Shows as much of it as lies within the run, or else all.
   * @param {Area} area
   */
  zoomTo({ start, end, low, high }) {
    /** @type {(range: any, from: number, to: number) => void} */
    const set = (range, from, to) => {
      const [least, most] = range.bounds;
      const length = Math.min(most - least, Math.max(range.min_interval, to - from));
      const first = Math.max(least, Math.min(most - length, (from + to - length) / 2));
      range.setv({ start: first, end: first + length });
    };
    set(this.times, start, end);
    set(this.nodes, low, high);
  }

  /** Bokeh lets a range shrink on once rounding has taken it below its least length. */
  limitZoom() {
    const isTooShort = (/** @type {any} */ { start, end, min_interval }) =>
      end - start < 0.999 * min_interval;
    if ([this.times, this.nodes].some(isTooShort)) this.zoomTo(this.area());
  }

  /** Of the Gantt chart, in pixels. */
  size() {
    const { width, height } = this.views[0]?.frame.bbox ?? { width: 800, height: 400 };
    return { width: Math.max(2, Math.round(width)), height: Math.max(2, Math.round(height)) };
  }

  /**
   * The time at the pointer, and in the Gantt chart also the node. Null outside the plots.
   * @param {MouseEvent} event
   * @returns {{time: number, node: number | null} | null}
   */
  locate({ clientX, clientY }) {
    for (const { el, frame } of this.views) {
      const { left, top } = el.getBoundingClientRect();
      const [x, y] = [clientX - left, clientY - top];
      if (!frame.bbox.contains(x, y)) continue;
      const node = el === this.views[0].el ? frame.y_scale.invert(y) : null;
      return { time: frame.x_scale.invert(x), node };
    }
    return null;
  }

  /** @param {Uint32Array} pixels For the present area and size. */
  showPixels(pixels) {
    const { start, end, low, high } = this.area();
    const { width, height } = this.size();
    const { ndarray } = bokeh.require("core/util/ndarray");
    const image = ndarray(pixels, { dtype: "uint32", shape: [height, width] });
    this.image.show([{ image, x: start, y: low, dw: end - start, dh: high - low }]);
  }

  /**
   * Cut off a little outside the area, since a canvas cannot draw what is a year of seconds wide.
   * @param {Area} block
   */
  corners(block) {
    const { start, end, low, high } = this.area();
    const [across, up] = [(end - start) / 100, (high - low) / 100];
    const x = (/** @type {number} */ at) => Math.min(end + across, Math.max(start - across, at));
    const y = (/** @type {number} */ at) => Math.min(high + up, Math.max(low - up, at));
    return { left: x(block.start), right: x(block.end), bottom: y(block.low), top: y(block.high) };
  }

  /**
   * Over the pixels go the edges and the labels of those that have room for them.
   * @param {Shape[]} shapes
   */
  showShapes(shapes) {
    const { start, end, low, high } = this.area();
    const { width, height } = this.size();
    const [boxes, hatched, lines, labels] = /** @type {Record<string, unknown>[][]} */ ([
      [],
      [],
      [],
      [],
    ]);
    for (const shape of shapes) {
      const box = this.corners(shape);
      if (shape.kind === SUSPENDED) {
        lines.push({ x0: box.left, x1: box.right, y0: shape.low, y1: shape.low });
        continue;
      }
      const wide = ((box.right - box.left) / (end - start)) * width;
      const tall = ((box.top - box.bottom) / (high - low)) * height;
      if (tall < 3 && shapes.length > MOST_FLAT_EDGES) continue;
      boxes.push(box);
      if (shape.kind === INTERRUPTED) hatched.push(box);
      const text = shortened(shape.label.replace(/\s/g, " "), 24);
      if (text && wide > 7 * text.length + 6 && tall > 12) {
        const text_color = shape.isDark ? "white" : INK;
        const [x, y] = [(box.left + box.right) / 2, (box.bottom + box.top) / 2];
        labels.push({ x, y, text, text_color });
      }
    }
    this.edges.show(boxes);
    this.hatched.show(hatched);
    this.labels.show(labels);
    for (const layer of this.lines) layer.show(lines);
  }

  /**
   * Each in even steps over the present area.
   * @param {Levels} held
   * @param {Levels} waiting
   */
  showLevels(held, waiting) {
    const { start, end } = this.area();
    [held, waiting].forEach(({ all, matching }, plot) => {
      const outline = (/** @type {Float64Array} */ levels) => stairs(levels, start, end);
      this.curves[plot][0].show(all === matching ? [] : [outline(all)]);
      this.curves[plot][1].show([outline(matching)]);
    });
    this.queueLengths.end = 1.05 * Math.max(1, ...waiting.all);
  }

  /**
   * @param {Area[]} blocks
   * @param {Area[]} waits
   */
  mark(blocks, waits) {
    this.outlines.show(blocks.map((block) => this.corners(block)));
    const boxes = waits.map((wait) => this.corners(wait));
    this.bands.show(boxes.map(({ left, right }) => ({ x0: left, x1: right })));
  }
}

/**
 * The outline of the area under even steps. It has corners only where the level changes.
 * @param {Float64Array} levels
 * @param {number} start
 * @param {number} end
 */
function stairs(levels, start, end) {
  const [xs, ys] = [[start], [0]];
  for (let at = 0; at <= levels.length; at++) {
    const [before, level] = [ys[ys.length - 1], levels[at] ?? 0];
    if (Math.abs(level - before) < 1e-6) continue;
    const time = start + (at * (end - start)) / levels.length;
    xs.push(time, time);
    ys.push(before, level);
  }
  return { xs, ys };
}

/**
 * @param {Run} run
 * @param {number} low
 * @param {number} high
 * @returns {Map<number, string>}
 */
function nodeTicks(run, low, high) {
  const step = roundStep(Math.max(1, (high - low) / (run.nodeNames.length ? 16 : 8)));
  const label = (/** @type {number} */ node) => {
    const name = run.nodeNames[node]?.replace(/\s/g, " ") || NUMBERS.format(node);
    // The names of nodes differ at their ends.
    return name.length > 9 ? `…${name.slice(-8)}` : name;
  };
  return new Map(multiples(step, low - 0.5, high - 0.5).map((node) => [node + 0.5, label(node)]));
}
