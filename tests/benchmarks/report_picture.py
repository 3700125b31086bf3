"""Remakes the picture of a report that the first experiment shows. It needs Chromium.

python -m tests.benchmarks.report_picture
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.command import adhdp, run_fast

PICTURE = Path(__file__).parents[2] / "docs/report.png"
WIDTH = 1100


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        run_fast(folder, "--seed=1", "--seconds=100", "--set=plant.preset=sensorsini")
        adhdp("report", "--state-dir", folder, "--output", report)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        top = {
            "x": 0,
            "y": 0,
            "width": WIDTH,
            "height": page.locator("#analysis table").first.bounding_box()["y"],
        }
        shot = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=top)))
    shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        PICTURE, optimize=True
    )
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
