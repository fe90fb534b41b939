"""Wall clock against the number of seeds."""

from aht.evaluation.figures import BLUE, new_figure, svg
from aht.runs.benchmark.results import Benchmark

STYLES = {"jax": ("JAX", BLUE), "torch": ("PyTorch", "#ea580c")}


def plot(benchmark: Benchmark) -> bytes:
    """An SVG with a panel per workload. Estimated points are hollow."""
    names = list(dict.fromkeys(timing.workload for timing in benchmark.timings))
    figure = new_figure(3.4 * len(names) + 0.6, 3.2)
    for axes, name in zip(
        figure.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True
    ):
        own = [timing for timing in benchmark.timings if timing.workload == name]
        for backend in dict.fromkeys(timing.backend for timing in own):
            points, (label, colour) = [t for t in own if t.backend == backend], STYLES[backend]
            estimated = any(point.estimated_from for point in points)
            axes.loglog(
                [point.seeds for point in points],
                [point.wall_seconds for point in points],
                "o-",
                color=colour,
                markerfacecolor="white" if estimated else colour,
                label=label + " (estimated)" * estimated,
            )
        for timing in own:
            if timing.backend == "jax" and (ratio := benchmark.ratios(timing).torch):
                at = (timing.seeds, timing.wall_seconds)
                axes.annotate(f"{ratio:.0f}×", at, (4, -11), textcoords="offset points", color=BLUE)
        seeds = sorted({timing.seeds for timing in own})
        axes.set_xticks(seeds, map(str, seeds))
        axes.set(
            title=f"{name}, {own[0].steps / 1e6:.2g}M steps",
            xlabel="seeds",
            ylabel="seconds, with compiling",
        )
        axes.minorticks_off()
        axes.margins(0.12)
        axes.spines[["top", "right"]].set_visible(False)
        axes.label_outer()
    figure.axes[0].legend(frameon=False)
    return svg(figure)
