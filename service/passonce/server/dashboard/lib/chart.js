// A line chart, drawn by uPlot, with marks and a handle that can be dragged or moved by the keys.

import { h } from "./dom.js";

const FEW_MARKS = 5; // more would hide the lines

const plots = new Set();

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach((plot) => plot.redraw()));

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);

/**
 * `draw` takes:
 *   lines    [{ label, x, y, colour, dash, dots }]; with `band`, the space between the first two is filled
 *   x, y     { read, tick, range }; x has a `label`, and y may be `log`
 *   marks    [{ x, label, colour }], as upright lines
 *   slider   { label, stops, at, text, onMove }, where `stops` are values of x, and `at` is a place among them
 *   summary  what the chart shows, in words
 */
export function chart(height = 230) {
  const element = h("div.chart", { role: "group" });
  const handle = h("div.handle", { role: "slider", tabIndex: 0, ariaValueMin: 0 });
  const state = {}; // the plot reads what it shows from here
  let plot, drawn;

  new ResizeObserver(() => element.clientWidth && plot?.setSize({ width: element.clientWidth, height })).observe(
    element,
  );
  makeMovable(element, handle, state, () => plot);

  function draw(figure) {
    Object.assign(state, { marks: [], slider: null }, figure);
    element.ariaLabel = figure.summary;
    const data = uPlot.join(figure.lines.map(({ x, y }) => [x, y]));
    const identity = JSON.stringify([figure.x.label, figure.y.log, figure.lines.map((line) => line.label)]);
    if (identity === drawn) return plot.setData(data);
    for (const old of plots) if (old === plot || !old.root.isConnected) plots.delete(old) && old.destroy();
    const hooks = { draw: [(self) => drawMarks(self, state), (self) => placeHandle(self, handle, state.slider)] };
    plots.add((plot = new uPlot({ width: element.clientWidth, height, hooks, ...optionsOf(state) }, data, element)));
    plot.over.append(handle);
    drawn = identity;
  }
  return { element, draw };
}

function optionsOf(state) {
  const grid = { stroke: () => colour("--line"), width: 1 };
  const axis = { stroke: () => colour("--muted"), grid, ticks: { show: false }, font: "12px system-ui" };
  const ticksOf = (name) => (_, ticks) => ticks.map((each) => (each == null ? "" : state[name].tick(each)));
  const value = (self, _, series, at) => {
    at ??= state.slider ? self.valToIdx(state.slider.stops[state.slider.at]) : Infinity;
    const found = self.data[series]?.slice(0, at + 1).findLast((each) => each != null);
    return found == null ? "–" : (series ? state.y : state.x).read(found);
  };
  const seriesOf = (line) => ({
    label: line.label,
    stroke: () => colour(line.colour),
    width: line.dash ? 1 : 2,
    dash: line.dash && [4, 4],
    spanGaps: true,
    points: { show: (self) => line.dots || self.data[0].length === 1, size: 6, fill: () => colour(line.colour) },
    value,
    ...(line.dots && { paths: () => null }),
  });
  const decades = { splits: () => logTicks(...state.y.range), filter: (_, ticks) => ticks };
  return {
    padding: [18, 20, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: false, range: () => state.x.range },
      y: { distr: state.y.log ? 3 : 1, range: () => state.y.range },
    },
    axes: [
      { ...axis, size: 30, space: 80, grid: { show: false }, values: ticksOf("x") },
      { ...axis, size: 58, values: ticksOf("y"), ...(state.y.log && decades) },
    ],
    series: [{ label: state.x.label, value }, ...state.lines.map(seriesOf)],
    bands: state.band ? [{ series: [1, 2], fill: () => `${colour("--accent")}22` }] : [],
  };
}

function logTicks(least, most) {
  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const [steps, stride] = [Math.log10(most / least) < 2 ? [1, 2, 5] : [1], Math.ceil((last - first) / 7)];
  const ticks = [];
  for (let power = first; power <= last; power += stride) ticks.push(...steps.map((step) => step * 10 ** power));
  return ticks.filter((each) => least <= each && each <= most);
}

/** A range that holds these values, with some room around them. */
export function around(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const room = 0.06 * (most - least || Math.abs(most) || 1);
  return [least - room, most + room];
}

function drawMarks(self, { marks, slider }) {
  const { ctx, bbox } = self;
  const pixel = devicePixelRatio;
  const placeOf = (x) => Math.round(self.valToPos(x, "x", true));
  let labelled = -Infinity;
  ctx.save();
  Object.assign(ctx, { font: `600 ${11 * pixel}px system-ui`, textAlign: "center", textBaseline: "bottom" });
  for (const mark of marks) {
    const x = placeOf(mark.x);
    ctx.fillStyle = colour(mark.colour);
    ctx.globalAlpha = marks.length > FEW_MARKS ? 0.35 : 1;
    ctx.fillRect(x, bbox.top, pixel, bbox.height);
    ctx.globalAlpha = 1;
    if (x - labelled > 36 * pixel) ctx.fillText(mark.label, (labelled = x), bbox.top - 4 * pixel);
  }
  ctx.fillStyle = colour("--muted");
  for (const stop of slider?.stops ?? [])
    ctx.fillRect(placeOf(stop), bbox.top + bbox.height - 5 * pixel, pixel, 5 * pixel);
  ctx.restore();
}

function placeHandle(self, handle, slider) {
  if ((handle.hidden = !slider)) return;
  const { label, stops, at, text } = slider;
  Object.assign(handle, { ariaLabel: label, ariaValueMax: stops.length - 1, ariaValueNow: at, ariaValueText: text });
  handle.style.left = `${self.valToPos(stops[at], "x")}px`;
}

function makeMovable(element, handle, state, plotNow) {
  const move = (to) => state.slider.onMove(Math.min(Math.max(to, 0), state.slider.stops.length - 1));
  handle.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    move(state.slider.at + step);
  };
  element.onpointerdown = element.onpointermove = (event) => {
    const plot = plotNow();
    if (!state.slider || event.buttons !== 1 || !plot.over.contains(event.target)) return;
    event.preventDefault();
    plot.over.setPointerCapture(event.pointerId);
    handle.focus({ preventScroll: true });
    const x = plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
    move(nearest(state.slider.stops, x));
  };
}

/** The place of the stop that is nearest to x. */
export function nearest(stops, x) {
  const distances = stops.map((stop) => Math.abs(stop - x));
  return distances.lastIndexOf(Math.min(...distances));
}
