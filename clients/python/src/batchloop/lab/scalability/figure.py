"""The curve of a fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from batchloop.lab.page import new_figure
from batchloop.lab.scalability.model import Model


def draw(runs: pd.DataFrame, model: Model, findings: dict[str, Any]) -> Figure:
    figure = new_figure(5, 8)
    axes = figure.subplots()
    marks = {
        "crossover": findings["crossover_nodes"],
        "doubling limit": findings["doubling_limit_nodes"],
    }
    reach = [
        8 * runs["nodes"].max(),
        *filter(None, marks.values()),
        *(p["nodes"] for p in findings["predictions"]),
    ]
    sizes = np.geomspace(runs["nodes"].min(), 2 * max(reach), 200)
    shares = sorted(runs["bandwidth_share"].unique(), reverse=True)
    for share in shares:
        same = runs[runs["bandwidth_share"] == share]
        label = f"{share:.0%} of the bandwidth" if len(shares) <= 8 else None
        (line,) = axes.plot(sizes, model.seconds(sizes, share), label=label)
        axes.plot(same["nodes"], same["seconds"], "o", color=line.get_color())
    if model.sizes_split and model.b > 0:
        axes.plot(
            sizes,
            model.communication(sizes),
            "--",
            color="gray",
            label="Communication, unthrottled",
        )
        axes.plot(sizes, model.rest(sizes), ":", color="gray", label="The rest")
    for (name, size), height in zip(marks.items(), (0.96, 0.88), strict=True):
        if size:
            axes.axvline(size, color="black", linewidth=0.6)
            axes.text(
                size,
                height,
                f"{name}: {size:,.0f} ",
                ha="right",
                va="top",
                transform=axes.get_xaxis_transform(),
            )
    title = "Measured (dots) and fitted (lines)" + (
        ": see the warnings" if findings["warnings"] else ""
    )
    axes.set(xscale="log", yscale="log", xlabel="Nodes", ylabel="Run time (s)", title=title)
    axes.legend(loc="lower left")
    return figure
