from hypothesis import strategies as st

DRILLS = [
    "kill worker",
    "kill billing plain",
    "kill piped",
    "concurrency set worker 5",
    "concurrency unset worker",
    "concurrency provision billing:live 3",
    "trigger pause worker",
    "trigger resume worker",
    "trigger set worker --max-concurrency 4",
    "trigger unset worker",
    ["kill worker", "restore worker --to 5"],
]

_names = st.sampled_from(["worker", "billing", "plain", "piped"])
commands = st.one_of(
    st.builds("kill {} --accept-loss".format, _names),
    st.just("kill worker billing plain"),
    st.builds("concurrency set {} {}".format, _names, st.sampled_from([0, 1, 5, 20, 850])),
    st.builds("concurrency unset {}".format, _names),
    st.builds("concurrency provision billing:live {}".format, st.sampled_from([0, 2, 10])),
    st.builds("restore {} --to {}".format, _names, st.sampled_from([2, 15])),
    st.sampled_from(["trigger pause worker", "trigger resume worker", "trigger unset worker"]),
    st.builds("trigger set worker --max-concurrency {}".format, st.sampled_from([2, 20, 50])),
)


def build(sandbox):
    build = sandbox.build
    build.function("plain")
    build.function("worker", 20)
    build.alias("worker", "live")
    build.trigger("worker", build.queue("jobs"), max_concurrency=20)
    build.trigger("worker:live", build.queue("retired"), enabled=False)
    build.function("billing", 50)
    build.alias("billing", "live")
    build.provision("billing", "live", 10)
    build.function("piped")
    build.pipe("feed", build.queue("fed"), "piped")


def snapshot(sandbox):
    client = sandbox.client("lambda")
    state = {}
    for name in [function["FunctionName"] for function in client.list_functions()["Functions"]]:
        reply = client.get_function_concurrency(FunctionName=name)
        state[name] = reply.get("ReservedConcurrentExecutions")
        reply = client.list_provisioned_concurrency_configs(FunctionName=name)
        for config in reply["ProvisionedConcurrencyConfigs"]:
            alias = config["FunctionArn"].partition(":function:")[2]
            state[alias] = config["RequestedProvisionedConcurrentExecutions"]
    for mapping in client.list_event_source_mappings()["EventSourceMappings"]:
        source = mapping["EventSourceArn"].split(":")[5]
        state[source] = mapping["State"], mapping.get("ScalingConfig", {}).get("MaximumConcurrency")
    for pipe in sandbox.client("pipes").list_pipes()["Pipes"]:
        state[pipe["Name"]] = pipe["CurrentState"]
    return state
