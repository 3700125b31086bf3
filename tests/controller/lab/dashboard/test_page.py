"""The page, in headless Chromium, against real controllers, with real mouse and key events."""

import math
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from adhdp import connect
from controller.runtime.control_client import ask
from tests.command import query, run_fast, started, status_when
from tests.dashboard import chromium, dashboard, type_into
from tests.end_to_end.running import Run
from tests.virtual_rig import VirtualRig, wait_for

LQR = "--set=learner.kind=lqr"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def state_dir(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def server(state_dir):
    with dashboard("--state-dir", state_dir, stderr=subprocess.PIPE) as server:
        yield server


@pytest.fixture
def page(browser, server):
    """It must raise no error, ask nothing of any other host, and pass the token to nobody."""
    errors, requests = [], []
    with browser.new_page(viewport={"width": 360, "height": 640}) as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", lambda request: requests.append(request))
        yield page
        assert not page.context.cookies()
    assert not errors
    assert all(request.url.startswith((server.root, "file:")) for request in requests)
    assert all(server.token not in request.headers.get("referer", "") for request in requests)


def shows(page, **texts):
    for name, text in texts.items():
        expect(page.locator(f"#{name.replace('_', '-')}")).to_have_text(re.compile(text))


def hides(page, *names):
    for name in names:
        expect(page.locator(f"#{name}")).to_be_hidden()


def whose_run(page):
    return page.locator("#history .whose-run")


def moves(shape):
    expect(shape).not_to_have_attribute("transform", shape.get_attribute("transform") or "")


def alter(state_dir, sql, *values):
    for path in state_dir.glob("telemetry/*.sqlite"):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(sql, values)


@contextmanager
def suspended(process):
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def test_it_tells_the_truth_as_controllers_start_hang_and_die(page, server, state_dir):
    page.goto(server.url)
    shows(page, mode="no controller", source="not live")
    page.click("#stop")
    shows(page, stop_result="NOT STOPPED")

    with started("run", LQR, "--state-dir", state_dir) as controller:
        shows(page, mode="learning", source="^live", readings=r"θ[+−]0\.\d+ rad")
        hides(page, "stop-result")
        expect(whose_run(page)).to_be_hidden()
        moves(page.locator("#pole"))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.locator("#log").scroll_into_view_if_needed()
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)

        page.click("#stop")
        shows(page, stop_result="Stopped", mode="disarmed")
        assert ask(state_dir, "status")["mode"] == "disarmed"
        ask(state_dir, "arm")
        hides(page, "stop-result")

        with suspended(controller):
            page.click("#stop")
            shows(page, mode="no answer", source="not live", totals="Ticks–")
            shows(page, stop_result="NOT CONFIRMED: the controller")
        shows(page, mode="disarmed", source="^live")
        hides(page, "stop-result")

        ask(state_dir, "arm")
        controller.send_signal(signal.SIGSTOP)
        page.click("#stop")
        shows(page, stop_result="NOT CONFIRMED")
    shows(page, mode="no controller", source="not live", stop_result="NOT CONFIRMED")
    expect(page.locator("#stop-result")).to_be_visible()
    expect(whose_run(page)).to_have_text("past run")

    # The newest telemetry is now a dead run's, and must not pass for this one's.
    with started("run", LQR, "--set=telemetry.enabled=false", "--state-dir", state_dir):
        shows(page, caption="telemetry is off", source="^live", trial_counts="^$", events="^$")
        shows(page, scene="2.4 m")
        hides(page, "stop-result")
        expect(whose_run(page)).to_have_text("telemetry is off")
        expect(page.locator("#charts canvas")).to_have_count(0)
        moves(page.locator("#pole"))
        with suspended(server):
            page.click("#stop")
            shows(page, mode="no connection", source="not live")
            shows(page, stop_result="NOT CONFIRMED: the dashboard's server")


def test_a_stop_holds_a_run_that_is_still_starting(page, server, state_dir):
    page.goto(server.url)
    with started("run", LQR, "--state-dir", state_dir) as controller:
        with suspended(controller):
            page.click("#stop")
            shows(page, stop_result="still starting", mode="no controller")
        shows(page, mode="disarmed", totals="Falls / trials0 / 0")
        hides(page, "stop-result")


def test_only_a_tab_that_was_given_the_token_works_and_it_outlasts_a_reload(
    page, server, state_dir
):
    with started("run", LQR, "--state-dir", state_dir) as controller:
        status_when(state_dir, controller)
        for address in (server.root, f"{server.root}?token=of-an-earlier-start"):
            page.goto(address)
            shows(page, mode="no token", notice="Open the whole address", totals="Ticks–")
            page.click("#stop")
            shows(page, stop_result="NOT STOPPED.*adhdp stop", state_dir="^$")
        assert ask(state_dir, "status")["mode"] != "disarmed"

        server.stderr.readline()
        page.goto(re.search(r"file://[^,]+", server.stderr.readline())[0])
        shows(page, source="^live")
        assert page.url == server.root
        page.reload()
        shows(page, source="^live")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        shows(page, stop_result="Stopped", mode="disarmed")


