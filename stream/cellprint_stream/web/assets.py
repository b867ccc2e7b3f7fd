"""The chart library, base style and map script, to serve or to inline."""

from importlib.metadata import distribution
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
ASSETS = {
    "base.css": _STATIC / "base.css",
    # Found without importing plotly, which is needed for this file alone.
    "plotly.min.js": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))),
    "charts.js": _STATIC / "charts.js",
}


def inline_assets() -> str:
    """Return the HTML that puts every asset into the head of a page that stands alone."""
    tags = {".css": "style", ".js": "script"}
    return "\n".join(
        f"<{tags[path.suffix]}>{path.read_text(encoding='utf-8')}</{tags[path.suffix]}>" for path in ASSETS.values()
    )
