"""Cluster papers by their words and citations together, and place a new one by its words."""

import networkx as nx
import numpy as np

import warmcut

rng = np.random.default_rng(0)
citations = nx.planted_partition_graph(3, 300, p_in=0.009, p_out=0.003, seed=0)
topics = rng.dirichlet(np.full(500, 2.0), size=3)
for paper, fields in citations.nodes(data=True):
    fields["words"] = rng.multinomial(25, topics[paper // 300])


def accuracy(result):
    """The share of the papers that are in the largest cluster of their topic."""
    by_topic = np.array([result[paper] for paper in range(900)]).reshape(3, 300)
    return np.mean([np.bincount(labels + 1).max() / 300 for labels in by_topic])


print(f"By citations alone: {accuracy(warmcut.cluster(citations, 3)):.0%} right")
both = warmcut.cluster(citations, 3, attributes="words")
print(f"With words: {accuracy(both):.0%} right, and they count for {both.trust.attributes:.0%}")

live = warmcut.LiveClustering.from_graph(citations, 3, attributes="words")
live.set_attributes({"preprint": rng.multinomial(100, topics[2])})
print("A preprint on the last topic, which cites nothing yet, joins", *live.labels(["preprint"]))
print("Its nearest papers:", [paper for paper, _ in live.similar("preprint", 5)])
