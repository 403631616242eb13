"""Thin, typed adapters: the only code that calls AWS.

An adapter, such as `functions`, `apis` or `metrics`, covers one kind of resource. It declares the
operations that it uses, takes an `Aws` as its first argument, and returns small dataclasses.
Whatever a reply holds that could be secret is dropped in the adapter.

The other files are the machinery under the adapters:

- `session` holds `Aws`, which makes the clients for one region.
- `calls` sends each call, with its retries. `pacing` keeps calls within AWS's rate limits,
  `errors` rewords a failure, and `outages` ends a sweep that has lost AWS.
- `operations` is the register of declared operations, from which `policy` builds the IAM policy.
- `credentials` signs in and renews, with the help of `providers`, `credential_cache`,
  `credential_process` and `sign_in_errors`. `terminal` is what signing in needs from the screen.
- `connections` and `models` shorten the time to the first call.
"""
