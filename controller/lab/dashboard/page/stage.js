// Shows a frame, which is one tick of a tape: the picture, the readings and the charts.

import { Charts } from "./charts.js";
import { announce, byId, setAttributes, setTerms, setText } from "./dom.js";
import { brief, duration, reading, symbol } from "./format.js";
import { buildScene } from "./scenes.js";

const SOURCE_TONES = { live: "good", replay: "info" };
// The numbers that telemetry stores for them.
const MODES = ["disarmed", "resetting", "learning", "frozen", "fault"];
// Numbers that change faster than this cannot be read.
const READINGS_MS = 200;

/** `status` is given if the frame is live. */
function whyNoPicture({ status }) {
  const why = "There is no picture, as the state is not known";
  return status?.activity
    ? `The plant is ${status.activity}, and may be moving. ${why} yet.`
    : `${why}. A rig has none until it is calibrated and homed.`;
}

export class Stage {
  #onPick;
  #runName;
  #charts = null;
  #move = null;
  #drawn = {};
  #readAt = -Infinity;

  constructor(onPick) {
    this.#onPick = onPick;
  }

  show(frame) {
    const { source, run, tape, index } = frame;
    if (run?.name !== this.#runName) this.#build(run);
    setAttributes(document.body, { "data-source": source });
    announce(byId("source"), source, SOURCE_TONES[source]);
    const state = run?.channels.map(({ name }) => tape.columns[`state_${name}`]?.[index]) ?? [];
    const isKnown = state.some((value) => value != null);
    byId("scene").classList.toggle("blank", !isKnown);
    announce(byId("no-picture"), index >= 0 && !isKnown ? whyNoPicture(frame) : null);
    this.#charts?.show(tape);
    if (isKnown && (tape !== this.#drawn.tape || index !== this.#drawn.index)) {
      this.#move(tape, index);
    }
    this.#drawn = { tape, index };
    if (source === "replay" && index >= 0) this.#charts.pointAt(index, frame.span);
    const isSlowMotion = frame.span < run?.window_ticks;
    if (isSlowMotion || performance.now() - this.#readAt > READINGS_MS) this.#read(frame);
  }

  #build(run) {
    this.#runName = run?.name;
    this.#charts?.remove();
    this.#charts = run && !run.isUnrecorded ? new Charts(byId("charts"), run, this.#onPick) : null;
    this.#move = run && buildScene(byId("scene"), run);
    this.#drawn = {};
  }

  #read({ caption, run, tape, index }) {
    this.#readAt = performance.now();
    const now = (column) => tape.columns[column]?.[index];
    const [mode, trial, time_s] = [MODES[now("mode")], now("trial"), now("time_s")];
    const doing = ["learning", "frozen"].includes(mode) ? `${mode} in trial ${trial}` : mode;
    setText(
      byId("caption"),
      [caption, time_s != null && `t = ${duration(time_s)}`, doing].filter(Boolean).join(" · "),
    );
    if (!run) return setTerms(byId("readings"), []);
    setTerms(byId("readings"), [
      ...run.channels.map(({ name, unit }) => [symbol(name), reading(now(`state_${name}`), unit)]),
      ...run.channels
        .filter(({ name }) => now(`goal_${name}`) != null)
        .map(({ name, unit }) => [`${symbol(name)} goal`, reading(now(`goal_${name}`), unit)]),
      ...run.actions.map(({ name }) => [name, reading(now(`applied_${name}`))]),
      ["Q", brief(now("q"))],
      ["Bellman error", brief(now("bellman_error"))],
      ...(run.hidden ? [["Not shown", `${run.hidden} more`]] : []),
    ]);
  }
}
