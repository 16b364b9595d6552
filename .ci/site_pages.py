"""MkDocs hooks: the README as the home page, the notebooks, and a page of reference for each public name."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
MODULES = ("polybn", "polybn.datasets", "polybn.dp", "polybn.lp")
PACKAGE = griffe.load("polybn", search_paths=[ROOT], allow_inspection=False)


def public_names():
    """Read each module's public names from its stub or its `__all__`, without importing it."""
    for path in MODULES:
        module = PACKAGE.modules_collection[path]
        stub = module.filepath.with_suffix(".pyi")
        names = re.findall(r" as (\w+)$", stub.read_text("utf-8"), re.MULTILINE) if stub.exists() else module.exports
        yield path, sorted((str(name) for name in names if f"{path}.{name}" not in MODULES), key=str.lower)


NAMES = dict(public_names())


def page_of(module, name):
    # Some names differ only in case, which some file systems ignore.
    return f"reference/{module}.{name}{'-class' if name[0].isupper() else ''}.md"


def reference_of(path):
    """Return the text of a name's page. It shows the constructor only of a class that users construct."""
    value = PACKAGE.modules_collection[path]
    is_constructed = value.is_class and "\nArgs:" in value.docstring.value
    return f"::: {path}\n    options:\n      merge_init_into_class: {is_constructed}"


def on_config(config):
    (reference,) = (section["Reference"] for section in config.nav if "Reference" in section)
    reference += [{module: [{name: page_of(module, name)} for name in names]} for module, names in NAMES.items()]


def on_files(files, config):
    home = (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=home))
    for notebook in ROOT.glob("examples/*.ipynb"):
        files.append(File.generated(config, f"examples/{notebook.name}", abs_src_path=str(notebook)))
    for module, names in NAMES.items():
        for name in names:
            files.append(File.generated(config, page_of(module, name), content=reference_of(f"{module}.{name}")))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        for module, names in NAMES.items():
            for name in names:
                markdown = markdown.replace(f"`{name}`", f"[`{name}`]({page_of(module, name)})")
    return markdown.replace("](../examples/", "](examples/")
