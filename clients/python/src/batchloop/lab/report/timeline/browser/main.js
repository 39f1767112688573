// Opens the timeline, and passes on what the reader does.

import { NONE, unpack } from "./data.js";
import { FILTERS, part, Timeline, typable } from "./timeline.js";

/** @import { Run } from "./data.js" */

/**
 * Puts it beside the pointer, and within the window.
 * @param {MouseEvent} event
 * @param {Node[]} card
 */
function showTip({ clientX, clientY }, card) {
  const tip = part("tip");
  tip.replaceChildren(...card);
  const [gap, { clientWidth, clientHeight }] = [16, document.documentElement];
  const fitsRight = clientX + gap + tip.offsetWidth < clientWidth;
  tip.style.left = `${Math.max(0, fitsRight ? clientX + gap : clientX - gap - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(clientY + gap, clientHeight - tip.offsetHeight))}px`;
}

/** @param {() => Timeline} current */
function followPointer(current) {
  const plots = part("plots");
  let pressed = { clientX: 0, clientY: 0 };
  plots.addEventListener("pointermove", (event) => {
    showTip(event, event.buttons ? [] : current().pointedAt(event).card);
  });
  for (const name of ["pointerleave", "wheel"]) {
    plots.addEventListener(name, () => part("tip").replaceChildren(), { capture: true });
  }
  plots.addEventListener("pointerdown", (event) => (pressed = event), { capture: true });
  plots.addEventListener("click", (event) => {
    const isDrag = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 4;
    if (!isDrag && current().plots.locate(event)) current().choose(current().pointedAt(event));
  });
}

/**
 * @param {Run} run
 * @param {Timeline} [before] If it is zoomed in, the new one shows the same stretch.
 */
async function openTimeline(run, before) {
  const timeline = new Timeline(run);
  before?.plots.remove();
  clearTimeout(before?.timer);
  await timeline.plots.show(part("plots"));
  if (before && JSON.stringify(before.plots.area()) !== JSON.stringify(before.plots.whole)) {
    const { nodes } = before.run;
    const { low, high } = nodes === run.nodes ? before.plots.area() : timeline.plots.whole;
    timeline.plots.zoomTo({ ...before.plots.area(), low, high });
  }
  timeline.readFilters();
  timeline.choose({ job: NONE, card: [] });
  timeline.draw();
  return timeline;
}

async function main() {
  part("section").hidden = false;
  const data = [...document.querySelectorAll("script.data")];
  const runs = await Promise.all(data.map((script) => unpack(script.textContent ?? "")));
  part("run").append(...runs.map((run, at) => new Option(run.name, `${at}`)));
  part("runs").hidden = runs.length === 1;
  let timeline = await openTimeline(runs[0]);

  followPointer(() => timeline);
  let opening = Promise.resolve();
  part("run").addEventListener("change", () => {
    part("plots").ariaBusy = "true";
    opening = opening.then(async () => {
      timeline = await openTimeline(runs[Number(part("run").value)], timeline);
    });
  });
  for (const column of FILTERS) {
    part(column).addEventListener("input", () => {
      timeline.readFilters();
      timeline.drawSoon();
    });
  }
  part("colour").addEventListener("change", () => timeline.drawSoon());
  part("job").addEventListener("keydown", ({ key }) => {
    if (key === "Enter") timeline.find(typable(part("job").value));
  });
  part("reset").addEventListener("click", () => timeline.plots.zoomTo(timeline.plots.whole));
}

main().catch((error) => {
  part("status").textContent = `This browser cannot show the timeline: ${error}`;
  throw error;
});
