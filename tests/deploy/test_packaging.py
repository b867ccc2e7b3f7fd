import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from zipfile import ZipFile

import pytest

from deploy.stack import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RUNNING = PROJECT["dependencies"]
DEVELOPING = [*RUNNING, *(each for extra in PROJECT["optional-dependencies"].values() for each in extra)]
OWN = {"cellprint", "cellprint_stream", "deploy", "examples", "tests"}


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported(folder):
    """Return the top-level modules that a folder's files import. Benchmarks name their own needs."""
    paths = [path for path in (ROOT / folder).rglob("*.py") if "benchmarks" not in path.relative_to(ROOT).parts]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - OWN


@pytest.mark.parametrize(
    ("folders", "declared"), [(("core", "stream"), RUNNING), (("deploy", "examples", "tests"), DEVELOPING)]
)
def test_every_import_is_declared(folders, declared):
    providers = packages_distributions()
    modules = set().union(*map(imported, folders))
    assert {module for module in modules if not names(providers.get(module, [module])) & names(declared)} == set()


def test_wheel_holds_every_file_of_both_packages_and_the_licence(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.iterdir()
    with ZipFile(wheel) as archive:
        held = set(archive.namelist())
    files = [(path, ROOT / folder) for folder in ("core", "stream") for path in (ROOT / folder).glob("cellprint*/**/*")]
    sources = {str(path.relative_to(top)) for path, top in files if path.is_file() and "__pycache__" not in path.parts}
    assert {name for name in held if ".dist-info/" not in name} == sources
    assert any(name.endswith("/LICENSE") for name in held)
