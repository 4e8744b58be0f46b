"""One contract for every database."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from synthetic import blocks

import warmcut
from warmcut import InputError, LiveClustering
from warmcut.core.base import memory
from warmcut.databases.database import DatabaseError

pytest_plugins = ["database_hosts"]

CLIQUES = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def weights(graph):
    source, target, weight = graph.pairs()
    ends = zip(graph.ids.take(source), graph.ids.take(target), weight.tolist(), strict=True)
    return {tuple(sorted([a[1], b[1]])): weight for a, b, weight in ends}


def test_the_labels_are_those_of_the_same_edges_in_a_table(host):
    source, target, _ = blocks(120, 4, degree=12)
    host.people(np.random.default_rng(0).permutation(120).tolist())
    host.knows(zip(source, target, strict=True))
    table = {"source": source, "target": target}
    expected = warmcut.cluster(table, 4, source_type="Person", target_type="Person", seed=3)
    assert host.project().stream(4, seed=3).to_dict() == expected.to_dict()


def test_parallel_and_reciprocal_edges_add_up_and_a_null_weight_is_one(host):
    host.people(range(4))
    host.knows([(0, 1), (0, 1), (1, 0), (2, 2)])
    host.knows([(0, 1), (1, 2)], weight=0.25)
    host.knows([(2, 3)], weight=0)
    assert weights(host.project().read()) == {(0, 1): 3.25, (1, 2): 0.25}
    last = 0.25
    if hasattr(host, "driver"):  # Neo4j reuses the ids of earlier tests
        by_id = "MATCH ({id: 0})-[r]-({id: 1}) RETURN coalesce(r.weight, 1) ORDER BY id(r)"
        (last,) = host.run(by_id)[-1]
    assert weights(host.project(repeats="last").read()) == {(0, 1): last, (1, 2): 0.25}
    assert weights(host.project(weight=None).read()) == {(0, 1): 4, (1, 2): 1, (2, 3): 1}
    assert host.project().stream().to_dict()["Person", 3] == -1


def test_another_property_can_be_the_weight(host):
    host.two_cliques().run("MATCH (:Person {id: 4})-[r]->(:Person {id: 5}) SET r.since = 7")
    assert host.project(weight="since").read().total_weight == 27
    with pytest.raises(InputError, match="'wieght'"):
        host.project(weight="wieght").read()


@pytest.mark.parametrize("weight", ["-2", "1e308 * 10.0"])
def test_a_bad_weight_names_its_edge(host, weight):
    host.two_cliques().knows([(3, 10)], weight)
    with pytest.raises(InputError, match=r"^edge \(Person:3, Person:10\) has the weight"):
        host.project().write()


def test_write_stores_only_what_differs_and_clears_stale_labels(host):
    projection = host.two_cliques().project()
    report = projection.write("community")
    assert (report.nodes, report.edges, report.k, report.written) == (11, 21, 2, 10)
    assert host.groups("community") == CLIQUES
    assert host.stored("community")[10] is None
    assert projection.write("community").written == 0
    host.run("MATCH (:Person)-[r:Knows]->(:Person {id: 9}) DELETE r")
    assert projection.write("community").written == 1
    assert host.stored("community")[9] is None


def fill_with_blurred_blocks(host, seed=0):
    """So blurred that no two fresh runs on slightly different graphs agree."""
    source, target, _ = blocks(400, 8, degree=5, mixing=0.5, seed=seed)
    host.people(range(400))
    host.knows(zip(source, target, strict=True))
    return host.project()


@pytest.mark.parametrize("options", [{}, {"k": 6}, {"resolution": 2}])
def test_write_and_attach_agree_and_start_from_the_property(host, options):
    projection = fill_with_blurred_blocks(host)
    projection.write(**options)
    first = host.stored()
    projection.attach("attached", **options)
    assert host.stored("attached") == first

    host.run("MATCH (p:Person) SET p.cluster = 1000 - 7 * p.cluster")
    before = host.stored()
    assert projection.write(**options | {"seed": 1}).written == 0
    attached = projection.attach(**options | {"seed": 2})
    assert host.stored() == before
    for leaf, update in (400, lambda: projection.write(**options)), (401, attached.sync):
        host.people([leaf])
        host.knows([(leaf, 6)])
        assert update().written <= 3
        assert host.stored()[leaf] == host.stored()[6]

    host.run("MATCH (p:Person) WHERE p.id >= 400 DETACH DELETE p")
    projection.attach(fresh=True, **options)
    assert host.stored() == first
    host.run("MATCH (p:Person) SET p.cluster = p.cluster + 1")
    projection.write(fresh=True, **options)
    assert host.stored() == first


def test_a_method_that_takes_no_start_keeps_the_ids(host):
    projection = host.two_cliques().project()
    projection.write()
    host.run("MATCH (p:Person) SET p.cluster = 70 - p.cluster")
    assert projection.write(k=2, method="exact").written == 0
    projection.write(k=3, method="exact")
    assert set(host.stored().values()) > {None, 69, 70}
    with pytest.raises(InputError, match="is for a single run"):
        projection.attach(k=2, method="exact")


def test_labels_that_are_no_good_are_not_kept(host):
    projection = host.two_cliques().project()
    projection.write()
    for label in "p.id", "3", "-5", "9223372036854775807 - p.id % 2":
        for run in projection.write, projection.attach:
            host.run(f"MATCH (p:Person) SET p.cluster = {label}")
            run()
            assert host.groups() == CLIQUES


def rings_in_blocks(host):
    """Four blocks of six cliques of five."""
    cliques = [
        pair for first in range(0, 120, 5) for pair in combinations(range(first, first + 5), 2)
    ]
    blocks = [(a, b) for a, b in combinations(range(0, 120, 5), 2) if a // 30 == b // 30]
    host.people(range(121))
    host.knows(
        [*cliques, *((a + b % 4, b + a % 4) for a, b in blocks), (4, 34), (39, 64), (69, 94)]
    )
    return host.project()


@pytest.mark.parametrize("cap", [None, 3])
def test_a_hierarchy_is_written_as_paths_that_stay_put(host, cap):
    projection, options = rings_in_blocks(host), {"hierarchical": True, "max_cluster_size": cap}
    tree = projection.stream(**options)
    assert [level.k for level in tree.levels[:2]] == [4, 24]
    report = projection.write("path", **options)
    assert (report.written, report.k) == (120, tree.leaves.k)
    paths = host.stored("path")
    assert paths == {node: tree.path(("Person", node)) or None for node in range(121)}
    projection.attach("attached", **options)
    assert host.stored("attached") == paths

    assert projection.write("path", **options | {"seed": 1}).written == 0
    attached = projection.attach("path", **options | {"seed": 2})
    assert host.stored("path") == paths
    for leaf, update in (121, attached.sync), (122, lambda: projection.write("path", **options)):
        host.people([leaf])
        host.knows([(leaf, 7 * (leaf - 120))])
        assert 1 <= update().written <= (2 if cap else 1)
        assert host.stored("path")[leaf][:2] == paths[7 * (leaf - 120)][:2]

    with pytest.raises(InputError, match="choose another"):
        projection.write("path")
    projection.write("flat")
    with pytest.raises(InputError, match="choose another"):
        projection.write("flat", **options)


def test_paths_that_are_no_tree_or_far_from_the_graph_are_mended(host):
    projection = rings_in_blocks(host)
    projection.write("path", hierarchical=True)
    paths = host.stored("path")
    for node, path in {7: [paths[99][0], paths[7][1]], 8: [5], 9: [1, 2, 3], 120: [0, 4]}.items():
        host.run(f"MATCH (p:Person {{id: {node}}}) SET p.path = {path}")
    assert projection.write("path", hierarchical=True).written == 4
    assert host.stored("path") == paths

    host.run("MATCH (p:Person) WHERE p.id < 30 SET p.path = $path", path=paths[0])
    assert projection.write("path", hierarchical=True).written == 25
    found = host.stored("path")
    assert len({found[node][1] for node in range(30)}) == 6
    assert all(found[node] == paths[node] for node in range(30, 121))


@pytest.mark.parametrize("cap", [None, 8])
def test_a_new_ring_of_old_nodes_gets_a_leaf(lady, cap):
    """It shortens the whole code by far less than 2%."""
    source, target, _ = blocks(3000, 100, degree=10, mixing=0.05)
    ring, options = range(12), {"hierarchical": True, "max_cluster_size": cap}
    is_kept = np.minimum(source, target) >= len(ring)
    lady.people(range(3000))
    lady.knows(zip(source[is_kept], target[is_kept], strict=True))
    lady.knows([(node, node + 100) for node in ring])
    lady.project().write("path", **options)
    lady.knows(combinations(ring, 2))
    assert lady.project().write("path", **options).written < 2 * len(ring)
    found = {node: path and path[-2 if cap else -1] for node, path in lady.stored("path").items()}
    assert [node for node in range(3000) if found[node] == found[0]] == list(ring)


def test_attributes_come_from_a_property(host, tmp_path):
    source, target, _ = blocks(200, 2, degree=6, mixing=1)
    vectors = np.random.default_rng(0).normal(size=(201, 3)) + 6 * (np.arange(201) % 2)[:, None]
    host.people(range(202))
    host.knows(zip(source, target, strict=True))
    host.add_properties(vector="DOUBLE[]", age="INT64")
    rows = [{"id": node, "v": row.tolist()} for node, row in enumerate(vectors)]
    host.run(
        "UNWIND $rows AS row MATCH (p:Person) WHERE p.id = row.id "
        "SET p.vector = row.v, p.age = 20 + 40 * (p.id % 2) + p.id % 3",
        rows=rows,
    )
    projection, halves = host.project(), [list(range(0, 201, 2)), list(range(1, 201, 2))]
    for attributes in "vector", ["age", "vector"]:
        assert projection.write(k=2, attributes=attributes, fresh=True).without_edges == 1
        assert host.groups() == halves
    assert projection.write(k=2, attributes="vector").written == 0

    before = host.stored()
    projection.attach(k=2, attributes="vector").save(tmp_path / "state")
    attached = projection.resume(tmp_path / "state")
    assert (attached.sync().epoch, host.stored()) == (1, before)
    host.run("MATCH (p:Person {id: 201}) SET p.vector = [6.5, 6.0, 5.5]")
    host.run("MATCH (p:Person {id: 200}) SET p.vector = NULL")
    assert attached.sync().written == 2
    assert host.stored() == before | {200: None, 201: before[1]}
    host.run("MATCH (p:Person) WHERE p.id <> 200 SET p.vector = [9.0 * (p.id % 2), 0.01 * p.id]")
    assert attached.sync().written == 0  # a new embedding, of another width
    host.run("MATCH (p:Person {id: 201}) SET p.vector = [0.0, 1.0]")
    assert (attached.sync().written, host.stored()[201]) == (1, before[0])

    host.run("MATCH (p:Person {id: 3}) SET p.vector = [1.5], p.name = 'Ada'")
    for name, cause in {"vector": "'Person', 3", "vectr": "no node has", "name": "numbers"}.items():
        with pytest.raises(InputError, match=cause):
            projection.write(k=2, attributes=name)
    with pytest.raises(InputError, match="would replace the attribute"):
        projection.write("age", attributes="age")


def test_stats_and_estimate(host, monkeypatch):
    projection = host.two_cliques().project()
    stats, estimate = projection.stats(2), projection.estimate()
    assert stats.modularity == pytest.approx(20 / 21 - 1 / 2)
    assert (stats.smallest, stats.largest, stats.without_edges, stats.written) == (5, 5, 1, 0)
    assert (estimate.nodes, estimate.relationships, estimate.fits) == (11, 21, True)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10)
    with pytest.raises(warmcut.TooLargeError, match="11 nodes and 21 edges"):
        projection.read()


def test_any_method_can_be_written(host):
    projection = host.two_cliques().project()
    projection.run(lambda graph: warmcut.cluster(graph, 2, method="exact"), "cluster")
    assert host.groups() == CLIQUES
    with pytest.raises(InputError, match="the graph that it is given"):
        projection.run(lambda graph: warmcut.cluster([(0, 1)]), "cluster")


def test_an_attachment_takes_min_cluster_size(host):
    host.two_cliques().project().attach(min_cluster_size=6)
    assert host.groups() == [CLIQUES[0] + CLIQUES[1]]


def test_hubs_can_be_left_out(host):
    host.two_cliques().knows([(10, other) for other in range(10)])
    for options in {"max_degree": 8}, {"ignore_nodes": ["Person:10"]}:
        host.project(**options).attach()
        assert host.groups() == CLIQUES


@pytest.mark.parametrize(("property", "cause"), [("id", "key"), ("name", "choose another")])
def test_labels_replace_neither_the_key_nor_other_data(host, property, cause):
    host.two_cliques().run("MATCH (p:Person {id: 2}) SET p.name = '17'")
    before = host.stored(property)
    with pytest.raises(InputError, match=cause):
        host.project().write(property)
    assert host.stored(property) == before


def test_a_mistyped_relationship_is_refused(host):
    with pytest.raises(InputError, match=r"'Knwos', only .*'Knows'"):
        host.two_cliques().project("Knwos").attach()


def test_create_and_delete_lead_to_the_right_labels(host):
    attached = host.two_cliques().project().attach()
    before = host.stored()
    assert host.groups() == CLIQUES

    host.run("MATCH (p:Person {id: 7}) CREATE (:Person {id: 11})-[:Knows]->(p)")
    report = attached.sync()
    assert (report.added, report.removed, report.reweighted, report.written) == (1, 0, 0, 1)
    assert host.stored() == before | {11: before[7]}

    host.run("MATCH (:Person {id: 11})-[r:Knows]->() DELETE r")
    assert attached.sync().written == 1
    assert host.stored() == before | {11: None}
    assert attached.live.clustering().to_dict()["Person", 11] == -1

    host.run("MATCH (:Person {id: 0})-[r:Knows]->() DELETE r")
    host.knows([(0, 6), (0, 7)])
    report = attached.sync()
    assert (report.added, report.removed, report.written) == (2, 4, 1)
    assert host.stored() == before | {0: before[7], 11: None}

    idle = attached.sync()
    assert (idle.epoch, idle.written, idle.events) == (report.epoch, 0, [])


def test_a_new_weight_moves_a_node(host):
    host.two_cliques().knows([(10, 0), (10, 1), (10, 9)])
    attached = host.project().attach()
    assert host.stored()[10] == host.stored()[0]
    host.run("MATCH (:Person {id: 10})-[r:Knows]->(:Person {id: 9}) SET r.weight = 4")
    assert attached.sync().reweighted == 1
    assert host.stored()[10] == host.stored()[9]


def test_a_new_community_is_born(host):
    attached = host.two_cliques().project().attach()
    host.people(range(20, 25))
    host.knows([*combinations(range(20, 25), 2), (20, 0)])
    report = attached.sync()
    assert host.groups() == [*CLIQUES, list(range(20, 25))]
    assert ([event["type"] for event in report.events], report.written) == (["birth"], 5)


def test_a_recreated_node_gets_its_label_back(host):
    attached = host.two_cliques().project().attach()
    before = host.stored()
    host.run("MATCH (p:Person {id: 0}) DETACH DELETE p")
    host.people([0])
    host.knows([(0, other) for other in range(1, 5)])
    report = attached.sync()
    assert (report.added, report.removed, report.written) == (0, 0, 1)
    assert host.stored() == before


def test_the_graph_may_become_empty_and_fill_again(host):
    attached = host.two_cliques().project().attach(k=2)
    host.run("MATCH (p:Person) DETACH DELETE p")
    assert (attached.sync().k, len(attached.live)) == (0, 0)
    assert host.project().write().nodes == 0
    host.two_cliques()
    attached.sync()
    assert host.groups() == CLIQUES


def test_the_live_graph_follows_random_changes(host):
    rng, people, rows = np.random.default_rng(1), set(range(11)), Counter()
    attached = host.two_cliques().project().attach()
    rows.update(weights(attached.live.graph()))
    for _ in range(12):
        gone = int(rng.choice(sorted(people)))
        new = int(rng.choice(sorted(set(range(30)) - people)))
        host.run("MATCH (p:Person {id: $id}) DETACH DELETE p", id=gone)
        host.people([new])
        people ^= {gone, new}
        cut, *pairs = (tuple(sorted(rng.choice([*people], 2, False).tolist())) for _ in range(5))
        host.run("MATCH (:Person {id: $a})-[r]->(:Person {id: $b}) DELETE r", a=cut[0], b=cut[1])
        host.knows(pairs)
        rows = Counter({pair: n for pair, n in rows.items() if gone not in pair and pair != cut})
        rows.update(pairs)

        attached.sync()
        assert weights(attached.live.graph()) == rows
        labels = {node[1]: label for node, label in attached.live.clustering().to_dict().items()}
        linked = {node for pair in rows for node in pair}
        assert host.stored() == {node: labels[node] if node in linked else None for node in people}
        assert labels.keys() == people


def test_the_next_sync_finishes_a_write_that_failed_halfway(host, monkeypatch):
    attached = host.two_cliques().project().attach()
    host.people([20, 21])
    host.knows([(20, 0), (21, 9)])
    kind = type(attached.projection.database)
    write = kind.write

    def write_one(self, property, contents, nodes, labels):
        write(self, property, contents, nodes[:1], labels[:1])
        raise DatabaseError("the connection broke")

    with monkeypatch.context() as patch:
        patch.setattr(kind, "write", write_one)
        with pytest.raises(DatabaseError):
            attached.sync()
    assert attached.sync().written == 1
    assert host.groups() == [[*CLIQUES[0], 20], [*CLIQUES[1], 21]]


def test_saved_state_catches_up_and_keeps_its_cluster_ids(host, tmp_path):
    path = tmp_path / "state"
    host.two_cliques().project().attach("community", 2).save(path)
    before = host.stored("community")
    host.run("MATCH (p:Person {id: 1}) DETACH DELETE p")
    host.knows([(10, 8)])
    report = host.project().resume(path).sync()
    assert (report.epoch, report.added, report.removed, report.written) == (2, 1, 4, 1)
    del before[1]
    assert host.stored("community") == before | {10: before[8]}

    with pytest.raises(InputError, match="was saved for"):
        host.project(weight=None).resume(path)
    LiveClustering().save(path)
    with pytest.raises(InputError, match="not attached"):
        host.project().resume(path)
