import ast
import graphlib
from pathlib import Path

from tfsono.cli import main

ROOT = Path(__file__).parents[1]
# A module may import from its own tier and from later ones. Modules that are not named come last.
TIERS = [
    {"__main__", "cli", "commands"},
    {"app"},
    {"report", "training", "serving"},
    {"assess", "evaluation"},
    {"__init__", "registry", "zoo", "data"},
    {"layers", "losses"},
]


def tier(part):
    return next((index for index, names in enumerate(TIERS) if part in names), len(TIERS))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way_and_models_read_no_scans():
    wrong = []
    for path in ROOT.glob("tfsono/**/*.py"):
        part = path.relative_to(ROOT).with_suffix("").parts[1]
        for name in imports(path):
            runs_back = name.startswith("tfsono.") and tier(name.split(".")[1]) < tier(part)
            reads_scans = part in ("layers", "zoo") and name.startswith("tfsono.data.readers")
            if runs_back or reads_scans or name.startswith("keras.src"):
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not wrong


def test_no_modules_import_each_other_even_inside_functions_or_for_types():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("tfsono/**/*.py")
    }
    graph = {
        module: {one for name in imports(path) for one in (name, name.rpartition(".")[0]) if one in paths}
        for module, path in paths.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(paths)


def test_the_readmes_model_table_is_the_cards(capsys):
    assert main(["list", "--markdown"]) == 0
    assert capsys.readouterr().out in (ROOT / "README.md").read_text(encoding="utf-8")
