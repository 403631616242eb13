"""What a reservation of 0 does not stop."""

from throttlectl.account.model import Account
from throttlectl.aws.functions import Function
from throttlectl.aws.invokers import LATEST
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.common.errors import Failure, Refused
from throttlectl.common.text import span
from throttlectl.limits.functions.survey import EDGE_REGION

_EDGE_SERVICES = {"edgelambda", "replicator.lambda"}
_EDGE_VERSIONS_CHECKED = 3


def managed_instances(aws: Aws, name: str) -> Refused:
    return Refused(
        f"{name} was left running: it is on Managed Instances, which a reservation does not "
        "govern. This stops it (repeat it for each version in use):",
        aws.aws_cli_command(
            "lambda put-function-scaling-config",
            function_name=name,
            qualifier=f"{LATEST}.PUBLISHED",
            function_scaling_config="MinExecutionEnvironments=0,MaxExecutionEnvironments=0",
        ),
    )


def explain_what_keeps_running(
    account: Account, name: str, stop: Step | None, thorough: bool
) -> ChangeSet:
    """It adds no step. `stop` is None if the function is at 0 already."""
    aws, part = account.aws, ChangeSet("kill", name)

    def say(text: str) -> None:
        if stop:
            part.afterwards(text, step=stop)
        else:
            part.note(text)

    is_ = "is" if stop else "is already"
    described = account.function(name).outcome()
    if isinstance(described, Failure):
        say(
            f"{name} {is_} at 0, and running invocations finish. Its configuration could not be "
            "read: if it runs on Managed Instances or at the edge, 0 does not stop it."
        )
        return part
    function = described[0]
    if function.managed_instances:
        part.problems.append(managed_instances(aws, name))
        return part
    # CloudFront's events are like no queue's, so a large kill spares itself the calls for these.
    listed = [] if thorough else account.triggers().outcome()
    has_trigger = not isinstance(listed, Failure) and any(t.function == name for t in listed)
    at_edge = False if has_trigger else _runs_at_edge(account, function)
    where = {False: "", None: f" in {aws.region}", True: f" in {aws.region} only"}[at_edge]
    timeout = f", within {span(function.timeout_seconds)}" if function.timeout_seconds else ""
    say(f"{name} {is_} stopped{where}. Running invocations finish{timeout}.")
    if at_edge is None:
        say(
            f"Whether {name} runs on Lambda@Edge could not be checked. Replicas would keep running."
        )
    if at_edge:
        part.warn(
            f"{name} is a Lambda@Edge function. Its replicas keep running: to stop them, remove "
            "it from the CloudFront distribution."
        )
    if function.durable:
        part.warn(
            f"{name} is a durable function. Executions that have begun are not ended by 0, and "
            "may go on after a restore. List them with:",
            aws.aws_cli_command("lambda list-durable-executions-by-function", function_name=name),
        )
    return part


def _runs_at_edge(account: Account, function: Function) -> bool | None:
    """CloudFront leaves its mark on the policy of the version that it replicates.

    None if that cannot be told.
    """
    if account.aws.region != EDGE_REGION or not function.fits_edge:
        return False
    try:
        newest = account.versions(function.name).get()[:_EDGE_VERSIONS_CHECKED]
        policies = [account.invokers(function.name, version) for version in [LATEST, *newest]]
        return any(each.service in _EDGE_SERVICES for policy in policies for each in policy.get())
    except Failure:
        return None
