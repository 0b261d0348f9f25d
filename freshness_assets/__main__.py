"""`python -m freshness_assets` is the `freshness` command."""

import sys

from freshness_assets.cli import main

if __name__ == "__main__":
    sys.exit(main())
