"""Print how much faster JAX is, beneath pytest-benchmark's own table."""

from collections import defaultdict

import pytest

SPEEDS = defaultdict(dict)


@pytest.fixture
def speeds():
    return SPEEDS


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("steps per second, without compiling")
    terminalreporter.line(f"{'workload':18}{'seeds':>6}{'JAX':>12}{'PyTorch':>12}{'speed-up':>10}")
    for (workload, seeds), by_backend in sorted(SPEEDS.items()):
        if len(by_backend) == 2:
            fast, slow = by_backend["jax"], by_backend["torch"]
            terminalreporter.line(
                f"{workload:18}{seeds:6}{fast:12,.0f}{slow:12,.0f}{fast / slow:9.1f}×"
            )
