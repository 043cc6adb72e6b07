"""Write api.md and commands.md from the signatures, docstrings and option help.

uv run docs/make_reference.py
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

import lexigam
from lexigam.cli import app

# Classes that users are handed, or fill in, but never import.
UNEXPORTED = [
    "lexigam.vectors.matrices.Neighbours",
    "lexigam.space.options.Options",
    "lexigam.gam.model.component.SelectionStage",
    "lexigam.gam.model.additive.AdditiveModel",
    "lexigam.gam.simulate.AdditiveData",
    "lexigam.estimators.results.NotFittedError",
]
# The section for each module or package of lexigam.
SECTIONS = {
    "text": "Tokens",
    "namespace": "The expression namespace",
    "vectors": "Word vectors",
    "space": "Training",
    "layers": "Transformer layers",
    "gam": "The GAM",
    "scorecard": "Scorecards",
    "batch": "Batch jobs",
    "storage": "Model files",
    "errors": "Errors",
}
OPERATORS = ("__contains__", "__getitem__", "__iter__", "__len__")
NOTICE = "<!-- Written by docs/make_reference.py. Change the source, and run that again. -->"
WIDTH = 100
EXAMPLE = re.compile(r"^ *>>> .*", re.MULTILINE | re.DOTALL)


def public_objects() -> dict[Any, str]:
    """Each public module, function and class, with the name that users know it by."""
    found: dict[Any, str] = {}
    modules = [lexigam, lexigam.errors]
    for module in modules:
        prefix = module.__name__.replace("lexigam", "lx", 1)
        classes = [name for name, it in vars(module).items() if inspect.isclass(it)]
        for name in getattr(module, "__all__", classes):
            value = getattr(module, name)
            if inspect.ismodule(value):
                modules.append(value)
            if inspect.ismodule(value) or callable(value):
                found.setdefault(value, f"{prefix}.{name}")
    for path in UNEXPORTED:
        module_name, _, name = path.rpartition(".")
        found.setdefault(getattr(import_module(module_name), name), name)
    return found


def definition(value: Any) -> Any:
    """Its syntax tree, in which annotations read the same under any Python or NumPy."""
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def has_source(value: Any) -> bool:
    """Whether it is a function that someone wrote, as a dataclass's are not."""
    return inspect.isfunction(value) and Path(inspect.getfile(value)).is_file()


def code(node: ast.AST) -> str:
    return ast.unparse(node).replace("'", '"')


def parameters(function: Any) -> Iterator[str]:
    written = {
        node.arg: code(node.annotation)
        for node in ast.walk(definition(function).args)
        if isinstance(node, ast.arg) and node.annotation
    }
    is_starred = False
    for name, it in inspect.signature(function).parameters.items():
        if it.kind == it.KEYWORD_ONLY and not is_starred:
            yield "*"
        is_starred |= it.kind in (it.KEYWORD_ONLY, it.VAR_POSITIONAL)
        stars = {it.VAR_POSITIONAL: "*", it.VAR_KEYWORD: "**"}.get(it.kind, "")
        default = "" if it.default is it.empty else f" = {code(ast.Constant(it.default))}"
        if name not in ("self", "cls"):
            yield f"{stars}{name}: {written[name]}{default}"


def signature(name: str, function: Any, *, has_result: bool = True) -> str:
    arguments = ",\n".join(parameters(function))
    result = f" -> {code(definition(function).returns)}" if has_result else ""
    pieces = f"{name}({arguments}){result}".splitlines()
    lines = pieces[:1]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"    {piece}")
    return "```text\n" + "\n".join(lines) + "\n```"


def prose(value: Any) -> Iterator[str]:
    """The paragraphs of a docstring, with `Args:` and the like as lists, and examples as code."""
    for paragraph in re.split(r"\n\n+", inspect.getdoc(value) or ""):
        if example := EXAMPLE.search(paragraph):
            yield paragraph[: example.start()].strip()
            yield f"```text\n{textwrap.dedent(example[0]).replace('<BLANKLINE>', '')}\n```"
            continue
        heading, _, body = paragraph.partition("\n")
        if heading not in ("Args:", "Attributes:", "Raises:"):
            yield paragraph
            continue
        entries = (it.partition(": ") for it in re.split(r"\n(?=\S)", textwrap.dedent(body)))
        yield "\n".join(
            f"- `{names.replace(', ', '`, `')}`: {one_line(meaning)}"
            for names, _, meaning in entries
        )


