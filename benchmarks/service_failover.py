"""Kills or freezes each of three brokers, and then the leader of two replicas.

For a broker, the time runs from the cluster's own failover to the first epoch that holds edges sent
after it, to every partition. A start is timed from the start of the process, with the broker
already away. For a leader, it runs from the signal to the label of a node that is sent after it.
"""

import argparse
import json
import signal
import time
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

import numpy as np
from common import header, row
from service_common import bench, edge_table, wait_until

from warmcut.demo.local_broker import end_process
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import EdgeProducer
from warmcut.streaming.service.kafka.reader import Reader

from servers import free_port  # isort: skip

FAULTS = {"kill": "start", "freeze": "thaw"}


def status(port):
    time.sleep(0.05)
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/status") as answer:
            return json.load(answer)
    except OSError:
        return {}


def seconds_to_an_epoch(run, port):
    def has_it_all():
        run.log()
        epochs = status(port).get("epochs")
        return epochs and epochs[-1]["edge_offsets"] == ends

    began = time.perf_counter()
    with Broker(run.broker.settings) as broker:
        producer = EdgeProducer(broker, run.topics.edges)
        producer.send(edge_table(*np.random.default_rng(0).integers(300, size=(2, 1000))))
    ends = {str(partition): end for partition, end in producer.ends.items()}
    wait_until(has_it_all)
    return time.perf_counter() - began


def brokers():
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


def seconds_to_a_label(run, process, number):
    reader, node = Reader(run.broker), f"new{time.time_ns()}"
    reader.seek(run.topics.labels, run.broker.extent(run.topics.labels).end)
    began = time.perf_counter()
    process.send_signal(number)
    time.sleep(0.2)  # or else a leader that is told to stop might still label it
    run.producer.send(edge_table([node], ["0"]))
    wait_until(lambda: any(r.key == node.encode() for p in reader.poll().values() for r in p))
    return time.perf_counter() - began


def leaders(nodes, trials):
    def start(port):
        flags = "--standby", "--http-port", port, "--state", run.folder / str(port)
        processes[port] = run.serve(*flags)
        stack.callback(end_process, processes[port])
        stack.callback(processes[port].send_signal, signal.SIGCONT)

    def is_at_rest():
        run.log()
        return all((now := status(port)).get("ready") and now["epoch"] == epoch for port in ports)

    header("Nodes", "The leader gets", "Trials", "Labels resume: median (s)", "Longest")
    with bench() as run, ExitStack() as stack:
        ports, processes = [free_port(), free_port()], {}
        source, target = np.random.default_rng(0).integers(nodes, size=(2, 10 * nodes))
        target[::2] += source[::2] % 50 - target[::2] % 50
        run.producer.send(edge_table(source, target))
        start(ports[0])
        epoch = run.last_epoch()[0]["epoch"]
        start(ports[1])
        for number in signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM:
            seconds = []
            for _ in range(trials):
                wait_until(is_at_rest)
                (leader,) = (port for port in ports if status(port)["role"] == "leader")
                (run.process,) = (processes[port] for port in ports if port != leader)  # it stays
                seconds.append(seconds_to_a_label(run, processes[leader], number))
                epoch = run.last_epoch()[0]["epoch"]
                if number == signal.SIGSTOP:
                    processes[leader].send_signal(signal.SIGCONT)
                else:
                    processes[leader].wait()
                    start(leader)
            row(f"{nodes:,}", number.name, trials, np.median(seconds), max(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["brokers", "leaders"])
    parser.add_argument("--nodes", type=int, default=100_000, help="of the replicas' graph")
    parser.add_argument("--trials", type=int, default=3, help="for each signal to a leader")
    options = parser.parse_args()
    if options.only != "leaders":
        brokers()
    if options.only != "brokers":
        leaders(options.nodes, options.trials)
