"""Points the import statements of parsed source code at other packages."""

import ast
from collections.abc import Iterator, Mapping


def redirect_imports(tree: ast.Module, packages: Mapping[str, str]) -> None:
    """Edit the absolute imports in `tree`, keeping their line numbers and the names they bind.

    `packages` maps a top-level name to the module that stands in for it. With `{"a": "p.a"}`:

        from a.b import c   ->  from p.a.b import c
        import a.b as c     ->  import p.a.b as c
        import a.b          ->  import p.a.b as a, p.a as a
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            node.module = _redirected(node.module, packages)
        elif isinstance(node, ast.Import):
            node.names = [new for alias in node.names for new in _aliases(alias, packages)]


def _redirected(module: str, packages: Mapping[str, str]) -> str:
    top, dot, rest = module.partition(".")
    return packages.get(top, top) + dot + rest


def _aliases(alias: ast.alias, packages: Mapping[str, str]) -> Iterator[ast.alias]:
    if (module := _redirected(alias.name, packages)) == alias.name:
        yield alias
        return
    top = alias.name.partition(".")[0]
    yield ast.copy_location(ast.alias(module, alias.asname or top), alias)
    if alias.asname is None and alias.name != top:  # `import a.b` loads `a.b`, but binds `a`
        yield ast.copy_location(ast.alias(packages[top], top), alias)
