"""Keep a summary of each community of a growing knowledge graph, and write only the stale ones."""

from itertools import combinations

import numpy as np

import warmcut

rng = np.random.default_rng(0)
fields = "biology", "geology", "history", "law", "music", "physics"
topics = {f"{field}/{topic}": field for field in fields for topic in range(12)}
entities = {topic: [f"{topic}/{entity}" for entity in range(8)] for topic in topics}


def read(documents, about):
    """The pairs of entities that documents mention together: mostly one topic's, and one other."""
    pairs = []
    for topic in rng.choice(about, documents):
        near = [other for other in topics if topics[other] == topics[topic] or rng.random() < 0.02]
        mentioned = rng.choice(entities[topic], 4, replace=False).tolist()
        pairs += [
            *combinations(mentioned, 2),
            (mentioned[0], rng.choice(entities[rng.choice(near)])),
        ]
    return zip(*pairs, strict=True)


def summarise(members):
    """This is where a language model would be asked."""
    return f"{len(members)} entities, from {min(members)} to {max(members)}"


def catch_up():
    live.recluster()
    tree, written = live.hierarchy(), []
    for row in live.changed_clusters().to_pylist():
        if not row["size"]:
            del summaries[row["cluster"]]
        elif row["joined"] or row["left"]:
            summaries[row["cluster"]] = summarise(tree.members(row["cluster"]))
            written.append(row)
    print(f"Wrote {len(written)} of {len(summaries)} summaries for {tree.describe()}")
    return written


live, summaries = warmcut.LiveClustering(hierarchical=True), {}
live.add_edges(*read(1000, list(topics)))
catch_up()

topics["music/new"], entities["music/new"] = "music", [f"music/new/{i}" for i in range(8)]
entities["law/3"].append("law/3/new")
for day, about in enumerate([list(topics)[:-1], ["music/new"], ["law/3"]], 1):
    print(f"Day {day}:", end=" ")
    live.add_edges(*read(15, about))
    for row in catch_up():
        change = f"level {row['level']}, +{row['joined']} -{row['left']}"
        print(f"  {row['cluster']} ({change}): {summaries[row['cluster']]}")