def one_line(text: str | None) -> str:
    """A text for a table's cell, where no example fits."""
    return " ".join(EXAMPLE.sub("", text or "").split())


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def own_bases(cls: type) -> list[type]:
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith("lexigam")]


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties that lexigam, and not scikit-learn, gave a class."""
    found = {}
    for base in own_bases(cls):
        for name, value in vars(base).items():
            is_public = not name.startswith("_") or name in OPERATORS
            if is_public and not re.fullmatch(r"set_\w+_request", name):
                # scikit-learn's `available_if` keeps the method as `fn`.
                found[name] = inspect.unwrap(getattr(value, "fn", value))
    return {
        name: value
        for name, value in sorted(found.items())
        if isinstance(value, property | cached_property) or has_source(value)
    }


def describe_class(name: str, cls: type, described: dict[Any, str]) -> Iterator[str]:
    """`described` holds the members that other classes have shown, and gains this one's."""
    constructor = vars(cls).get("__init__")
    # One that takes native objects is not for users.
    if has_source(constructor) and "_native." not in code(definition(constructor).args):
        yield signature(name, constructor, has_result=False)
    elif fields := [
        code(node)
        for base in own_bases(cls)
        for node in definition(base).body
        if isinstance(node, ast.AnnAssign) and not code(node).startswith("_")
    ]:
        yield "```text\n" + "\n".join(fields) + "\n```"
    yield from prose(cls)

    own, shared = {}, dict[str, list[str]]()
    for member, value in members(cls).items():
        if described.setdefault(value, cls.__name__) == cls.__name__:
            own[member] = value
        else:
            shared.setdefault(described[value], []).append(f"`{member}`")
    for owner, names in shared.items():
        yield f"As for `{owner}`: {', '.join(names)}."
    methods = {member: it for member, it in own.items() if inspect.isfunction(it)}
    properties = {member: it for member, it in own.items() if member not in methods}
    yield table(
        ["Attribute", "Type", "Meaning"],
        [
            [f"`{member}`", f"`{code(definition(getter(it)).returns)}`", one_line(it.__doc__)]
            for member, it in properties.items()
        ],
    )
    # The methods of an unexported result are lexigam's own business.
    for member, method in methods.items() if name.startswith("lx.") else []:
        yield signature(f"{cls.__name__}.{member}", method)
        yield from prose(method)


def getter(attribute: Any) -> Any:
    return attribute.fget if isinstance(attribute, property) else attribute.func


def aliases(text: str) -> list[list[str]]:
    """The type aliases that `text` uses, and those that they use."""
    package = Path(lexigam.__file__).parent
    known = [
        (code(node.target), code(node.value), path.relative_to(package).as_posix())
        for path in package.rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.AnnAssign) and code(node.annotation) == "TypeAlias" and node.value
    ]
    used: set[tuple[str, str, str]] = set()
    while fresh := {alias for alias in known if re.search(rf"\b{alias[0]}\b", text)} - used:
        used |= fresh
        text = " ".join(meaning for _, meaning, _ in fresh)
    return [[f"`{cell}`" for cell in alias] for alias in sorted(used)]


def api() -> Iterator[str]:
    yield "# API reference"
    yield "With `import lexigam as lx`. A name without `lx.` is a result or a set of options."
    by_section: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    errors = []
    for value, name in public_objects().items():
        if inspect.isclass(value) and issubclass(value, Exception):
            bases = ", ".join(f"`{base.__name__}`" for base in value.__bases__)
            errors.append([f"`{name}`", bases, one_line(value.__doc__)])
        else:
            package = inspect.getmodule(value).__name__.split(".")[1]
            by_section["gam" if package == "estimators" else package][name] = value

    blocks = []
    described: dict[Any, str] = {}
    for section, objects in by_section.items():
        blocks += [f"## {SECTIONS[section]}"] if objects else []
        for name, value in objects.items():
            blocks.append(f"### `{name}`")
            if inspect.ismodule(value):
                blocks += prose(value)
            elif inspect.isclass(value):
                blocks += describe_class(name, value, described)
            else:
                blocks += [signature(name, value), *prose(value)]
    yield from blocks
    yield f"## {SECTIONS['errors']}"
    yield table(["Class", "Is also", "Meaning"], errors)
    yield "## Types"
    typed = " ".join(block for block in blocks if block.startswith(("```", "|")))
    yield table(["Name", "Stands for", "In"], aliases(typed))


def describe_command(name: str, command: Any) -> Iterator[str]:
    if subcommands := getattr(command, "commands", None):
        for word, subcommand in subcommands.items():
            yield from describe_command(f"{name} {word}", subcommand)
        return
    rows, usage = [], [name]
    for it in command.params:
        is_option = it.param_type_name == "option"
        is_flag = is_option and it.is_flag
        value = "" if is_flag else it.metavar or it.name.upper()
        spelling = " ".join(filter(None, [is_option and it.opts[0], value]))
        if it.required:
            usage.append(spelling)
        has_default = not is_flag and it.default is not None
        default = f" Default: `{it.default}`." if has_default else ""
        rows.append([f"`{spelling}`", one_line(it.help) + default])
    yield f"## `{name}`"
    yield f"```text\n{' '.join(usage)} [OPTIONS]\n```"
    # What follows \b is examples, which the other pages have.
    yield inspect.cleandoc(command.help).partition("\b")[0].strip()
    yield table(["Argument", "Meaning"], rows)


def commands() -> Iterator[str]:
    yield "# Command reference"
    yield "`lexigam COMMAND --help` adds examples. [Tables](tables.md) describes the files."
    yield from describe_command("lexigam", typer.main.get_command(app))


def pages() -> dict[str, str]:
    return {
        name: "\n\n".join(filter(None, [NOTICE, *blocks])) + "\n"
        for name, blocks in {"api.md": api(), "commands.md": commands()}.items()
    }


if __name__ == "__main__":
    for page, content in pages().items():
        Path(__file__).with_name(page).write_text(content, encoding="utf-8", newline="\n")