def test_the_charts_keep_their_past_after_a_hold_up(page, server, state_dir):
    with started("run", LQR, "--state-dir", state_dir):
        page.goto(server.url)
        shows(page, source="^live")
        wait_for(lambda: ask(state_dir, "status")["ticks"] > 150, every_s=0.2)
        ticks = page.evaluate(
            """async () => {
              const [{ Live }, { query }] = await Promise.all(
                ["live", "api"].map((name) => import(`/page/${name}.js`)));
              const [run] = await query();
              const lagging = { report: { status: { run, ticks: 1 } }, sampling: null };
              const live = new Live(lagging);
              live.follow(await query(run));
              await live.fetch();
              return live.frame(0).tape.columns.tick;
            }"""
        )
    assert len(ticks) > 100
    assert ticks == list(range(ticks[0], ticks[-1] + 1))


def test_queries_that_never_end_do_not_hold_up_a_stop(page, server, state_dir):
    with started("run", LQR, "--state-dir", state_dir):
        page.goto(server.url)
        shows(page, source="^live")
        stuck = "20200101T000000.000Z"
        os.mkfifo(state_dir / "telemetry" / f"{stuck}_00001.sqlite")  # Opening it waits for ever.
        # Each has its own address, or the browser would send them one at a time.
        urls = [f"/api/runs/{stuck}/from/{n}?token={server.token}" for n in range(12)]
        page.evaluate("urls => urls.forEach((url) => fetch(url))", urls)
        shows(page, caption="state only|last record")
        page.click("#stop")
        shows(page, stop_result="Stopped")
        assert ask(state_dir, "status")["mode"] == "disarmed"


def test_a_trial_of_an_earlier_run_replays_as_recorded(page, server, state_dir):
    run_fast(state_dir, "--seconds=60", "--seed=1", "--set=telemetry.segment_minutes=0.5")
    trials = query(state_dir, "SELECT steps, trial, first_tick, outcome FROM trials")
    steps, number, first_tick, outcome = max(trials)
    tick = first_tick + steps - 7
    ((theta,),) = query(state_dir, f"SELECT state_theta FROM ticks WHERE tick = {tick}")
    markup = "<img src=x><b>jam</b>"
    alter(
        state_dir,
        "INSERT INTO events VALUES (2000, 0, 'error', 'mode', ?, 'message', '{}')",
        markup,
    )
    alter(
        state_dir,
        "INSERT INTO events VALUES (2001, 0, 'info', 'learner', 'An upset.', 'message', '{}')",
    )
    alter(state_dir, "UPDATE ticks SET q = 1e308, state_x = 9e999 WHERE tick = ?", tick - 1)
    alter(state_dir, "DELETE FROM ticks WHERE tick BETWEEN ? AND ?", tick - 50, tick - 5)
    run_fast(state_dir, "--seconds=1", LQR)

    page.goto(server.url)
    shows(page, about_run="lqr", source="not live")
    page.press("#run", "ArrowDown")
    shows(page, about_run="adhdp", source="replay", events=f"An upset.*{markup}")
    type_into(page, "#trial", number)
    shows(page, caption=f"^trial {number}, {outcome}")
    moves(page.locator("#pole"))

    page.press("#speed", "ArrowUp")
    for key in ("End", *["ArrowLeft"] * 7):
        page.press("#position", key)
    expect(page.locator("#pole")).to_have_attribute(
        "transform", f"rotate({math.degrees(theta):.2f})"
    )
    page.click("#play")
    shows(page, clock=rf"^{steps * 0.02:.2f} s /", play="Play")

    page.click("#events [data-level=error] button")
    shows(page, caption=r"t = 3[789]\.")
    page.mouse.wheel(0, 9999)
    expect(page.locator("#source")).not_to_be_in_viewport()
    expect(page.locator("#replaying")).to_be_in_viewport(ratio=1)
    page.click("#go-live")
    shows(page, about_run="lqr", source="not live")
    hides(page, "replaying")


def test_the_replay_obeys_the_mouse_and_keys_and_lets_the_keys_reach_stop(page, server, state_dir):
    run_fast(state_dir, "--seconds=100", LQR)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(server.url)
    shows(page, trial_counts="0 of 1 fell")
    page.click("#trial-chart .u-over")
    shows(page, caption="^trial 1", play="Pause")

    box = page.locator("#position").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, y := box["y"] + box["height"] / 2)
    page.mouse.down()
    shows(page, clock=r"^2\d\.", play="Play")
    page.mouse.move(box["x"] + box["width"] * 3 / 4, y, steps=3)
    page.mouse.up()
    shows(page, clock=r"^7\d\.")
    for key, clock in (("Home", "0.00"), ("ArrowRight", "0.02"), ("End", "99.98")):
        page.keyboard.press(key)
        shows(page, clock=f"^{clock} s /")
    page.click("#back")
    shows(page, clock="^89.98 s /")
    page.locator("#charts .u-over").first.click(position={"x": 1, "y": 20})
    shows(page, clock=r"^80\.")

    page.click("#position")
    for behind in ("#play", "#go-live", "#stop"):
        page.keyboard.press("Shift+Tab")
        expect(page.locator(behind)).to_be_focused()
    page.keyboard.press("Space")
    shows(page, stop_result="NOT STOPPED")


