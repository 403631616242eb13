"""How every command's help looks."""

import typer


def examples(*lines: str) -> str:
    """An epilog of command lines, each given without the leading "throttlectl"."""
    return "\b\nExamples:\n" + "\n".join(f"  throttlectl {line}" for line in lines)


def new_app(
    name: str | None = None, summary: str | None = None, *lines: str, add_completion: bool = False
) -> typer.Typer:
    """With a name, a group such as `concurrency`. Without one, a holder of top-level commands."""
    return typer.Typer(
        name=name,
        help=summary,
        epilog=examples(*lines) if lines else None,
        add_completion=add_completion,
        no_args_is_help=True,
        # Plain help: it starts faster, and brackets in it stay brackets.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
