"""Kills or freezes each of three brokers, and times the service from the cluster's own failover.

The time ends with the first epoch that holds edges sent, to every partition, after the failover.
A start is timed from the start of the process, with the broker already away.
"""

import json
import time
from urllib.request import ProxyHandler, build_opener

import numpy as np
from common import header, row
from service_common import bench, edge_table, wait_until

from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import EdgeProducer

from servers import free_port  # isort: skip

FAULTS = {"kill": "start", "freeze": "thaw"}


def seconds_to_an_epoch(run, port):
    def has_it_all():
        run.log()
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/status") as answer:
                epochs = json.load(answer)["epochs"]
        except OSError:
            return False
        time.sleep(0.05)
        return epochs and epochs[-1]["edge_offsets"] == ends

    began = time.perf_counter()
    with Broker(run.broker.settings) as broker:
        producer = EdgeProducer(broker, run.topics.edges)
        producer.send(edge_table(*np.random.default_rng(0).integers(300, size=(2, 1000))))
    ends = {str(partition): end for partition, end in producer.ends.items()}
    wait_until(has_it_all)
    return time.perf_counter() - began


if __name__ == "__main__":
    header("Fault", "Trials", "Epochs resume: median (s)", "Longest", "A start: median", "Longest")
    with bench(partitions=3, brokers=3) as run:
        flags = "--interval", 0.2, "--http-port", (port := free_port())
        run.serve(*flags)
        for fault, repair in FAULTS.items():
            resumed, started = [], []
            for broker in run.cluster.brokers * 2:
                seconds_to_an_epoch(run, port)
                getattr(broker, fault)()
                run.cluster.settle()
                resumed.append(seconds_to_an_epoch(run, port))
                run.stop()
                run.serve(*flags)
                started.append(seconds_to_an_epoch(run, port))
                getattr(broker, repair)()
                run.cluster.settle()
                run.cluster.prefer_leaders()
            figures = [pick(times) for times in (resumed, started) for pick in (np.median, max)]
            row(fault, len(resumed), *figures)
