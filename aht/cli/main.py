"""Each command reads its words, calls the Python function of the same name, and prints."""

import argparse
import gc
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import aht
from aht.cli import output, overrides
from aht.cli.show_ah2ac2 import show_standing
from aht.cli.show_behaviours import show_behaviours
from aht.cli.show_compare import show_comparison
from aht.cli.show_crossplay import show_crossplay
from aht.cli.show_data import show_converted
from aht.cli.show_experiment import show_experiment
from aht.cli.show_jaxaht import show_imported
from aht.cli.show_report import show_report
from aht.cli.show_scores import show_scores
from aht.cli.show_suites import show_raised, show_suites
from aht.cli.show_theory import show_solution
from aht.core.backend import BACKENDS
from aht.runs.benchmark.results import Benchmark
from aht.runs.extend import load_plugin
from aht.runs.folder import RunFolder
from aht.runs.parity import Parity
from aht.runs.theory import theory
from aht_envs.names import canonical, resolve


class Command(NamedTuple):
    function: Callable[..., Any]
    show: Callable[[Any], None]
    example: str
    positional: str | None = None
    """The argument that the first word gives."""


COMMANDS = {
    "run": Command(aht.run, output.show_run, "task=lbf_7x7_nolevels teammates=fcp ego=ppo_ego"),
    "train": Command(aht.train, output.show_run, "algo=ippo task=lbf_12x12 seeds=8 algo.lr=1e-3"),
    "resume": Command(aht.resume, output.show_run, "DIR", "path"),
    "eval": Command(aht.eval, output.show_run, "DIR split=validation", "path"),
    "score": Command(aht.score, show_scores, "ego=greedy_closest_avg task=lbf_12x12"),
    "report": Command(aht.report, show_report, "DIR DIR 'labels=[FCP,MEP]' out=figures"),
    "compare": Command(aht.compare, show_comparison, "a0=DIR a1=DIR task=lbf_12x12 s_min=0.3"),
    "crossplay": Command(aht.crossplay, show_crossplay, "task=coord_ring out=DIR", "rows"),
    "behaviours": Command(aht.behaviours, show_behaviours, "task=coord_ring out=DIR", "teammates"),
    "suite": Command(aht.suite, show_suites, "--plugin my_game.py task=my_game out=suites"),
    "raise_bounds": Command(aht.raise_bounds, show_raised, "ego=DIR task=coord_ring out=raised"),
    "import_jaxaht": Command(
        aht.import_jaxaht, show_imported, "DIR task=lbf_12x12 out=mates.safetensors", "source"
    ),
    "render": Command(aht.render, print, "task=cramped_room 'agents=[DIR,random]' out=play.gif"),
    "check": Command(aht.check, print, "--plugin my_game.py task=my_game"),
    "parity": Command(aht.parity, output.show_parity, "algo=ippo task=lbf_7x7_nolevels"),
    "list": Command(aht.list, output.show_listing, "ippo", "name"),
    "bench": Command(aht.bench, output.show_benchmark, "workload=ippo_lbf7 'seeds=[1,8]'"),
    "data": Command(aht.data, show_converted, "overcooked out=data", "source"),
    "human_aware": Command(aht.human_aware, show_experiment, "task=coord_ring seeds=3 out=DIR"),
    "theory": Command(theory, show_solution, "leading matrix=game.csv memory=2", "problem"),
    "play": Command(aht.play, print, "task=cramped_room teammate=DIR"),
    "export": Command(aht.export, print, "my_study.sqlite out=data/my_study", "database"),
    "ah2ac2": Command(aht.ah2ac2, show_standing, "practice agent_2p=DIR agent_3p=DIR", "mode"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 on success, 1 if a comparison or a file fails, 2 for a mistake."""
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    gc.set_threshold(100_000)  # Importing and tracing make many objects, and almost no garbage.
    try:
        if not argv[0].startswith("-"):
            argv[0] = resolve("command", argv[0], COMMANDS)
        parsed, more_words = _parser().parse_known_args(argv)
        for plugin in parsed.plugin:
            load_plugin(plugin)
        return _execute(parsed.command, parsed.words + more_words)
    except (aht.UserError, OSError) as error:
        print(f"aht: {error}", file=sys.stderr)
        return 2 if isinstance(error, aht.UserError) else 1
    except KeyboardInterrupt:
        resume = "`aht resume` continues a run from its folder."
        again = "The same command, with its folder as `out`, goes on."
        hint = {
            "run": resume,
            "train": resume,
            "resume": resume,
            "human_aware": again,
            "suite": again,
        }
        print(f"aht: Interrupted. {hint.get(argv[0], '')}".strip(), file=sys.stderr)
        return 130


def _execute(name: str, words: list[str]) -> int:
    command = COMMANDS[name]
    if command.positional and words:
        # A folder's name may hold `=`, so only a known key makes the first word a setting.
        key, equals, _ = words[0].partition("=")
        if not equals or canonical(key) not in overrides.keys(command.function):
            words[0] = f"{command.positional}={words[0]}"
    folders, words = overrides.split_folders(command.function, words)
    arguments = overrides.arguments(command.function, words)
    if "jax" in _backends(name, arguments):
        aht.configure()
    result = command.function(*folders, **arguments)
    command.show(result)
    return 1 if isinstance(result, Parity | Benchmark) and not result.passed else 0


def _backends(name: str, arguments: dict[str, Any]) -> list[str]:
    """The backends that a command will use, so that no other is imported."""
    if name == "parity":
        return list(BACKENDS)
    if name == "play":
        return ["jax"]
    if name == "bench":  # It times in other processes.
        return []
    chosen = arguments.get("backend")
    if chosen is None and "path" in arguments:
        chosen = RunFolder(arguments["path"]).read_config().backend
    return [canonical(chosen)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="aht", description=aht.__doc__)
    parser.add_argument("--version", action="version", version=version("aht"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = (inspect.getdoc(command.function) or "").partition("\n")[0]
        keys = "".join(
            f"\n  {key}" + (" (required)" if default is overrides.REQUIRED else f"={default}")
            for key, default in overrides.keys(command.function).items()
        )
        subparser = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"keys:{keys}\n\nexample:\n  aht {name} {command.example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.add_argument("words", nargs="*", metavar="key=value")
        subparser.add_argument(
            "--plugin", action="append", default=[], help="a .py file or module to import first"
        )
    return parser
