"""What handlers import: tenant limits and load shedding.

A `Limiter` (in `limiter`) counts each tenant's requests, by one of the algorithms in `counters`,
and gives a `decision`. It spares the table through `refusals`, and stops waiting in an `outage`.

A `Shedder` (in `shedder`) refuses requests while a dependency is slow. It times calls with
`measuring` and shares them with the other environments through `fleet`. `latency` makes one figure
of them, and `control` turns that into how much to shed.

Both reach DynamoDB through `table`, and speak to clients and CloudWatch through `reporting`. `rows`
defines the stored items, which the command line reads and writes too.

This package needs only the standard library and boto3, and imports boto3 only to make a client.
"""

from .decision import Decision
from .limiter import Algorithm, Limiter
from .rows import Priority
from .shedder import Admission, Shedder
from .table import connect

__all__ = ["Admission", "Algorithm", "Decision", "Limiter", "Priority", "Shedder", "connect"]
