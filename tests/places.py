"""Where the checkout is, and the upstream material that may lie beside it."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
RECORDED = ROOT / "tests" / "recorded" / "format-1"
