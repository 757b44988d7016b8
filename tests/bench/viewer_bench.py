"""The web viewer beside speedscope, on the profile that huge_profile.c makes, in Chromium."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import PYBPF, ROOT, fraction, print_table

ROUNDS = 3
# Only from folded stacks does speedscope show all processes together, as we do.
CASES = [("pybpf", "html"), ("speedscope", "raw")]
COLUMNS = {"size": "MB", "open": "ms", "zoom": "ms", "search": "ms"}


def measure(viewer: str, file: Path) -> dict[str, float]:
    """Medians over all rounds."""
    command = ["node", str(ROOT / "tests/browser/measure.js"), viewer, str(file)]
    rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
    medians = {name: statistics.median(time for times in rounds for time in times[name])
               for name in rounds[0]}
    return {"size": file.stat().st_size / 1e6, **medians}


def main() -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for viewer, format_name in CASES:
            file = Path(folder) / f"huge.{format_name}"
            with file.open("wb") as out:
                subprocess.run([Path(PYBPF).with_name("huge_profile"), format_name], stdout=out,
                               check=True)
            results.append(measure(viewer, file))
            file.unlink()

    ours = results[0]
    rows = [[f"{viewer}, `-f {format_name}`",
             *(f"{result[name]:,.{int(unit == 'MB')}f} {unit}" +
               ("" if result is ours else f" ({fraction(ours[name], result[name])})")
               for name, unit in COLUMNS.items())]
            for (viewer, format_name), result in zip(CASES, results)]
    print_table("1,000,000 samples, 200,000 stacks, 100 processes; in brackets, ours to theirs",
                ["Viewer and file", *map(str.capitalize, COLUMNS)], rows)


if __name__ == "__main__":
    main()
