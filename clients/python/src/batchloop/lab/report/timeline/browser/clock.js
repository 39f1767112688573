// Writes times and durations, and chooses the ticks of the time axis.

/** @import { Run } from "./data.js" */

export const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const MONTH = 30.44 * DAY;
const STEPS_OF_CLOCK = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].concat(
  [1, 2, 3, 6, 12].map((hours) => hours * HOUR),
);

/**
 * The first of 1, 2, 5, 10 and so on that is at least `least`.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * @param {number} step
 * @param {number} from
 * @param {number} to
 */
export function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
}

/**
 * In its two largest units, such as "3 h 20 min".
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds < MINUTE) return `${Number(seconds.toPrecision(3))} s`;
  /** @type {[string, number][]} */
  const units = Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: 1 });
  const first = units.findIndex(([, size]) => seconds >= size);
  const [[large, largeSize], [small, smallSize]] = units.slice(first);
  const rounded = Math.round(seconds / smallSize) * smallSize;
  const rest = (rounded % largeSize) / smallSize;
  return `${Math.floor(rounded / largeSize)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/**
 * For a Unix time, by how many seconds the clocks of a zone are ahead of UTC. Null for a zone that
 * the browser does not know.
 * @param {string} zone
 * @returns {((unixTime: number) => number) | null}
 */
function offsetsOf(zone) {
  const parse = (/** @type {string} */ text) => {
    const [, sign, hours, minutes, seconds] = /([+-])(\d+):(\d+):?(\d*)$/.exec(text) ?? [];
    return sign ? Number(`${sign}1`) * (+hours * HOUR + +minutes * MINUTE + +seconds) : 0;
  };
  if (/^Fixed\/UTC/.test(zone)) return () => parse(zone);
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
    return (unixTime) => parse(format.format(unixTime * 1000));
  } catch {
    return null;
  }
}

/** Shows the site's dates if the run has a calendar, and else the time since its start. */
export class Clock {
  /** @param {Run} run */
  constructor({ calendar, end }) {
    // JavaScript writes later years with more digits.
    this.calendar = calendar && calendar.unixStart + end < Date.UTC(9999) / 1000 ? calendar : null;
    const offsets = this.calendar && offsetsOf(this.calendar.zone);
    this.offsetAt = offsets ?? (() => 0);
    const zone = offsets ? this.calendar?.zone.replace("Fixed/", "") : "UTC";
    this.title = this.calendar ? `Date and time (${zone})` : "Time since the start of the run";
    this.digits = Math.min(9, Math.max(3, 4 - Math.floor(Math.log10(end))));
  }

  /**
   * What the clock on the wall shows, in seconds.
   * @param {number} time
   */
  reading(time) {
    const unixTime = time + (this.calendar?.unixStart ?? 0);
    return unixTime + this.offsetAt(unixTime);
  }

  /**
   * The day, and the time of day with so many decimals.
   * @param {number} time
   * @param {number} digits
   */
  parts(time, digits) {
    const reading = this.reading(time);
    const sign = reading < 0 && !this.calendar ? -1 : 1;
    const scaled = Math.round(sign * reading * 10 ** digits);
    const whole = Math.floor(scaled / 10 ** digits);
    const decimals = digits
      ? `.${String(scaled - whole * 10 ** digits).padStart(digits, "0")}`
      : "";
    const date = new Date((this.calendar ? whole : whole % DAY) * 1000).toISOString();
    const days = `${sign < 0 ? "-" : ""}${Math.floor(whole / DAY)} d`;
    return [this.calendar ? date.slice(0, 10) : days, date.slice(11, 19) + decimals];
  }

  /** @param {number} time */
  text(time) {
    return this.parts(time, this.digits)
      .join(" ")
      .replace(/^(-?)0 d /, "$1")
      .replace(/\.0+$|(\.\d+?)0+$/, "$1");
  }

  /**
   * Round times with their labels, at most about `count` of them.
   * @param {number} start
   * @param {number} end
   * @param {number} count
   * @returns {Map<number, string>}
   */
  ticks(start, end, count) {
    const least = (end - start) / count;
    const step = least < 1 ? roundStep(least) : STEPS_OF_CLOCK.find((each) => each >= least);
    const readings = this.roundReadings(this.reading(start), this.reading(end), least, step);
    const unixStart = this.calendar?.unixStart ?? 0;
    // Within an hour, the ticks go on evenly through a change of the clocks.
    const shift = this.reading(start) - start;
    const times =
      step && step <= HOUR
        ? multiples(step, start + shift, end + shift).map((reading) => reading - shift)
        : readings.map((at) => at - this.offsetAt(at - this.offsetAt(at)) - unixStart);
    const digits = Math.max(0, -Math.floor(Math.log10(step ?? 1)));
    let dayBefore = this.calendar ? "" : "0 d";
    return new Map(
      times.map((time) => {
        const [day, clock] = this.parts(time, digits);
        if (!step) return [time, this.calendar && least > 14 * DAY ? day.slice(0, 7) : day];
        const shown = step >= MINUTE ? clock.slice(0, 5) : clock;
        const label = day === dayBefore ? shown : `${shown}\n${day}`;
        dayBefore = day;
        return [time, label];
      }),
    );
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {number} least The seconds between two of them.
   * @param {number | undefined} step If that is less than a day.
   */
  roundReadings(from, to, least, step) {
    if (step) return step > HOUR ? multiples(step, from, to) : [];
    if (!this.calendar) return multiples(roundStep(Math.max(1, least / DAY)) * DAY, from, to);
    const days = [1, 2, 4, 7, 14].find((each) => each * DAY >= least);
    const monday = 4 * DAY;
    if (days) return multiples(days * DAY, from - monday, to - monday).map((at) => at + monday);
    const months = [1, 2, 3, 6].find((each) => each * MONTH >= least);
    const every = months ?? 12 * roundStep(Math.max(1, least / MONTH / 12));
    return multiples(every, from / MONTH - 12, to / MONTH + 12)
      .map((month) => Date.UTC(1970, month) / 1000)
      .filter((reading) => from <= reading && reading <= to);
  }
}
