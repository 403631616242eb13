"""What is known about one account and region. Each fact is read once, when it is first wanted.

Every command reads AWS through an `Account` (model.py). Asking it for something returns a `Fact`
(fact.py) at once and starts the read; asking again returns the same fact. A fact holds either the
answer or the `Failure` that hid it, so "unknown" cannot pass for "none".

    account = Account(aws)
    pool, apis = account.pool(), account.gateway.apis()  # both reads start here
    pool.get()                                           # the answer, or raises the Failure
    apis.outcome()                                       # the answer, or returns the Failure

fleet.py reads many functions' reservations, at a pace that leaves room for someone's kill. The
other modules work out what follows from the facts, such as a queue's backlog.
"""
