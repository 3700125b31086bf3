// Each quantity against plant time.

import { html } from "./dom.js";
import { brief, clock, symbol } from "./format.js";
import { axis, colour, plot, rangeWithZero } from "./plot.js";

const TONES = ["first", "second", "third", "fourth"];
const QUANTITIES = new Map([
  ["m", "Position"],
  ["m/s", "Velocity"],
  ["rad", "Angle"],
  ["rad/s", "Angular velocity"],
]);
const GOAL_STYLE = { class: "goal", dash: [6, 4], show: false };
const TIME_STEPS_S = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800, 7200];

/** Channels that share a unit share a chart, up to one for each tone. */
function panelsFor({ channels, actions }) {
  const panels = [];
  const add = (unit, title, column, label, goal) => {
    const hasRoom = (p) => p.unit === unit && p.title === title && p.lines.length < TONES.length;
    const panel = panels.find(hasRoom) ?? panels[panels.push({ unit, title, lines: [] }) - 1];
    panel.lines.push({ column, label, goal });
  };
  for (const { name, unit } of channels) {
    add(unit, QUANTITIES.get(unit) ?? "State", `state_${name}`, symbol(name), `goal_${name}`);
  }
  for (const { name } of actions) add("", "Action", `applied_${name}`, name);
  add("per second", "Cost", "cost_per_s", "U");
  add("", "Critic", "q", "Q");
  add("", "Bellman error", "bellman_error", "Q − U − γQ′");
  add("µs", "Timing", "lateness_us", "lateness");
  add("µs", "Timing", "compute_us", "compute");
  return panels;
}

/** Each line, and then each goal: dashed, in its channel's tone, and hidden until there is one. */
function seriesFor(lines) {
  const plain = lines.map((line, index) => ({
    ...line,
    stroke: colour(TONES[index]),
    width: 1,
    points: { show: false },
    value: (_, value) => (value == null ? "" : brief(value)),
  }));
  const goals = plain
    .filter(({ goal }) => goal)
    .map((line) => ({ ...line, column: line.goal, label: `${line.label} goal`, ...GOAL_STYLE }));
  return [...plain, ...goals];
}

const timeLabel = (seconds, step) =>
  step < 1 ? `${Number(seconds.toFixed(2))} s` : clock(seconds);

export class Charts {
  #panels;
  #tape = null;

  /** `onPick` gets the tick that the user clicks on. */
  constructor(holder, run, onPick) {
    const panels = panelsFor(run).map(({ title, unit, lines }) => {
      const body = html("div");
      const heading = html("h2", {}, title, html("span", { class: "aside" }, unit));
      holder.append(html("section", { class: "card" }, heading, body));
      return { lines: seriesFor(lines), body };
    });
    this.#panels = panels.map(({ lines, body }) => {
      const chart = plot(body, {
        height: 132,
        scales: { x: { time: false }, y: { range: rangeWithZero } },
        // uPlot would swallow a click during which its cursor moved, taking it for a drag.
        cursor: { y: false, drag: { x: false, click: () => {} }, sync: { key: "time" } },
        axes: [
          axis({
            size: 26,
            gap: 8,
            space: 56,
            incrs: TIME_STEPS_S,
            values: (_chart, times, _axis, _space, step) => times.map((t) => timeLabel(t, step)),
          }),
          axis({ size: 52, space: 24, values: (_, values) => values.map(brief) }),
        ],
        series: [{}, ...lines.map((line) => ({ ...line }))],
      });
      // Not the cursor's index, which may be from before the chart last scrolled.
      chart.over.onclick = ({ offsetX }) => onPick(this.#tape.columns.tick[chart.posToIdx(offsetX)]);
      return { lines, chart, playhead: chart.over.appendChild(html("div", { class: "playhead" })) };
    });
  }

  show(tape) {
    if (tape === this.#tape) return;
    this.#tape = tape;
    for (const { lines, chart } of this.#panels) {
      const names = ["time_s", ...lines.map(({ column }) => column)];
      chart.setData(names.map((name) => tape.columns[name] ?? []));
      lines.forEach(({ column, dash }, index) => {
        const show = Boolean(dash && tape.columns[column]?.some((value) => value != null));
        if (dash && show !== chart.series[index + 1].show) chart.setSeries(index + 1, { show });
      });
    }
  }

  /** Marks a row of the tape, and shows the `span` rows around it. */
  pointAt(index, span) {
    const times = this.#tape.columns.time_s;
    const start = index - (index % span);
    const [min, max] = [times[start], times[start + span] ?? times.at(-1)];
    for (const { chart, playhead } of this.#panels) {
      const { x } = chart.scales;
      if (min < max && (x.min !== min || x.max !== max)) chart.setScale("x", { min, max });
      playhead.style.translate = `${Math.round(chart.valToPos(times[index], "x"))}px`;
    }
  }

  remove() {
    for (const { chart } of this.#panels) {
      const card = chart.root.closest(".card");
      chart.destroy();
      card.remove();
    }
  }
}
