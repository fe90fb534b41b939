"""A folder of named runs, each started or resumed only if it is not finished yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aht.core.identity import identities
from aht.core.population import Population
from aht.runs import lifecycle
from aht.runs.agents import load_populations
from aht.runs.config import RunConfig
from aht.runs.folder import RunFolder
from aht_envs import UserError

_DEFINING = ("task", "algo", "preset", "steps", "seeds", "seed")
Teams = Population | Sequence[Population] | None


class Workshop:
    def __init__(self, path: Path, purpose: str, *, progress: bool) -> None:
        self.path, self._purpose, self._progress = path, purpose, progress

    @contextmanager
    def claimed(self, home: RunFolder, mark: Path) -> Iterator[None]:
        """Lock a folder that is new, or that the directory `mark` shows to be this work's."""
        if not mark.is_dir():
            try:
                home.check_unused()
            except UserError:
                raise UserError(
                    f"{home.path} holds something other than this {self._purpose}. "
                    "Choose another `out`."
                ) from None
        with home.locked():
            mark.mkdir(exist_ok=True)
            yield

    def check(self, name: str, config: RunConfig, teammates: Teams) -> None:
        """A run that was begun goes on only if it is the one that is asked for now."""
        folder = self.folder(name)
        if not folder.config_file.exists():
            return
        stored = folder.read_config()
        old, new = stored.to_dict(), config.to_dict()
        changed = [key for key in _DEFINING if old[key] != new[key]]
        if teammates and not changed:
            teams = [teammates] * config.seeds if isinstance(teammates, Population) else teammates
            changed += ["teammates"] * (_marks(folder.training_teammates(stored)) != _marks(teams))
        if config.origin and not changed:
            changed += ["start"] * (_marks(folder.starts(stored)) != _marks(config.origin.agents))
        if changed:
            raise UserError(
                f"The run in {folder.path} differs from this {self._purpose} in its "
                f"`{changed[0]}`. Choose another `out`, or remove that folder."
            )

    def finish(self, name: str, config: RunConfig, teammates: Teams) -> RunFolder:
        self.check(name, config, teammates)
        folder = self.folder(name)
        if not folder.config_file.exists():
            for stray in folder.path.glob("*"):  # A kill came before the run had begun.
                if stray.name.endswith((".safetensors", ".partial")):
                    stray.unlink()
            lifecycle.start(config, teammates, folder.path, (), progress=self._progress)
        elif not folder.result_file.exists():
            with folder.locked():
                config = lifecycle.amend(folder, config.backend, None)
                lifecycle.complete(folder, config, (), progress=self._progress)
        return folder

    def agents(self, name: str, config: RunConfig, teammates: Teams) -> list[Population]:
        """Each seed's agent, once the run is finished."""
        file = self.finish(name, config, teammates).arrays("agent")
        return list(load_populations(file, config.task).values())

    def folder(self, name: str) -> RunFolder:
        return RunFolder(self.path / name.lower())


def _marks(teams: Sequence[Population]) -> list[object]:
    return [(identities(team), [bank.agent for bank in team.banks]) for team in teams]
