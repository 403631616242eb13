"""Which limit turns a request away: the findings along one request's path.

starting.py and subjects.py find the path that a question is about, and methods.py its methods.
answer.py reads what lies on the path, through the account model. Each limit on it is then judged
as a `Layer` (layer.py), in the order that a request meets them:

    front_layers.py      WAF, and a Lambda authorizer
    key_layers.py        the API key, and its quota
    throttle_layers.py   the plan's, the method's and the account's token buckets (buckets.py)
    function_layers.py   the function's cap, and the pool (backend.py checks them against the API)
    handler_layers.py    the load shedder, and a tenant's counters

floods.py asks who fills a throttle, and unexplained.py keeps errors from passing for health.
origins.py names the open change behind a limit, and verdict.py picks one cause from the layers.
The commands that relieve a limit come from findings/remedies/.
"""
