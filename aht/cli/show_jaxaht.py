"""What `aht import_jaxaht` prints."""

import shlex

from aht.cli import output
from aht.core.networks import S5, Network
from aht.core.population import Policy
from aht.runs.jaxaht import Imported


def show_imported(imported: Imported) -> None:
    agents, place = imported.agents, shlex.quote(str(imported.path))
    if imported.suite is None:
        first, *rest = agents.names
        names = f"{first} to {rest[-1]}" if rest else first
        print(f"Imported {len(agents)} for {imported.task}: {names}; {_form(agents.policy(0))}.")
        if imported.empty_slots:
            print(f"Empty slots, not imported: {imported.empty_slots}")
        if imported.other_keys:
            print(f"Other keys in the checkpoint: {', '.join(imported.other_keys)}")
        print(f"Saved in {place}. Give it as teammates=, ego= or agents=.")
        return
    rows = [
        (entry.name, entry.kind, _form(agents.policy(member)), f"{entry.bound:g}")
        for member, entry in enumerate(imported.suite.entries)
    ]
    output.table(("Teammate", "Kind", "Network", "Bound"), rows)
    if imported.left_out:
        print(f"This is not the whole set, for it lacks {', '.join(imported.left_out)}.")
    print(f"Saved the suite {imported.suite.edition.suite}, of {len(agents)} teammates.")
    print(f"Score with it: aht eval DIR suite={place} seat=0")


def _form(policy: Policy) -> str:
    network = policy.agent
    if not isinstance(network, Network):
        return ""
    activation = "" if isinstance(network, S5) else f" {network.activation}"
    mode = "greedy" if network.greedy else "sampling"
    return f"{network.kind} {network.hidden_size}{activation}, {mode}"
