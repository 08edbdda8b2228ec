"""`python -m e2e.conda SPEC PREFIX CACHE` installs one package from conda-forge."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(spec: str, prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], *map(Path, sys.argv[2:])))
    # rattler's threads may still hold the interpreter as it shuts down, which aborts the process.
    os._exit(0)