def test_a_failed_request_is_tried_again_and_every_error_clears(page, server, state_dir):
    run_fast(state_dir, "--seconds=5", LQR)
    page.clock.install()
    page.goto(server.url)
    for failing, button in (("**/trial/*", "#best"), ("**/from/*", "#whole-run")):
        page.route(failing, lambda route: route.abort())
        page.click(button)
        shows(page, problem="request for telemetry failed")
        page.unroute(failing)
        shows(page, source="replay", caption="t = ")
        hides(page, "problem")
        moves(page.locator("#pole"))
        page.click("#go-live")

    type_into(page, "#trial", 999)
    shows(page, problem="no trial 999")
    page.clock.fast_forward(5000)
    shows(page, mode="no controller")
    hides(page, "problem")


def test_the_pursuit_and_any_other_plant_are_drawn(page, server, state_dir):
    page.goto(server.url)
    pursuit = ("--set=plant.kind=mqtt", "--set=plant.broker=embedded")
    with started("run", *pursuit, "--state-dir", state_dir):
        shows(page, source="^live", scene="evader")
        moves(page.locator("#pursuer"))
        shows(page, trial_measure="Trial costs", charts="Costper second", best="Cheapest")
    run_fast(state_dir, "--seconds=2", "--set=plant.kind=gymnasium", "--set=plant.id=Pendulum-v1")
    expect(page.locator("#scene")).to_have_attribute("data-scene", "bars")
    bar = page.locator("#scene rect.first").first
    expect(bar).to_have_attribute("width", re.compile(r"\d"))
    page.click("#whole-run")
    expect(bar).not_to_have_attribute("width", bar.get_attribute("width"))


@pytest.mark.real_time
def test_a_rig_from_uncalibrated_to_its_prompt_and_a_pulled_cable(page, server, tmp_path):
    with VirtualRig(tmp_path) as rig, Run(rig, reset="manual") as run:
        page.goto(server.url)
        shows(page, mode="disarmed", no_picture="until it is calibrated", readings="θ–")
        run.do("arm")
        shows(page, mode="calibrating", source="^live", no_picture="may be moving")
        hides(page, "pole")
        page.goto("about:blank")
        run.wait_unfaulted_for(lambda status: status["waiting_for_lift"])
        page.goto(server.url)
        shows(page, notice="Hold the pole upright", source="^live")
        hides(page, "no-picture")

        rig.send("unplug")
        fault = run.wait_for_fault()["fault"].replace("`", "")
        shows(page, mode="fault", caption="no longer changes", source="not live")
        expect(page.locator("#notice")).to_contain_text(fault)
        expect(page.locator("#events [data-level=error]").first).to_contain_text(fault)
        page.click("#stop")
        shows(page, stop_result="may keep it from reaching the plant", notice="adhdp arm")

        rig.send("replug")
        shows(page, mode="fault", notice="^No fault shows now, and adhdp arm starts again")
        hides(page, "stop-result")


def test_another_site_can_neither_stop_nor_read_nor_frame_it(browser, server, state_dir):
    (site := state_dir.with_name("site")).mkdir()
    (site / "index.html").write_text(f'<iframe src="{server.url}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as other,
        started("run", LQR, "--state-dir", state_dir),
        browser.new_page() as page,
    ):
        Thread(target=other.serve_forever, daemon=True).start()
        wait_for((state_dir / "control.sock").exists)
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        assert page.frames[1].locator("#stop").count() == 0
        attempt = "([url, options]) => fetch(url, options).then(r => r.status, () => 'refused')"
        assert page.evaluate(attempt, [server.url.replace("?", "api/status?"), {}]) == "refused"
        stop = server.url.replace("?", "api/stop?")
        page.evaluate(attempt, [stop, {"method": "POST", "mode": "no-cors"}])
        assert ask(state_dir, "status")["mode"] != "disarmed"


def test_a_rotary_pendulum_is_drawn_with_its_goal_once_it_has_one(page, server, state_dir):
    page.goto(server.url)
    with started("run", "--set=plant.preset=rotary", "--state-dir", state_dir):
        shows(page, source="^live", balance="Learning has not converged yet")
        moves(page.locator("#arm"))
        legend = page.locator(".u-series.goal", has_text="arm goal")
        expect(legend).to_be_hidden()
        connect(state_dir).set({"goal.arm": 0.5})
        shows(page, readings=r"arm goal\+0\.500 rad")
        expect(legend).to_be_visible()
        expect(page.locator("#scene .goal").first).to_have_attribute("transform", "rotate(28.65)")
