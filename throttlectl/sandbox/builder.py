"""Terse set-up for tests, benchmarks and the sample incident. Nothing here goes over HTTP."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any
from uuid import uuid4

from throttlectl.sandbox.call import ACCOUNT, DEFAULT_REGION, Json, arn
from throttlectl.sandbox.region import Region
from throttlectl.sandbox.services.functions import Lambda
from throttlectl.sandbox.services.metrics import Metrics, Sample, minute_of
from throttlectl.sandbox.services.queues import Backlogs
from throttlectl.sandbox.services.stacks import Stacks


class Builder:
    def __init__(self, region: Callable[[str], AbstractContextManager[Region]]) -> None:
        self._region = region

    def function(
        self,
        name: str,
        reserved: int | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        dead_letter: str | None = None,
        environment: Mapping[str, str] | None = None,
        vpc: bool = False,
        managed: bool = False,
        durable: bool = False,
        region: str = DEFAULT_REGION,
    ) -> str:
        """Create a function and return its ARN. `dead_letter` names a queue, made if need be."""
        config: Json = {
            "Runtime": "python3.12",
            "Handler": "app.handler",
            "Role": f"arn:aws:iam::{ACCOUNT}:role/lambda",
            "Tags": dict(tags or {}),
        }
        if dead_letter:
            config["DeadLetterConfig"] = {"TargetArn": self.queue(dead_letter, region=region)}
        if environment:
            config["Environment"] = {"Variables": dict(environment)}
        if vpc:
            config["VpcConfig"] = {"SubnetIds": ["subnet-0a1b"], "SecurityGroupIds": ["sg-0a1b"]}
        if managed:
            provider = {"CapacityProviderArn": arn("lambda", region, "capacity-provider:main")}
            config["CapacityProviderConfig"] = {
                "LambdaManagedInstancesCapacityProviderConfig": provider
            }
        if durable:
            config["DurableConfig"] = {"ExecutionTimeout": 3600, "RetentionPeriodInDays": 14}
        created = self._lambda(region, "CreateFunction", name, **config)
        if reserved is not None:
            self._lambda(
                region, "PutFunctionConcurrency", name, ReservedConcurrentExecutions=reserved
            )
        return str(created["FunctionArn"])

    def functions(self, count: int, prefix: str = "fn-", **options: Any) -> list[str]:
        """Create `fn-00000` onwards, each with `function`'s options, and return their names."""
        names = [f"{prefix}{index:05}" for index in range(count)]
        for name in names:
            self.function(name, **options)
        return names

    def alias(self, function: str, name: str, *, region: str = DEFAULT_REGION) -> str:
        """Publish a version, point a new alias at it, and return the alias's ARN."""
        version = self._lambda(region, "PublishVersion", function)["Version"]
        alias = self._lambda(region, "CreateAlias", function, Name=name, FunctionVersion=version)
        return str(alias["AliasArn"])

    def provision(
        self, function: str, qualifier: str, n: int, *, region: str = DEFAULT_REGION
    ) -> None:
        self._lambda(
            region,
            "PutProvisionedConcurrencyConfig",
            function,
            Qualifier=qualifier,
            ProvisionedConcurrentExecutions=n,
        )

    def queue(
        self,
        name: str,
        backlog: int = 0,
        *,
        retention: int | None = None,
        oldest_seconds: int | None = None,
        region: str = DEFAULT_REGION,
    ) -> str:
        """Create a queue and return its ARN. The backlog is a count, not real messages."""
        attributes = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        if retention:
            attributes["MessageRetentionPeriod"] = str(retention)
        if oldest_seconds is not None:
            age = "ApproximateAgeOfOldestMessage"
            self.metric("AWS/SQS", age, {"QueueName": name}, [oldest_seconds], region=region)
        with self._region(region) as held:
            held.call("sqs", "CreateQueue", QueueName=name, Attributes=attributes)
            if backlog:
                held.state(Backlogs)[name] = backlog
            return held.arn("sqs", name)

    def pipe(
        self,
        name: str,
        source_arn: str,
        target: str,
        *,
        enrichment: str | None = None,
        running: bool = True,
        region: str = DEFAULT_REGION,
    ) -> None:
        """Feed a function, or `function:alias`, from a source through an EventBridge Pipe."""
        functions = {"Target": target, "Enrichment": enrichment}
        arns = {key: arn("lambda", region, f"function:{f}") for key, f in functions.items() if f}
        state = "RUNNING" if running else "STOPPED"
        with self._region(region) as held:
            held.call(
                "pipes", "CreatePipe", Name=name, Source=source_arn, DesiredState=state, **arns
            )

    def stream(self, name: str, retention_hours: int = 24, *, region: str = DEFAULT_REGION) -> str:
        with self._region(region) as held:
            held.call("kinesis", "CreateStream", StreamName=name, ShardCount=1)
            if retention_hours != 24:
                held.call(
                    "kinesis",
                    "IncreaseStreamRetentionPeriod",
                    StreamName=name,
                    RetentionPeriodHours=retention_hours,
                )
            return held.arn("kinesis", f"stream/{name}")

    def trigger(
        self,
        function: str,
        source_arn: str | None = None,
        *,
        enabled: bool = True,
        max_concurrency: int | None = None,
        region: str = DEFAULT_REGION,
    ) -> str:
        """Map a source (default: a new queue) to `function` or `function:alias`; give the UUID."""
        scaling = {} if max_concurrency is None else {"MaximumConcurrency": max_concurrency}
        mapping = self._lambda(
            region,
            "CreateEventSourceMapping",
            function,
            EventSourceArn=source_arn or self.queue(f"queue-{uuid4().hex[:8]}", region=region),
            Enabled=enabled,
            ScalingConfig=scaling,
        )
        return str(mapping["UUID"])

    def caller(
        self,
        function: str,
        principal: str,
        *,
        qualifier: str | None = None,
        source_arn: str | None = None,
        region: str = DEFAULT_REGION,
    ) -> None:
        """Let a principal, such as `s3.amazonaws.com`, invoke the function."""
        self._lambda(
            region,
            "AddPermission",
            function,
            Qualifier=qualifier,
            StatementId=uuid4().hex,
            Action="lambda:InvokeFunction",
            Principal=principal,
            SourceArn=source_arn,
        )

    def destination(
        self, function: str, arn: str, *, qualifier: str | None = None, region: str = DEFAULT_REGION
    ) -> None:
        """Send failed asynchronous events to `arn`."""
        self._lambda(
            region,
            "PutFunctionEventInvokeConfig",
            function,
            Qualifier=qualifier,
            DestinationConfig={"OnFailure": {"Destination": arn}},
        )

    def stack(
        self,
        name: str,
        functions: Iterable[str],
        *,
        nested: Iterable[str] = (),
        region: str = DEFAULT_REGION,
    ) -> str:
        """Group existing functions, and `nested` stacks by name, as a stack; return its id."""
        with self._region(region) as held:
            stacks = held.state(Stacks)
            members = [held.state(Lambda).find(function, held)[0] for function in functions]
            for member in members:
                member.tags["aws:cloudformation:stack-name"] = name
            resources = [("AWS::Lambda::Function", member.name) for member in members]
            resources += [("AWS::CloudFormation::Stack", stacks.find(each).id) for each in nested]
            return stacks.add(name, resources, held).id

    def metric(
        self,
        namespace: str,
        name: str,
        dimensions: Mapping[str, str],
        values: Sequence[float | Sample | None],
        *,
        ending_minutes_ago: int = 0,
        listed: bool = True,
        region: str = DEFAULT_REGION,
    ) -> None:
        """Set one value a minute, oldest first, ending in the current minute. None is no point.

        With `listed=False` ListMetrics leaves the metric out, as it does a new one, until it is
        set again (no values will do).
        """
        with self._region(region) as held:
            series = held.state(Metrics).series(namespace, name, dimensions)
            series.listed = listed
            last = minute_of(held.now()) - 60 * ending_minutes_ago
            for age, value in enumerate(reversed(values)):
                series.set(last - 60 * age, value)

    def _lambda(self, region: str, operation: str, function: str, /, **params: Any) -> Json:
        given = {name: value for name, value in params.items() if value is not None}
        with self._region(region) as held:
            return held.call("lambda", operation, FunctionName=function, **given)
