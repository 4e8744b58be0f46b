"""Streams through `produce`, the broker and `serve`: agreement, read from the labels topic."""

from common import arguments, header, row
from service_common import bench
from sklearn.metrics import adjusted_rand_score

STAGES = 10


def stream(data, name, k):
    edges, truth = data.edges(name), data.truth(name)
    size = -(-len(edges) // STAGES)
    with bench() as run:
        run.serve("--interval", 0.2, *(["-k", k] if k else []))
        for first in range(0, len(edges), size):
            run.producer.send(edges.slice(first, size))
            epoch, labels = run.last_epoch()
    pairs = [(truth[label.node], label.cluster) for label in labels.values()]
    agreement = adjusted_rand_score(*zip(*pairs, strict=True))
    row(name, k or "chosen", len(edges), epoch["epoch"], epoch["k"], agreement)


if __name__ == "__main__":
    data = arguments(__doc__).parse_args().data
    header("Stream", "k", "Rows", "Epochs", "Clusters", "ARI")
    for name in "gc-snowball-50000", "primary-school":
        for k in len(set(data.truth(name).values())), None:
            stream(data, name, k)
