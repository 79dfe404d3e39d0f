"""`whctl serve` and `whctl user`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from whctl.cli.options import Format, OutputFormat, ProjectDir, TargetName, project_of
from whctl.common.errors import ConfigError

user = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Say who may connect to `whctl serve`.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs --cert.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 5433,
    cert: Annotated[Path | None, typer.Option(metavar="FILE", help="The TLS certificate, in PEM.")] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its private key, if that is in another file.")
    ] = None,
    connections: Annotated[int, typer.Option(min=1, max=1000, help="How many clients at once.")] = 100,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="How long a statement may take.")] = "5m",
    memory: Annotated[str, typer.Option(metavar="SIZE", help="How much memory all queries may use.")] = "2GB",
    target: TargetName = None,
    project_dir: ProjectDir = None,
) -> None:
    """Let PostgreSQL's clients read the warehouse, until a signal.

    Example: whctl serve --host 0.0.0.0 --cert server.crt --key server.key
    """
    import signal
    from contextlib import suppress

    from whctl.serving.memory import bound_process, return_freed_memory

    return_freed_memory()
    from whctl.common.imports import require_extra
    from whctl.common.sizes import bytes_in
    from whctl.config.settings import duration
    from whctl.engines import engine_for

    project = project_of(context, project_dir, target)
    engine_for(project).require("serve")
    require_extra("psycopg", "postgres", "whctl serve")
    from whctl.serving.limits import Limits
    from whctl.serving.server import Server, tls_context

    try:
        seconds = duration(timeout).total_seconds()
    except ValueError as error:
        raise ConfigError(f"--timeout: {error}.") from None
    if (bytes_in(memory) or 0) < 100e6 or (key and not cert):
        raise ConfigError(
            "--key goes with --cert." if key and not cert else "--memory takes a size of at least 100MB, such as 4GB."
        )
    with Server(
        project, host, port, Limits(connections, seconds, memory), tls_context(cert, key) if cert else None
    ) as server:
        bound_process(memory, server.most_threads)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        where = f"{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/{project.warehouse.stem}"
        with suppress(KeyboardInterrupt):
            print(f"Serving postgresql://{where}{', with TLS' if cert else ''}. Ctrl-C stops it.", flush=True)
            server.serve_forever(poll_interval=0.1)
        server.disconnect_all()


@user.command()
def add(
    context: typer.Context,
    name: Name,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the password from standard input.")
    ] = False,
    sees_personal: Annotated[bool, typer.Option("--sees-personal", help="Let them read personal columns.")] = False,
    project_dir: ProjectDir = None,
) -> None:
    """Add a user, or replace one's password and what they see.

    Example: whctl user add ann
    """
    from whctl.serving.users import add_user, users_file

    path = users_file(project_of(context, project_dir))
    if password_stdin:
        password = sys.stdin.read().removesuffix("\n").removesuffix("\r")
    elif sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        raise ConfigError("There is no terminal to ask for the password on. Give it with --password-stdin.")
    verb = "Replaced" if add_user(path, name, password, sees_personal=sees_personal) else "Added"
    print(f"{verb} {name}, who sees {'every column' if sees_personal else 'no personal column'}.")


@user.command("list")
def list_users(context: typer.Context, output: OutputFormat = Format.table, project_dir: ProjectDir = None) -> None:
    """List the users."""
    from whctl.cli.output import print_rows
    from whctl.common.rows import Rows
    from whctl.serving.users import read_users, users_file

    users = read_users(users_file(project_of(context, project_dir)))
    print_rows(Rows(["user", "sees_personal"], [[name, each.sees_personal] for name, each in users.items()]), output)


@user.command()
def remove(context: typer.Context, name: Name, project_dir: ProjectDir = None) -> None:
    """Remove a user. Their open connections end at their next statement.

    Example: whctl user remove ann
    """
    from whctl.serving.users import remove_user, users_file

    remove_user(users_file(project_of(context, project_dir)), name)
    print(f"Removed {name}.")
