"""An idle wave, ranks that drift apart by themselves, and a control in which they do not."""

import argparse
import subprocess
from pathlib import Path

from batchloop.command import find_program
from batchloop.lab.dynamics.analysis import analyse
from batchloop.lab.dynamics.figures import draw_correlation, draw_timeline, page_of
from batchloop.lab.dynamics.record import read_record
from batchloop.lab.page import figure_file, figure_outputs, new_figure

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/idle-wave"))
    out = parser.parse_args().out
    picture = out / "idle-wave.png"
    figure_outputs(picture).check([picture])
    inputs = [f"--platform={HERE}/machine.json", f"--workload={HERE}/jobs.json"]
    subprocess.run(
        [find_program(), "run", *inputs, f"--out={out}"], check=True, stdout=subprocess.DEVNULL
    )

    figure = new_figure(10, 12)
    panels = figure.subplots(3, 2, width_ratios=[2, 1])
    for job, (left, right) in zip(("wave", "memory-bound", "compute-bound"), panels, strict=True):
        record = read_record(out, job)
        analysis = analyse(record)
        page_of(record, analysis).save(out / f"{job}.html")
        draw_timeline(left, record)
        draw_correlation(right, record, analysis)
        left.set_title(f"{job}: {analysis.numbers['verdict']}")
        print(f"{job}: {analysis.numbers['summary']}")
    figure.suptitle("40 ranks on 4 sockets, with 2.5% noise")
    figure_outputs(picture).write({picture: figure_file(figure, picture)})
    print(f"The figure, and a page for each job, are in {out}")


if __name__ == "__main__":
    main()
