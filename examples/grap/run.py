"""Compares GRAP's modes with static dragonflies, on a machine of Theta's size."""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).parent
BATCHLOOP = os.environ.get("BATCHLOOP_BIN", HERE.parents[1] / "build/bin/batchloop")
RUNS = [
    *(("reconfigurable", f"grap:mode={mode}") for mode in ("balance", "custom", "adaptive")),
    *(
        (machine, f"easy:placement={placement}")
        for machine in ("minimal", "non-minimal")
        for placement in ("contiguous", "random")
    ),
]
COLUMNS = {
    "communication s": ("mean_communication_time", ",.0f"),
    "slowdown": ("mean_communication_slowdown", ".3f"),
    "wait s": ("mean_waiting_time", ",.0f"),
    "utilization": ("utilization", ".1%"),
    "link use": ("global_link_utilization", ".1%"),
    "stranded": ("mean_stranded_nodes", ".0f"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", help="a log; by default 2,000 jobs of Lublin's model")
    parser.add_argument(
        "--communication", default="10%", help="of each job's time; by default 10%%"
    )
    parser.add_argument("--traffic", default="all_to_all", choices=["all_to_all", "ring"])
    parser.add_argument("--out", type=Path, default=Path("build/grap"))
    flags = parser.parse_args()
    jobs = (
        [f"--workload={flags.workload}"] if flags.workload else ["--generate=lublin", "--jobs=2000"]
    )
    jobs += [f"--communication={flags.communication}", f"--traffic={flags.traffic}"]

    print(
        f"On an ideal network, jobs spend {flags.communication} of their time on "
        f"{flags.traffic} traffic."
    )
    print(f"{'machine':15}{'policy':26}", *(f"{title:>9}" for title in COLUMNS), " took")
    for machine, policy in RUNS:
        out = flags.out / f"{machine}-{policy.partition('=')[2]}"
        start = time.monotonic()
        command = [
            str(BATCHLOOP),
            "run",
            f"--platform={HERE / machine}.json",
            f"--policy={policy}",
            f"--out={out}",
        ]
        if status := subprocess.run(command + jobs, stdout=subprocess.DEVNULL).returncode:
            raise SystemExit(status)
        seconds = time.monotonic() - start
        summary = json.loads((out / "summary.json").read_text())
        cells = [
            (format(summary[key], style) if key in summary else "").rjust(max(9, len(title)))
            for title, (key, style) in COLUMNS.items()
        ]
        print(f"{machine:15}{policy:26}", *cells, f"{seconds:4.1f} s", flush=True)


if __name__ == "__main__":
    main()
