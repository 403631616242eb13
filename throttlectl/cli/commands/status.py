"""`status`."""

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.commands.table_option import TableOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run

app = new_app()


@command(app, "status", "reads", "status", "status --table rate-limits -o json")
def status(run: Run, table: TableOption = None, config: ConfigOption = None) -> None:
    """Show what is wrong now, worst first, and what to run.

    It covers throttles, the pool, backlogs, surges, loops, APIs, alarms and open changes.

    With a counter table, given or configured, it also says whether handlers are shedding load.
    It exits 0 however bad things are, and 5 if some part could not be read.
    """
    from throttlectl.account.model import Account
    from throttlectl.cli.views.status_view import show_status
    from throttlectl.findings.current import findings_now
    from throttlectl.findings.present import read_present
    from throttlectl.limits.tenants.tables import check_table_option

    check_table_option(table)
    account = Account(run.aws)
    with run.console.activity.progress("Reading the account"):
        present = read_present(account, table, config)
        findings = findings_now(present)
    show_status(run, present, findings)
