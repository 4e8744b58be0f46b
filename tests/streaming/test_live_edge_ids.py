"""Looking up the edges that have ids."""

from math import inf

from warmcut import LiveClustering


def test_the_ids_that_are_held_and_the_edges_at_a_node():
    live = LiveClustering(text_ids=True)
    assert (live.has_edges(["a"]).tolist(), live.edges_at(1)) == ([False], [])
    live.add_edges([1, 2, 2, 1, 1], [2, 1, 3, 1, 4], [1, 2, 3, 4, 5], id=["a", 7, "c", "d", None])
    live.remove_edges(id=["c"])
    assert live.has_edges(["a", "7", "c", "z"]).tolist() == [True, True, False, False]
    assert live.edges_at("1") == [("a", 2, 1, inf), (7, 2, 2, inf), ("d", 1, 4, inf)]


def test_a_loaded_graph_knows_that_the_last_id_has_gone():
    live = LiveClustering()
    live.add_edges([1, 2], [2, 3], id=["a", "b"])
    live.remove_edges(id=["b"])
    assert LiveClustering.restore(live.snapshot()).has_edges(["a", "b"]).tolist() == [True, False]
