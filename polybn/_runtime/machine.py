"""The cores and the memory that this process may use, which in a container are less than the machine has."""

from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
# For version 2 and version 1 of control groups, by the controller named in _OWN_GROUPS: the file with the limit, the
# file with the usage, and the statistic for the page cache that the kernel can free.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def free_memory() -> int:
    """Return the machine's available bytes or, if fewer, those left in a Linux control group of this process."""
    free = [psutil.virtual_memory().available]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _MEMORY_FILES:
            continue
        limit, usage, cache = _MEMORY_FILES[controller]
        for folder in (_GROUPS / controller / each for each in [Path(group[1:]), *Path(group[1:]).parents]):
            if (folder / limit).exists() and (most := (folder / limit).read_text().strip()).isdecimal():
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                free.append(int(most) - int((folder / usage).read_text()) + int(statistics.get(cache, 0)))
    return max(min(free), 1)
