"""Run a benchmark: python project/benchmarks NAME [ARGUMENTS]. Add --help for its arguments.

A benchmark is a module here with a `main`, whose parameters are its arguments. If it has `TABLES`,
those are functions that each print a table, and --only picks some.
"""

import argparse
import inspect
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

NAMES = sorted(
    {each.name for each in pkgutil.iter_modules([Path(__file__).parent])} - {"__main__", "harness"}
)


def parse(module: Any, given: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(module.__name__, description=module.__doc__)
    for name, parameter in inspect.signature(module.main).parameters.items():
        kind, default, flag = parameter.annotation, parameter.default, f"--{name.replace('_', '-')}"
        if name == "tables":
            tables = {table.__name__: table for table in module.TABLES}
            parser.add_argument("--only", dest=name, nargs="+", choices=tables, default=tables)
        elif default is parameter.empty:
            parser.add_argument(name, type=kind)
        elif kind is bool:
            parser.add_argument(flag, action="store_true")
        else:
            parser.add_argument(flag, type=kind, default=default, help=f"default: {default}")
    arguments = vars(parser.parse_args(given))
    if "tables" in arguments:
        arguments["tables"] = [tables[name] for name in arguments["tables"]]
    return arguments


if __name__ == "__main__":
    chooser = argparse.ArgumentParser(description=__doc__)
    chooser.add_argument("name", choices=NAMES)
    chooser.add_argument("arguments", nargs=argparse.REMAINDER)
    chosen = chooser.parse_args()
    warnings.filterwarnings("ignore", ".*cannot read some of this text")
    benchmark = import_module(chosen.name)
    benchmark.main(**parse(benchmark, chosen.arguments))
