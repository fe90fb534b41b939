"""Fetch the original Overcooked pickles for the tests: `python tests/human/fetch_trials.py`.

They are in the source distribution of overcooked-ai. `pip download` would run its setup.py, so pip
only says where the archive is.
"""

import re
import subprocess
import sys
from pathlib import Path

import pooch

ARCHIVE_SHA256 = "478bf319274bdb6c5bede8048ee901d088912353111ab85e9fb2bf389c6ccddf"
CACHE = Path(__file__).parents[2] / ".data_cache"
INSIDE = "overcooked_ai-1.1.0/src/overcooked_ai_py/data/human_data"
TRIALS = CACHE / INSIDE


def archive_url() -> str:
    ask = ["index", "versions", "overcooked-ai", "--no-binary", ":all:", "-vv"]
    log = subprocess.run([sys.executable, "-m", "pip", *ask], capture_output=True, text=True)
    link = re.search(r"Found link (\S+-1\.1\.0\.tar\.gz)", log.stdout)
    if not link:
        sys.exit(f"pip's index has no source of overcooked-ai 1.1.0.\n{log.stderr}")
    return link[1]


if __name__ == "__main__":
    name = "overcooked_ai-1.1.0.tar.gz"
    pooch.get_logger().setLevel("WARNING")  # An index's address may hold a password.
    pooch.retrieve(
        name if (CACHE / name).exists() else archive_url(),
        f"sha256:{ARCHIVE_SHA256}",
        name,
        CACHE,
        pooch.Untar([f"{INSIDE}/clean_{half}_trials.pickle" for half in ("train", "test")], "."),
    )
