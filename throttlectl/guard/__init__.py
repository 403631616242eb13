"""What handlers import: tenant limits and load shedding.

A `Limiter` (in `limiter`) counts each tenant's requests, by one of the algorithms in `counters`. A
`Shedder` (in `shedder`) refuses requests while a dependency is slow. It shares latencies with the
other environments through `fleet`, and `control` turns them into how much to shed. Both reach
DynamoDB through `table`, and speak to clients and CloudWatch through `reporting`. `rows` defines
the stored items, which the command line reads and writes too.

This package needs only the standard library and boto3, and imports boto3 only to make a client.
"""

from .limiter import Algorithm, Decision, Limiter
from .rows import Priority
from .shedder import Admission, Shedder
from .table import connect

__all__ = ["Admission", "Algorithm", "Decision", "Limiter", "Priority", "Shedder", "connect"]
