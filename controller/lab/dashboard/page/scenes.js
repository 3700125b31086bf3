// Pictures of plants. Each builds its shapes once, and returns a function that moves them.

import { setAttributes, setText, svg } from "./dom.js";
import { brief, symbol } from "./format.js";

const [WIDTH, HEIGHT] = [800, 380];
const [MID_X, MID_Y] = [WIDTH / 2, HEIGHT / 2];
const DEGREES = 180 / Math.PI;

const within = (value, most) => Math.max(-most, Math.min(most, value ?? 0));
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const moveTo = (node, x, y) =>
  setAttributes(node, { transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` });

/** The picture is chosen by the channels' names, as on the terminal. */
export function buildScene(root, run) {
  const has = (...names) => names.every((name) => run.channels.some((c) => c.name === name));
  const known = [
    [pursuit, "e_x", "e_y"],
    [cartPole, "x", "theta"],
    [rotary, "arm", "theta"],
  ];
  const [scene] = known.find(([, ...names]) => has(...names)) ?? [bars];
  root.replaceChildren();
  root.dataset.scene = scene.name;
  return scene(root, run);
}

/** A dashed line at a channel's goal. The result moves it, by a transform for each goal. */
function goalMark(parent, name, d, transformFor) {
  const mark = parent.appendChild(svg("path", { class: "goal" }));
  return (columns, index) => {
    const goal = columns[`goal_${name}`]?.[index];
    setAttributes(mark, { d: goal == null ? "" : d, transform: transformFor(goal ?? 0) });
  };
}

/** Points a path from its origin to (x, y). */
function aim(arrow, x, y) {
  const length = Math.hypot(x, y);
  const head = Math.min(8, length);
  setAttributes(arrow, {
    d:
      length < 1
        ? ""
        : `M0 0H${length.toFixed(1)}m${-head} ${-head}l${head} ${head}l${-head} ${head}`,
    transform: `rotate(${(Math.atan2(y, x) * DEGREES).toFixed(1)})`,
  });
}

function cartPole(root, { channels, actions }) {
  const [HALF_TRACK, POLE, PIVOT_Y, HALF_CART] = [310, 175, 195, 42];
  const [x, theta] = ["x", "theta"].map((name) => channels.find((c) => c.name === name));
  const reach = x.limit ?? x.scale;
  const [railY, end] = [PIVOT_Y + 38, HALF_TRACK + HALF_CART];
  const [across, up] = [Math.sin, Math.cos].map((part) => POLE * part(theta.limit ?? 0));
  const wedge = `M0 0L${-across} ${-up}A${POLE} ${POLE} 0 0 1 ${across} ${-up}Z`;
  const push = svg("path", { class: "arrow third" });
  const pushName = label(0, 30, "");
  const pole = svg("path", { id: "pole", class: "pole", d: `M0 0V${-POLE}` });
  const cart = svg(
    "g",
    { id: "cart" },
    svg("path", { class: "allowed", d: wedge }),
    ...[-24, 24].map((cx) => svg("circle", { class: "wheel", cx, cy: 27, r: 9 })),
    svg("rect", { class: "first", x: -HALF_CART, y: -8, width: 2 * HALF_CART, height: 32, rx: 7 }),
    svg("g", { transform: "translate(0 108)" }, push, pushName),
    pole,
    svg("circle", { class: "pin", r: 5 }),
  );
  root.append(svg("path", { class: "rail", d: `M${MID_X - end} ${railY - 26}v26h${2 * end}v-26` }));
  for (const share of [-1, -0.5, 0, 0.5, 1]) {
    const at = MID_X + share * HALF_TRACK;
    root.append(svg("path", { class: "grid", d: `M${at} ${railY + 3}v10` }));
    root.append(label(at, railY + 34, `${brief(share * reach)} ${x.unit}`));
  }
  const place = (goal) => `translate(${MID_X + HALF_TRACK * within(goal / reach, 1)} 0)`;
  const showGoal = goalMark(root, "x", `M0 ${PIVOT_Y - POLE}V${railY}`, place);
  root.append(cart);

  return ({ columns }, index) => {
    showGoal(columns, index);
    moveTo(cart, MID_X + HALF_TRACK * within(columns.state_x[index] / reach, 1.1), PIVOT_Y);
    const angle = (columns.state_theta[index] * DEGREES) % 360;
    setAttributes(pole, { transform: `rotate(${angle.toFixed(2)})` });
    const effort = within(columns[`applied_${actions[0]?.name}`]?.[index], 1);
    aim(push, 110 * effort, 0);
    setText(pushName, effort ? actions[0].name : "");
  };
}

/** The arm from above, and the pole as it is seen from the arm's tip. */
function rotary(root, { channels }) {
  const REACH = 150;
  const [arm, theta] = ["arm", "theta"].map((name) => channels.find((c) => c.name === name));
  const turn = (angle) => `rotate(${((angle * DEGREES) % 360).toFixed(2)})`;
  const dial = (x, channel, id, caption) => {
    const limit = Math.min(channel.limit ?? 0, 3.14);
    const [across, up] = [Math.sin, Math.cos].map((part) => REACH * part(limit));
    const arc = `A${REACH} ${REACH} 0 ${Number(limit > Math.PI / 2)} 1 ${across} ${-up}`;
    const view = svg(
      "g",
      { transform: `translate(${x} ${MID_Y - 18})` },
      svg("circle", { class: "grid", r: REACH }),
      svg("path", { class: "allowed", d: `M0 0L${-across} ${-up}${arc}Z` }),
      label(0, REACH + 34, caption),
    );
    const showGoal = goalMark(root.appendChild(view), channel.name, `M0 0V${-REACH}`, turn);
    const hand = svg("path", { id, class: id, d: `M0 0V${-REACH}` });
    view.append(hand, svg("circle", { class: "pin", r: 7 }));
    return (columns, index) => {
      showGoal(columns, index);
      setAttributes(hand, { transform: turn(columns[`state_${channel.name}`][index]) });
    };
  };
  const dials = [
    dial(WIDTH / 4, arm, "arm", "the arm, from above"),
    dial((3 * WIDTH) / 4, theta, "pole", "the pole, from the arm's tip"),
  ];
  return ({ columns }, index) => dials.forEach((move) => move(columns, index));
}

/** From above, with the evader in the middle: only the players' relative state is recorded. */
function pursuit(root) {
  const [RADIUS, TRAIL_TICKS, ARROW] = [170, 200, 70];
  const rings = [0.5, 1, 1.5, 2].map((share) => ({
    share,
    text: label(share * RADIUS + 5, 18, "", "start"),
  }));
  const players = Object.entries({ evader: "second", pursuer: "first" }).map(
    ([name, tone], row) => {
      const arrow = svg("path", { class: `arrow ${tone}` });
      const body = svg("g", { id: name }, arrow, svg("circle", { class: tone, r: row ? 8 : 11 }));
      const key = svg("circle", { class: tone, cx: 24, cy: 22 + 26 * row, r: 7 });
      return { name, arrow, body, key: [key, label(38, 27 + 26 * row, name, "start")] };
    },
  );
  const trail = svg("polyline", { class: "trail" });
  const field = svg(
    "g",
    { transform: `translate(${MID_X} ${MID_Y})` },
    svg("path", { class: "grid", d: `M${-MID_X} 0H${MID_X}M0 ${-MID_Y}V${MID_Y}` }),
    ...rings.flatMap(({ share, text }) => [
      svg("circle", { class: "grid", r: share * RADIUS }),
      text,
    ]),
    trail,
    ...players.map(({ body }) => body),
  );
  root.append(field, ...players.flatMap(({ key }) => key));

  return ({ columns }, index) => {
    const trialStart = columns.trial?.indexOf(columns.trial[index]) ?? 0;
    const start = Math.max(trialStart, index - TRAIL_TICKS);
    const [east, north] = [columns.state_e_x, columns.state_e_y].map((c) =>
      c.slice(start, index + 1),
    );
    const reach = 2 ** Math.ceil(Math.log2(Math.max(0.25, ...[...east, ...north].map(Math.abs))));
    const points = east.map((x, i) => [(RADIUS * x) / reach, (-RADIUS * north[i]) / reach]);
    setAttributes(trail, {
      points: points
        .flat()
        .map((value) => value.toFixed(1))
        .join(" "),
    });
    moveTo(players[1].body, ...points.at(-1));
    for (const { share, text } of rings) setText(text, `${brief(share * reach)} m`);
    for (const { name, arrow } of players) {
      const [x, y] = ["x", "y"].map((axis) => columns[`applied_${name}_${axis}`]?.[index] ?? 0);
      const scale = ARROW / Math.max(reach, Math.hypot(x, y) / 2);
      aim(arrow, scale * x, -scale * y);
    }
  };
}

/** Any other plant: a bar for each channel against its scale, and for each action. */
function bars(root, { channels, actions }) {
  const [ZERO_X, HALF] = [460, 240];
  const parts = [
    ...channels.map(({ name, scale }) => ({ name, scale, column: `state_${name}`, tone: "first" })),
    ...actions.map(({ name }) => ({ name, scale: 1, column: `applied_${name}`, tone: "third" })),
  ];
  const pitch = Math.min(48, (HEIGHT - 10) / parts.length);
  const shapes = parts.map(({ name, scale, tone }, row) => {
    const middle = MID_Y + pitch * (row - (parts.length - 1) / 2);
    const box = { y: middle - 0.3 * pitch, height: 0.6 * pitch, rx: 3 };
    root.append(
      label(ZERO_X - HALF - 14, middle + 5, symbol(name), "end"),
      label(ZERO_X + HALF + 14, middle + 5, `±${brief(scale)}`, "start"),
      svg("rect", { ...box, class: "allowed", x: ZERO_X - HALF, width: 2 * HALF }),
    );
    const bar = root.appendChild(svg("rect", { ...box, class: tone }));
    const place = (goal) => `translate(${ZERO_X + HALF * within(goal / scale, 1)} ${middle})`;
    return { bar, showGoal: goalMark(root, name, `M0 ${-pitch / 2}v${pitch}`, place) };
  });

  return ({ columns }, index) => {
    parts.forEach(({ column, scale }, row) => {
      const length = Math.round(HALF * within(columns[column]?.[index] / scale || 0, 1));
      shapes[row].showGoal(columns, index);
      setAttributes(shapes[row].bar, {
        x: ZERO_X - 1 + Math.min(0, length),
        width: Math.abs(length) + 2,
      });
    });
  };
}
