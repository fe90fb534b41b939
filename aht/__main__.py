"""`python -m aht` is the `aht` command."""

import sys

from aht.cli.main import main

sys.exit(main())
