from hypothesis import settings

pytest_plugins = ["brokers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    text = "run only the tests that need Java, and those with a broker on Apache Kafka"
    parser.addoption("--servers", action="store_true", help=text)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        needs_servers = item.path.parent.name == "servers" or item.get_closest_marker("servers")
        if config.option.servers:
            return needs_servers or "broker" in item.fixturenames
        return not needs_servers

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
