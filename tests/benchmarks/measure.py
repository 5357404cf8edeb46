import statistics
import subprocess
import time

from rich import box
from rich.console import Console
from rich.table import Table


def print_table(title, header, rows):
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=160).print(f"\n{title}", table, highlight=False)


def median_seconds(commands, rounds, **options):
    """Takes turns between the commands, so that a busy moment hits them alike."""
    times = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            began = time.perf_counter()
            done = subprocess.run(list(map(str, command)), capture_output=True, **options)
            times[name].append(time.perf_counter() - began)
            assert done.returncode == 0, (name, done.stdout, done.stderr)
    return {name: statistics.median(each[1:]) for name, each in times.items()}
