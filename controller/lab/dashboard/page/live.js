// The newest ticks of the present run, played smoothly although they come in batches.

import { query } from "./api.js";
import { STALE_MS } from "./controller.js";
import { runStart } from "./format.js";
import { Tape } from "./tape.js";

const LONGEST_LAG_S = 0.6;
const MOST_CHANNELS = 16;
const SPARE_S = 0.5;
const PATIENCE_S = 2;

export class Live {
  run = null;
  #controller;
  #tape = new Tape();
  #tick = 0;
  #grewAt = -Infinity;
  #starved_s = 0;

  constructor(controller) {
    this.#controller = controller;
  }

  /** Takes the present run's summary, or null if it has no telemetry. */
  follow(run) {
    if (run?.name !== this.run?.name) {
      [this.#tape, this.#tick, this.#grewAt] = [new Tape(), Infinity, -Infinity];
    }
    this.run = run;
  }

  async fetch() {
    const { run } = this;
    const { status } = this.#controller.report;
    if (!run) return;
    const news = (status?.run === run.name ? status.ticks : run.last_tick) - this.#tape.lastTick;
    if (news <= 0) return;
    const count = news + Math.ceil(SPARE_S / run.period_s);
    let newest = new Tape(await query(run.name, "newest", count));
    // After a hold-up the count falls short, and the charts would lose their past.
    if (!this.#tape.reaches(newest) && count < run.window_ticks) {
      newest = new Tape(await query(run.name, "newest", run.window_ticks));
    }
    if (run.name !== this.run?.name) return;
    const before = this.#tape;
    this.#tape = before.extended(newest, run.window_ticks);
    if (before.length && this.#tape !== before) this.#grewAt = performance.now();
  }

  /** Live means that the controller answers, its ticks count up, and its own run's tape grows. */
  frame(elapsed_s) {
    const [run, tape, now] = [this.run, this.#tape, performance.now()];
    const status = this.#controller.sampling;
    const period_s = status?.period_s;
    const isGrowing = now - this.#grewAt < STALE_MS + 1000 * period_s;
    const isLive = status && isGrowing && status.run === run.name;
    this.#starved_s = status && !isLive ? this.#starved_s + elapsed_s : 0;

    if (isLive) {
      const oldest = Math.max(tape.columns.tick[0], tape.lastTick - LONGEST_LAG_S / period_s);
      this.#tick = Math.min(tape.lastTick, Math.max(oldest, this.#tick + elapsed_s / period_s));
      return { ...freshness(status), run, tape, index: tape.indexAt(this.#tick) };
    }
    const isUnrecorded = !status?.telemetry_enabled || this.#starved_s > PATIENCE_S + period_s;
    if (status && isUnrecorded) return unrecorded(status);
    const caption = run && `last record of the run of ${runStart(run.name)}`;
    return { source: "not live", caption, run, tape, index: tape.length - 1 };
  }
}

/** A controller that has lost its plant ticks on, with the last state. */
function freshness(status) {
  const isStuck = status.state_age_s > STALE_MS / 1000 + status.period_s;
  return isStuck
    ? { source: "not live", caption: "the reading no longer changes" }
    : { source: "live", status };
}

/** With telemetry off or failing, the status still has the state. */
function unrecorded(status) {
  const { run, state, state_is_known, telemetry_enabled, ticks } = status;
  const channels = status.channels.slice(0, MOST_CHANNELS);
  const hidden = status.channels.length - channels.length;
  const known = state_is_known ? channels : [];
  const columns = known.map(({ name }) => [`state_${name}`, [state[name]]]);
  columns.push(...Object.entries(status.goal ?? {}).map(([name, at]) => [`goal_${name}`, [at]]));
  return {
    caption: `state only: ${telemetry_enabled ? "no telemetry is coming in" : "telemetry is off"}`,
    ...freshness(status),
    run: { name: `unrecorded ${run}`, channels, actions: [], hidden, isUnrecorded: true },
    tape: new Tape({ tick: [ticks], ...Object.fromEntries(columns) }),
    index: 0,
  };
}
