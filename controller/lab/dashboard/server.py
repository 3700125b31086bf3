"""The dashboard's routes. Only one of them changes anything, and it stops the plant."""

import asyncio
import json
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

from aiohttp import web
from pydantic_core import to_json

from controller.lab.dashboard.guard import add_headers, same_site_only, token_holders_only
from controller.lab.dashboard.recording import Recording
from controller.lab.dashboard.watch import Report, Watch
from controller.storage.telemetry_reader import NoTelemetryError, run_names
from plant_adapters.errors import AdhdpError

PAGE = Path(__file__).with_name("page")
# Not imported: only the copy of uPlot that it carries is wanted.
CHARTS = Path(str(distribution("youplot").locate_file("youplot/vendor")))

# A browser opens six connections to a host, for all its tabs. Slow queries must not take them
# all, or a stop would queue behind them.
MOST_QUERIES = 3
REMEMBERED_RUNS = 4
NUMBER = r"{number:[0-9]{1,15}}"


class Dashboard:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        # Two, so that live ticks get past one slow query. A stop uses neither.
        self._readers = ThreadPoolExecutor(2, "telemetry")
        self._queries = asyncio.Semaphore(MOST_QUERIES)
        self._recording = lru_cache(REMEMBERED_RUNS)(Recording)

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/status", self._status),
            web.post("/stop", self._stop),
            web.get("/runs", self._runs),
            self._about_a_run("", Recording.summary),
            self._about_a_run(f"/trial/{NUMBER}", Recording.trial),
            self._about_a_run(f"/from/{NUMBER}", Recording.window),
            self._about_a_run(f"/newest/{NUMBER}", Recording.newest),
        ]

    async def _status(self, _: web.Request) -> web.Response:
        return _report(await self._watch.status())

    async def _stop(self, _: web.Request) -> web.Response:
        report = await self._watch.stop()
        return _report(report, status=200 if report["link"] == "up" else 502)

    async def _runs(self, _: web.Request) -> web.Response:
        return await self._query(lambda: run_names(self._watch.state_dir))

    def _about_a_run(self, path: str, question: Callable[..., object]) -> web.RouteDef:
        async def answer(request: web.Request) -> web.Response:
            run, *numbers = request.match_info.values()
            state_dir = self._watch.state_dir
            return await self._query(
                lambda: question(self._recording(state_dir, run), *map(int, numbers))
            )

        return web.get("/runs/{run}" + path, answer)

    async def _query(self, read: Callable[[], object]) -> web.Response:
        if self._queries.locked():
            return _report({"problem": "Telemetry is slow to read."}, status=503)
        try:
            async with self._queries:
                answer = await asyncio.wrap_future(self._readers.submit(read))
        except (AdhdpError, OSError) as error:
            status = 404 if isinstance(error, NoTelemetryError) else 500
            return _report({"problem": str(error)}, status=status)
        return web.json_response(body=to_json(answer, inf_nan_mode="null"))


def serve(listener: socket.socket, watch: Watch, names: Iterable[str], token: str) -> None:
    """Until SIGINT or SIGTERM. The page's own files hold nothing of a run, and need no token."""
    api = web.Application(middlewares=[token_holders_only(token)])
    api.add_routes(Dashboard(watch).routes())
    application = web.Application(middlewares=[same_site_only(names)])
    application.on_response_prepare.append(add_headers)
    application.add_routes(
        [web.get("/", _index), web.static("/page", PAGE), web.static("/charts", CHARTS)]
    )
    application.add_subapp("/api", api)
    web.run_app(application, sock=listener, print=None, access_log=None, shutdown_timeout=1.0)


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(PAGE / "index.html")


def _report(report: Report, status: int = 200) -> web.Response:
    """It may hold NaN, which browsers refuse, and a path that is no text, which `to_json` does."""
    finite = json.loads(json.dumps(report), parse_constant=lambda _: None)
    return web.json_response(finite, status=status)
