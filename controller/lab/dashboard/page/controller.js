// What the controller says of itself: mode, step, fault, prompt and totals.

import { LOST, repeat, reportFrom } from "./api.js";
import { announce, byId, setTerms, setText } from "./dom.js";
import { NOTHING, brief, count, duration, microseconds } from "./format.js";
import { reviewStop } from "./stop.js";

export const POLL_MS = 250;
export const STALE_MS = 1500;

const MODE_TONES = { learning: "good", frozen: "info", resetting: "warning", fault: "alarm" };
const OLDER_VERSION = "This controller is an older version. STOP works; restart it for the rest.";
const TOTALS = [
  ["This trial", (status) => duration(status.trial_s)],
  ["Longest", (status) => duration(status.longest_trial_s)],
  ["Falls / trials", (status) => `${count(status.falls)} / ${count(status.trials)}`],
  ["Updates", (status) => count(status.total_updates)],
  ["Ticks", (status) => count(status.ticks)],
  ["Missed ticks", (status) => count(status.missed_ticks)],
  ["Lateness, p99", (status) => microseconds(status.lateness_us.p99)],
  ["Compute, p99", (status) => microseconds(status.compute_us.p99)],
];

function aboutFault({ fault, present_fault }) {
  return present_fault
    ? [`Fault. ${present_fault} Once it is put right, run \`adhdp arm\`.`, "alarm"]
    : [`No fault shows now, and \`adhdp arm\` starts again. The last was: ${fault}`, "warning"];
}

function aboutBalance({ balanced, balanced_s, not_balanced_because, gain_error_bound }) {
  if (!balanced) return not_balanced_because ? `Not balanced. ${not_balanced_because}` : "";
  return gain_error_bound == null
    ? `Balanced for ${duration(balanced_s)}.`
    : `Balanced: the gains have converged, to within ${brief(gain_error_bound)}.`;
}

function aboutLearning({ converged, gain_drift, gain_error_bound }) {
  if (converged == null || gain_error_bound != null) return "";
  const why =
    gain_drift == null ? " yet" : `: the gains have lately moved by ${(100 * gain_drift).toFixed(1)}%`;
  return ` Learning has ${converged ? "" : "not "}converged${why}.`;
}

export class Controller {
  /** The run of the controller that was last heard, or null once it is known to have ended. */
  runName = null;
  #report;
  #heardAt;
  #tickedAt = -Infinity;

  constructor() {
    this.forget();
    repeat(POLL_MS, () => this.#poll());
  }

  forget() {
    [this.#report, this.#heardAt] = [{ link: "connecting", status: null }, performance.now()];
  }

  /** An old report counts for nothing, whatever kept a new one from coming. */
  get report() {
    return performance.now() - this.#heardAt < STALE_MS ? this.#report : LOST;
  }

  /** The status, if the plant's samples are coming in. */
  get sampling() {
    const { status } = this.report;
    const isFresh = performance.now() - this.#tickedAt < STALE_MS + 1000 * status?.period_s;
    return isFresh ? status : null;
  }

  show() {
    const { status, state_dir } = this.report;
    const [mode, notice, tone] = this.#standing();
    announce(byId("mode"), mode, status ? MODE_TONES[status.mode] : tone);
    announce(byId("notice"), notice, tone);
    setText(byId("plant"), status?.plant ?? "");
    setText(byId("balance"), status ? aboutBalance(status) + aboutLearning(status) : "");
    setText(byId("process"), status ? `pid ${status.pid}` : "");
    if (state_dir) setText(byId("state-dir"), state_dir);
    setText(document.querySelector("title"), document.hidden ? "adhdp" : `${mode} · adhdp`);
    setTerms(
      byId("totals"),
      TOTALS.map(([label, of]) => [label, status ? of(status) : NOTHING]),
    );
  }

  #standing() {
    const { link, status, problem } = this.report;
    if (link === "connecting") return ["connecting"];
    if (link === "absent") return ["no controller", problem, "quiet"];
    if (link === "silent") return ["no answer", problem, "alarm"];
    if (link === "forbidden") return ["no access", problem, "alarm"];
    if (link === "locked") return ["no token", problem, "alarm"];
    if (link === "lost") {
      const notice = "The dashboard's server does not answer, so the plant may still be moving.";
      return ["no connection", `${notice} Use \`adhdp stop\`.`, "alarm"];
    }
    const step = status.activity ?? status.mode;
    if (!status.channels) return [step, OLDER_VERSION, "warning"];
    if (status.fault) return [step, ...aboutFault(status)];
    if (status.prompt) return [step, status.prompt, "prompt"];
    if (!this.sampling) return [step, "The plant sends no samples.", "warning"];
    const { plant_problem, telemetry_problem, checkpoint_problem } = status;
    return [step, plant_problem ?? telemetry_problem ?? checkpoint_problem, "warning"];
  }

  async #poll() {
    const askedAt = performance.now();
    const report = await reportFrom("/api/status", "GET", STALE_MS);
    const ticks = report.status?.ticks;
    if (ticks && ticks !== this.#report.status?.ticks) this.#tickedAt = askedAt;
    [this.#report, this.#heardAt] = [report, askedAt];
    this.runName = report.link === "absent" ? null : (report.status?.run ?? this.runName);
    reviewStop(report, askedAt);
  }
}
