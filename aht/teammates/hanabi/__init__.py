"""The scripted Hanabi players of the JaxAHT benchmark, for two players."""

import numpy as np

from aht.core.population import Policy
from aht.teammates.hanabi.rule_lists import Rule, RuleList, rule_list
from aht.teammates.hanabi.smartbot import SmartBot
from aht_envs.hanabi import TASKS, Hanabi

# Every list goes on with `LAST_RESORTS`: any discard, or else any hint.
RULE_LISTS = {
    "internal": rule_list(Rule.PLAY_SURE, Rule.DISCARD_USELESS, Rule.HINT_FIRST, Rule.HINT_ANY),
    "outer": rule_list(
        Rule.PLAY_SURE, Rule.DISCARD_USELESS, Rule.HINT_FIRST_NEW, Rule.HINT_INFORMATIVE
    ),
    "cautious": rule_list(Rule.PLAY_SURE, Rule.HINT_PLAYABLE, Rule.DISCARD_USELESS),
    "iggi": rule_list(
        Rule.PLAY_SURE, Rule.HINT_PLAYABLE, Rule.DISCARD_USELESS, Rule.DISCARD_OLDEST
    ),
    "piers": rule_list(
        Rule.PLAY_AT_THE_END,
        Rule.PLAY_SURE,
        Rule.PLAY_LIKELY,
        Rule.HINT_PLAYABLE,
        Rule.HINT_OLD,
        Rule.DISCARD_USELESS,
        Rule.DISCARD_OLDEST,
    ),
    "flawed": rule_list(
        Rule.PLAY_SURE,
        Rule.PLAY_RECKLESSLY,
        Rule.HINT_ANY,
        Rule.DISCARD_USELESS,
        Rule.DISCARD_OLDEST,
        percent=40,
    ),
    "van_den_bergh": rule_list(
        Rule.PLAY_BEST,
        Rule.PLAY_SURE,
        Rule.DISCARD_USELESS,
        Rule.HINT_PLAYABLE,
        Rule.HINT_MOST,
        Rule.DISCARD_WEIGHTED,
    ),
}

BOUND_SOURCE = "JaxAHT's estimate"
# Some are below the bot's own self-play, so the suites raise them.
BOUNDS = {
    "internal": {"hanabi": 9.0, "mini-hanabi": 6.85},
    "outer": {"hanabi": 10.42, "mini-hanabi": 7.1},
    "cautious": {"hanabi": 11.12, "mini-hanabi": 6.96},
    "iggi": {"hanabi": 13.7, "mini-hanabi": 7.09},
    "piers": {"hanabi": 10.47, "mini-hanabi": 7.25},
    "flawed": {"hanabi": 7.02, "mini-hanabi": 7.13},
    "van_den_bergh": {"hanabi": 10.03, "mini-hanabi": 7.17},
    "smartbot": {"hanabi": 8.62, "mini-hanabi": 8.13},
}


def scripted(game: Hanabi) -> dict[str, Policy]:
    """The eight bots, under the benchmark's names; none for more than two players."""
    if game.players != 2:
        return {}
    sizes = (game.colours, game.ranks, game.hand_size, game.max_tokens)
    team = {name: Policy(RuleList(*sizes), params) for name, params in RULE_LISTS.items()}
    limits = {"gamble_deck": np.array(1, np.int32), "bold_gamble_deck": np.array(3, np.int32)}
    team["smartbot"] = Policy(SmartBot(*sizes), limits)
    return team


def held_out(game: Hanabi) -> dict[str, dict[str, float]]:
    """By split, each teammate's bound. The benchmark tests with all, in its two tasks only."""
    for task, benchmark in TASKS.items():
        if game == benchmark:
            return {"test": {name: bounds[task] for name, bounds in BOUNDS.items()}}
    return {}
