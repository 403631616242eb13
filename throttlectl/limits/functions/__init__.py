"""A function's reserved and provisioned concurrency, and the plans for a kill and a restore."""
