"""What the game's server and the AH2AC2 client both need before they import their libraries."""

import importlib.util
import ipaddress

from aht_envs import UserError


def require_libraries(purpose: str, *names: str) -> None:
    if missing := [name for name in names if importlib.util.find_spec(name) is None]:
        raise UserError(
            f"{purpose} needs {missing[0]}, which is not installed. "
            'Run `pip install ".[web]"` in your clone of aht.'
        )


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
