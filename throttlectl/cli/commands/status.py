"""`status`."""

from throttlectl.cli.command import command
from throttlectl.cli.commands.config_option import ConfigOption
from throttlectl.cli.commands.table_option import TableOption
from throttlectl.cli.help import new_app
from throttlectl.cli.run import Run

app = new_app()


@command(app, "status", "reads", "status", "status --table rate-limits -o json")
def status(run: Run, table: TableOption = None, config: ConfigOption = None) -> None:
    """Show what is throttling now, who is using the pool, alarms, open changes, and what to run.

    With a counter table, given or configured, it also says whether handlers are shedding load.
    It exits 0 however bad things are, and 5 if some part could not be read.
    """
    from throttlectl.aws.alarms import list_alarms
    from throttlectl.cli.views.status_view import show_status
    from throttlectl.common.parallel import attempt, spawn
    from throttlectl.findings.shedders import read_shedders
    from throttlectl.limits.tenants.tables import check_table_option
    from throttlectl.watch.watcher import Watch, Watcher

    check_table_option(table)
    aws = run.aws
    with run.console.activity.progress("Reading the account"):
        reading_alarms = spawn(attempt, list_alarms, aws, firing=True)
        reading_shedders = spawn(read_shedders, aws, table, config)
        frame = Watcher(aws, Watch()).refresh()
        alarms, shedders = reading_alarms.result(), reading_shedders.result()
    show_status(run, frame, alarms, shedders)
