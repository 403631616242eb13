"""A stand-in for AWS on loopback, for rehearsals, tests and benchmarks.

A request comes in through `listener` (with `tls`), and `wire` turns it into a `call.Call`. `server`
puts the call past `faults` and `iam`, and then has it answered: by a mend in `services/` where moto
lacks the operation or gets it wrong, and otherwise by moto, through `emulator`. `region` holds the
mends' state, and shows how to write one.

`builder`, `api_builder` and `plan_builder` create resources, and `profiles` writes AWS profiles.
`traffic` and `gateway` turn demand and the limits in force into metrics and logs. The `incident*`
files use all of these to make the account that `throttlectl sandbox` opens.

The sandbox works out AWS's rules for itself, in `bucket` and `quota_calendar`. If it borrowed the
product's arithmetic, it could never show that arithmetic to be wrong.
"""
